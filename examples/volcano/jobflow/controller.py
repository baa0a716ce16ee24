"""Carries out what `steps` and `progress` decide: creates vcjobs, writes status, cleans up."""

import threading
from contextlib import suppress

from prometheus_client import Gauge

from examples.volcano.framework import Options, VolcanoController, require_crds
from examples.volcano.jobflow.children import Children
from examples.volcano.jobflow.progress import next_status, steps_due, steps_to_come
from examples.volcano.jobflow.steps import faults, job_name, new_job, unsupported_fields
from examples.volcano.models import (
    JOB_FLOWS,
    JOB_TEMPLATES,
    JOBS,
    FlowPhase,
    Job,
    JobFlow,
    JobFlowStatus,
    JobTemplate,
)
from pyclientgo import Controller, Object, Requeue
from pyclientgo.controller import generation_changed
from pyclientgo.errors import AlreadyExists, ApiError, Conflict, NotFound
from pyclientgo.workqueue import default_controller_rate_limiter

# These only ever rise, but a Counter would add `_total` to the names that dashboards know.
FLOWS_ENDED = {
    phase: Gauge(
        f"volcano_jobflow_{phase.lower()}_phase_count",
        f"JobFlows that have reached the phase {phase}.",
        ["jobflow_namespace"],
    )
    for phase in (FlowPhase.SUCCEED, FlowPhase.FAILED)
}

# For when the vcjob cache is behind. Its next event nearly always brings the key back sooner.
SOON = Requeue(after=1)


class StepError(Exception):
    """The vcjob of a step could not be created."""


class JobFlowController(VolcanoController):
    name = "jobflow-controller"

    def initialize(self, options: Options) -> None:
        require_crds(options.client, JOB_FLOWS, JOB_TEMPLATES, JOBS)
        self._client, self._recorder, self._clock = options.client, options.recorder, options.clock
        self._flows = options.informers.informer(JOB_FLOWS)
        self._templates = options.informers.informer(JOB_TEMPLATES)
        self._jobs = options.informers.informer(JOBS)
        self._flows.add_index("template", _template_keys)
        self._warned: dict[str, set[tuple[str, str]]] = {}  # by key: (the flow's uid, message)

        self._controller = controller = Controller(
            self.name,
            self.reconcile,
            max_retries=options.max_retries,
            on_give_up=self._give_up,
            rate_limiter=default_controller_rate_limiter(options.clock),
            consistent=False,  # `Children` keeps track of its own writes
            clock=options.clock,
        )
        controller.watch(self._flows)
        controller.owns(self._jobs, owner=JOB_FLOWS)
        controller.watch(self._templates, keys=self._flows_using, when=generation_changed)
        self._children = Children(self._client, self._jobs, controller.queue.add, self._clock)

    def run(self, stop: threading.Event) -> None:
        self._controller.run(stop)

    def reconcile(self, key: str) -> Requeue | None:
        flow = self._flows.lister.get(key)
        if flow and flow.status.state.phase in (None, FlowPhase.PENDING, FlowPhase.RUNNING):
            return self._advance(flow)

        self._children.forget(key)
        self._warned.pop(key, None)
        if flow and flow.status.state.phase == FlowPhase.SUCCEED:
            self._apply_retain_policy(flow)
        return None

    def _advance(self, flow: Object[JobFlow]) -> Requeue | None:
        jobs = self._children.settled(flow)
        if jobs is None:
            return SOON
        names = {job.name for job in jobs}
        status = next_status(flow, jobs, self._clock.now())  # first: a failed flow starts nothing
        self._warn_of_obstacles(flow, steps_to_come(flow, status, names))

        due = [self._template(flow, step) for step in steps_due(flow, status, names)]
        templates = [template for template in due if template]
        if templates and not self._is_current(flow):
            return None  # The newer version will queue the key again.

        result, errors = None, []
        for template in templates:
            try:
                jobs.append(self._start(flow, template))
            except AlreadyExists:
                result = SOON  # Whose it is will show once the cache has it.
            except (ApiError, StepError) as error:
                errors.append(f"step {template.name}: {error}")  # which must not block the others
        if templates:
            status = next_status(flow, jobs, self._clock.now())
        self._store(flow, status)
        if errors:
            raise StepError("; ".join(errors))
        return result

    def _is_current(self, flow: Object[JobFlow]) -> bool:
        """Ask the server. A stale copy may lack a step's result, or the flow's own deletion."""
        try:
            return self._client.get(JOB_FLOWS, flow.key).resource_version == flow.resource_version
        except NotFound:
            return False

    def _start(self, flow: Object[JobFlow], template: Object[JobTemplate]) -> Object[Job]:
        name = job_name(flow, template.name)
        if holder := self._jobs.lister.get(f"{flow.namespace}/{name}"):
            if holder.controller and holder.controller.uid == flow.uid:
                raise AlreadyExists(f"vcjob {name} has reached the cache during this pass")
            raise StepError(f"vcjob {name} exists, but does not belong to this flow")
        job = self._children.create(flow, new_job(flow, template))
        self._recorder.normal(flow, "Created", f"Created vcjob {job.name}")
        return job

    def _store(self, flow: Object[JobFlow], status: JobFlowStatus) -> None:
        flow.status = status
        try:
            self._client.update_status(flow)  # sends nothing if the status is as it was
        except (Conflict, NotFound):
            return  # The cache is behind, and the news will queue the key again.

        # Only one write can end a flow, so what follows happens once.
        if status.state.phase in FLOWS_ENDED:
            FLOWS_ENDED[FlowPhase(status.state.phase)].labels(flow.namespace).inc()
        if found := faults(flow):
            self._recorder.warning(flow, "InvalidFlow", "; ".join(found))

    def _apply_retain_policy(self, flow: Object[JobFlow]) -> None:
        if flow.spec.job_retain_policy != "delete":
            return
        for job in self._children.cached(flow):
            if job.deletion_timestamp is None:
                with suppress(Conflict):  # the name has passed to a vcjob that is not ours
                    self._client.delete(JOBS, job.key, uid=job.uid, missing_ok=True)

    def _warn_of_obstacles(self, flow: Object[JobFlow], steps: list[str]) -> None:
        if fields := unsupported_fields(flow):
            self._warn_once(flow, "UnsupportedField", f"Not applied: {', '.join(fields)}")
        for step in steps:
            if self._template(flow, step) is None:
                self._warn_once(flow, "TemplateNotFound", f"There is no JobTemplate {step}")

    def _warn_once(self, flow: Object[JobFlow], reason: str, message: str) -> None:
        warned = self._warned.setdefault(flow.key, set())  # the only worker needs no lock
        if (flow.uid, message) not in warned:
            warned.add((flow.uid, message))
            self._recorder.warning(flow, reason, message)

    def _give_up(self, key: str, error: Exception) -> None:
        if flow := self._flows.lister.get(key):
            self._recorder.warning(flow, "SyncJobFlow", f"Gave up on {key}: {error}")

    def _template(self, flow: Object[JobFlow], step: str) -> Object[JobTemplate] | None:
        return self._templates.lister.get(f"{flow.namespace}/{step}")

    def _flows_using(self, template: Object[JobTemplate]) -> list[str]:
        return [flow.key for flow in self._flows.lister.by_index("template", template.key)]


def _template_keys(flow: Object[JobFlow]) -> list[str]:
    return [f"{flow.namespace}/{step['name']}" for step in flow.field("spec", "flows", default=[])]
