"""Creates a PodGroup for each new pod, and keeps it in step with the pod's workload.

Pods, ReplicaSets and StatefulSets share one queue, so a key is `Kind/namespace/name`.
"""

import threading
from contextlib import suppress
from typing import Any

from kubernetes.client import V1DaemonSet, V1Job, V1Pod, V1ReplicaSet, V1StatefulSet

from examples.volcano.framework import Options, VolcanoController, require_crds
from examples.volcano.models import POD_GROUPS, PodGroup
from examples.volcano.podgroup.group import (
    GROUP_NAME,
    bring_up_to_date,
    desired_group,
    group_name,
    group_name_for,
    representative,
)
from pyclientgo import Controller, Object, SharedInformer
from pyclientgo.errors import AlreadyExists, NotFound
from pyclientgo.workqueue import default_controller_rate_limiter

WORKLOADS: dict[str, type[Any]] = {"ReplicaSet": V1ReplicaSet, "StatefulSet": V1StatefulSet}

# With the API group, because a vcjob's kind is also "Job".
ANNOTATED_OWNERS: dict[tuple[str, str], type[Any]] = {
    ("apps", "ReplicaSet"): V1ReplicaSet,
    ("apps", "StatefulSet"): V1StatefulSet,
    ("apps", "DaemonSet"): V1DaemonSet,
    ("batch", "Job"): V1Job,
}


class PodGroupController(VolcanoController):
    name = "pg-controller"

    def initialize(self, options: Options) -> None:
        require_crds(options.client, POD_GROUPS)
        self._options, self._client = options, options.client
        self._pods = options.informers.informer(V1Pod)
        self._groups = options.informers.informer(POD_GROUPS)
        self._workloads: dict[str, SharedInformer[Any]] = {}

        self._controller = controller = Controller(
            self.name,
            self.reconcile,
            workers=options.worker_threads_for_podgroup,
            rate_limiter=default_controller_rate_limiter(options.clock),
            clock=options.clock,
        )
        controller.watch(self._pods, keys=_own_key, when=lambda old, _: old is None)
        controller.watch(self._groups, keys=self._workload_key, when=_group_edited)
        if options.workload_support:
            for kind, model in WORKLOADS.items():
                self._workloads[kind] = options.informers.informer(model)
                controller.watch(self._workloads[kind], keys=_own_key)
            # Caches lag independently: a workload's last event may come before its pods do.
            controller.watch(self._pods, keys=self._workload_key, when=_joined_group)
            self._pods.add_index("controller", _controller_uid)

    def run(self, stop: threading.Event) -> None:
        self._controller.run(stop)

    def reconcile(self, key: str) -> None:
        kind, _, key = key.partition("/")
        if kind == "Pod":
            if pod := self._pods.lister.get(key):
                self._reconcile_pod(pod)
        elif workload := self._workloads[kind].lister.get(key):
            self._reconcile_workload(workload)

    def _reconcile_pod(self, pod: Object[V1Pod]) -> None:
        if not self._is_ours(pod) or pod.annotations.get(GROUP_NAME):
            return
        if self._groups.lister.get(f"{pod.namespace}/{group_name_for(pod)}") is None:
            self._create_group(pod)
        self._annotate(pod)  # last, because an annotated pod is not looked at again

    def _reconcile_workload(self, workload: Object[Any]) -> None:
        if workload.deletion_timestamp:
            return  # Kubernetes is collecting its group, which must not come back.
        name = group_name(workload.uid)
        group = self._groups.lister.get(f"{workload.namespace}/{name}")
        if workload.field("spec", "replicas") == 0:
            if group:
                self._delete_group(group, workload)
            return

        pod = representative(workload, self._pods.lister.by_index("controller", workload.uid))
        if pod is None or not self._is_ours(pod):
            return
        joined = pod.annotations.get(GROUP_NAME)
        if joined and joined != name:
            return
        if group is None:
            self._create_group(pod)
        else:
            bring_up_to_date(group.model, self._desired_group(pod))
            self._client.update(group)  # sends nothing if that changed nothing
        if not joined:
            self._annotate(pod)

    def _is_ours(self, pod: Object[V1Pod]) -> bool:
        return pod.field("spec", "schedulerName") in self._options.scheduler_names

    def _create_group(self, pod: Object[V1Pod]) -> None:
        with suppress(AlreadyExists):  # made for a sibling, and not in the cache yet
            self._client.create(POD_GROUPS, self._desired_group(pod))

    def _delete_group(self, group: Object[PodGroup], workload: Object[Any]) -> None:
        with suppress(NotFound):
            # The group may be for new pods, from a scale-up that the cache has yet to show.
            if self._client.get(workload.resource, workload.key).field("spec", "replicas") == 0:
                self._client.delete(POD_GROUPS, group.key)

    def _annotate(self, pod: Object[V1Pod]) -> None:
        # With the uid, the server refuses the patch if another pod has taken the name.
        patch = {"metadata": {"uid": pod.uid, "annotations": {GROUP_NAME: group_name_for(pod)}}}
        with suppress(NotFound):
            self._client.patch(V1Pod, pod.key, patch, type="strategic")

    def _desired_group(self, pod: Object[V1Pod]) -> PodGroup:
        inherited = self._owner_annotations(pod) if self._options.inherit_owner_annotations else {}
        return desired_group(pod, inherited, self._options.clock.now())

    def _owner_annotations(self, pod: Object[V1Pod]) -> dict[str, str]:
        """Read from the server, because a new pod's owner may not be in the cache yet.

        Any error but NotFound fails the pass: carrying on would make a group of the wrong size.
        """
        annotations: dict[str, str] = {}
        for owner in pod.owners:
            if kind := ANNOTATED_OWNERS.get((owner.group, owner.kind)):
                with suppress(NotFound):
                    found = self._client.get(kind, f"{pod.namespace}/{owner.name}")
                    if found.uid == owner.uid:
                        annotations = {**found.annotations, **annotations}  # earlier owners win
        return annotations

    def _workload_key(self, child: Object[Any]) -> list[str]:
        owner = child.controller
        if owner and owner.group == "apps" and owner.kind in self._workloads:
            return [f"{owner.kind}/{child.namespace}/{owner.name}"]
        return []


def _own_key(obj: Object[Any]) -> list[str]:
    return [f"{obj.resource.kind}/{obj.key}"]


def _controller_uid(pod: Object[V1Pod]) -> list[str]:
    return [pod.controller.uid] if pod.controller else []


def _joined_group(old: Object[V1Pod] | None, new: Object[V1Pod] | None) -> bool:
    if new is None or not new.annotations.get(GROUP_NAME):
        return False
    return old is None or not old.annotations.get(GROUP_NAME)


def _group_edited(old: Object[PodGroup] | None, new: Object[PodGroup] | None) -> bool:
    """Not for the scheduler's frequent status writes, which here raise the generation too."""
    if old is None or new is None:
        return True
    paths = [("spec",), ("metadata", "labels"), ("metadata", "annotations")]
    return any(old.field(*path) != new.field(*path) for path in paths)
