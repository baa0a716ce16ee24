"""Creates a PodGroup for each new pod, and updates the group when the pod's workload changes."""

import logging
from contextlib import suppress
from typing import Any

from kubernetes.client import V1DaemonSet, V1Job, V1Pod, V1ReplicaSet, V1StatefulSet

from examples.volcano.framework import Options, VolcanoController
from examples.volcano.models import POD_GROUPS, PodGroup
from examples.volcano.podgroup.group import (
    GROUP_NAME,
    bring_up_to_date,
    desired_group,
    group_name,
    group_name_for,
    may_have_lost_its_queue,
    representative,
)
from pyclientgo import Object, SharedInformer, Watch
from pyclientgo.errors import AlreadyExists, NotFound

# The keys include the API group, because a vcjob's kind is also "Job".
ANNOTATED_OWNERS: dict[tuple[str, str], type[Any]] = {
    ("apps", "ReplicaSet"): V1ReplicaSet,
    ("apps", "StatefulSet"): V1StatefulSet,
    ("apps", "DaemonSet"): V1DaemonSet,
    ("batch", "Job"): V1Job,
}

log = logging.getLogger(__name__)


class PodGroupController(VolcanoController):
    name = "pg-controller"

    def initialize(self, options: Options) -> None:
        self._options, self._client, manager = options, options.client, options.manager
        self._pods, self._groups = options.informers.informer(V1Pod), options.informer(POD_GROUPS)
        manager.permit(POD_GROUPS, "create")
        for kind in ANNOTATED_OWNERS.values():
            manager.permit(kind, "get")
        options.controller(
            self._pods,
            name=self.name,
            when=lambda old, _: old is None,
            workers=options.worker_threads_for_podgroup,
            max_retries=None,
        )(self._reconcile_pod)
        if options.workload_support:
            self._follow(options.informers.informer(V1ReplicaSet))
            self._follow(options.informers.informer(V1StatefulSet))

    def _follow(self, workloads: SharedInformer[Any]) -> None:
        def workload_key(pod: Object[V1Pod]) -> list[str]:
            owner = pod.controller
            if owner and (owner.group, owner.kind) == ("apps", workloads.resource.kind):
                return [f"{pod.namespace}/{owner.name}"]
            return []

        @self._options.controller(
            workloads,
            name=f"pg-{workloads.resource.kind.lower()}",
            owns=[Watch(self._groups, when=_group_edited)],
            # Pods are not in `owns`, which would add the RBAC rights to create and delete them.
            watches=[Watch(self._pods, keys=workload_key, when=_joined_group)],
            workers=self._options.worker_threads_for_podgroup,
            max_retries=None,
        )
        def reconcile(key: str) -> None:
            workload = workloads.lister.get(key)
            # The garbage collector deletes a deleted workload's group. Do not create it again.
            if workload and not workload.deletion_timestamp:
                self._reconcile_workload(workload)

    def _reconcile_pod(self, key: str) -> None:
        pod = self._pods.lister.get(key)
        if pod is None or not self._is_ours(pod) or pod.annotations.get(GROUP_NAME):
            return
        if f"{pod.namespace}/{group_name_for(pod)}" not in self._groups.lister:
            self._create_group(pod)
        self._annotate(pod)  # last, because an annotated pod is skipped from then on

    def _reconcile_workload(self, workload: Object[Any]) -> None:
        name = group_name(workload.uid)
        group = self._groups.lister.get(f"{workload.namespace}/{name}")
        if workload.field("spec", "replicas") == 0:
            # Confirm with the server: the workload may have been scaled up since it was cached.
            latest = group and self._client.get(workload.resource, workload.key, missing_ok=True)
            if group and latest and latest.field("spec", "replicas") == 0:
                self._client.delete(POD_GROUPS, group.key, missing_ok=True)
            return

        pod = representative(workload, self._pods.lister.owned_by(workload))
        if pod is None or not self._is_ours(pod):
            log.debug("%s %s has no pod to make a group from", workload.resource.kind, workload.key)
            return
        joined = pod.annotations.get(GROUP_NAME)
        if joined and joined != name:
            return
        log.debug("PodGroup %s follows pod %s", name, pod.key)
        if group is None:
            self._create_group(pod)
        else:
            self._update_group(group, pod)
        if not joined:
            self._annotate(pod)

    def _is_ours(self, pod: Object[V1Pod]) -> bool:
        return pod.field("spec", "schedulerName") in self._options.scheduler_names

    def _create_group(self, pod: Object[V1Pod]) -> None:
        with suppress(AlreadyExists):  # just created for another pod of the same owner
            self._client.create(POD_GROUPS, self._desired_group(pod))

    def _update_group(self, group: Object[PodGroup], pod: Object[V1Pod]) -> None:
        desired = self._desired_group(pod)
        if may_have_lost_its_queue(group.model, desired):
            # An admission webhook can choose the queue, so a dry run asks which a new group gets.
            desired.metadata.name = f"{group.name}-dry-run"
            desired.spec.queue = self._client.create(POD_GROUPS, desired, dry_run=True).spec.queue
        bring_up_to_date(group.model, desired)
        self._client.update(group)  # sends nothing if the group is unchanged

    def _annotate(self, pod: Object[V1Pod]) -> None:
        # With the uid, the server refuses the patch if this pod was replaced by a new one.
        patch = {"metadata": {"uid": pod.uid, "annotations": {GROUP_NAME: group_name_for(pod)}}}
        with suppress(NotFound):
            self._client.patch(V1Pod, pod.key, patch, type="strategic")
            log.debug("pod %s joined %s", pod.key, group_name_for(pod))

    def _desired_group(self, pod: Object[V1Pod]) -> PodGroup:
        inherited: dict[str, str] = {}
        for owner in pod.owners if self._options.inherit_owner_annotations else []:
            if kind := ANNOTATED_OWNERS.get((owner.group, owner.kind)):
                # Read from the server, because a new pod's owner may not be in the cache yet.
                found = self._client.get(kind, f"{pod.namespace}/{owner.name}", missing_ok=True)
                if found and found.uid == owner.uid:
                    inherited = {**found.annotations, **inherited}  # earlier owners win
        return desired_group(pod, inherited, self._options.clock.now())


def _joined_group(old: Object[V1Pod] | None, new: Object[V1Pod] | None) -> bool:
    """Whether a pod has just joined a group. Its workload's last event may have come earlier."""
    if new is None or not new.annotations.get(GROUP_NAME):
        return False
    return old is None or not old.annotations.get(GROUP_NAME)


def _group_edited(old: Object[PodGroup] | None, new: Object[PodGroup] | None) -> bool:
    """Ignore the scheduler's frequent status writes. For a PodGroup, they raise the generation."""
    if old is None or new is None:
        return True
    paths = [("spec",), ("metadata", "labels"), ("metadata", "annotations")]
    return any(old.field(*path) != new.field(*path) for path in paths)
