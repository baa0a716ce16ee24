"""Carries out what `steps` and `progress` decide: writes status, creates vcjobs, cleans up."""

import logging
from contextlib import suppress

from examples.volcano.framework import Options, VolcanoController
from examples.volcano.jobflow.departed import DepartedJobs
from examples.volcano.jobflow.metrics import count_if_ended
from examples.volcano.jobflow.progress import next_status, steps_due, steps_to_come
from examples.volcano.jobflow.steps import faults, job_name, new_job, unsupported_fields
from examples.volcano.models import JOB_FLOWS, JOB_TEMPLATES, JOBS, FlowPhase, JobFlow, JobTemplate
from pyclientgo import Object, Watch
from pyclientgo.controller import generation_changed
from pyclientgo.errors import AlreadyExists, ApiError, Conflict, Error, NotFound

log = logging.getLogger(__name__)


class StepError(Error):
    """A step's vcjob could not be created. Events quote the message, since this is an `Error`."""


class JobFlowController(VolcanoController):
    name = "jobflow-controller"

    def initialize(self, options: Options) -> None:
        self._client, self._recorder, self._clock = options.client, options.recorder, options.clock
        self._flows, self._jobs = options.informer(JOB_FLOWS), options.informer(JOBS)
        self._templates = options.informer(JOB_TEMPLATES)
        self._flows.add_index("template", _template_keys)
        self._departed = DepartedJobs(self._flows, self._jobs)
        self._warned: dict[str, set[tuple[str, str]]] = {}  # by key: (the flow's uid, message)
        options.controller(
            self._flows,
            name=self.name,
            owns=[self._jobs],
            watches=[Watch(self._templates, keys=self._flows_using, when=generation_changed)],
        )(self.reconcile)

    def reconcile(self, key: str) -> None:
        flow = self._flows.lister.get(key)
        if flow and flow.status.state.phase in (None, FlowPhase.PENDING, FlowPhase.RUNNING):
            with suppress(NotFound):  # the flow has just been deleted
                self._advance(flow)
            return
        self._warned.pop(key, None)
        if flow and flow.status.state.phase == FlowPhase.SUCCEED:
            self._apply_retain_policy(flow)

    def _advance(self, flow: Object[JobFlow]) -> None:
        present = self._jobs.lister.owned_by(flow)
        jobs = {job.name: job for job in [*self._departed.of(flow), *present]}

        # Write the status first, so that a step's result is stored before the next step starts. If
        # the flow has been changed or deleted meanwhile, the write fails and no step starts.
        flow.status = status = next_status(flow, jobs.values(), self._clock.now())
        self._client.update_status(flow)  # sends nothing if the status is unchanged
        log.debug("JobFlow %s is %s", flow.key, status.state.phase)
        count_if_ended(flow.namespace, status.state.phase)
        self._warn_of_obstacles(flow, steps_to_come(flow, status, jobs))

        errors = []
        for step in steps_due(flow, status, jobs):
            if template := self._template(flow, step):
                try:
                    self._start(flow, template)
                except (ApiError, StepError) as error:
                    errors.append(f"step {step}: {error}")  # carry on with the other steps
        if errors:
            raise StepError("; ".join(errors))

    def _start(self, flow: Object[JobFlow], template: Object[JobTemplate]) -> None:
        name = job_name(flow, template.name)
        try:
            self._client.create(JOBS, new_job(flow, template), owner=flow)
        except AlreadyExists:  # harmless if the previous leader created it for this flow
            owner = self._client.get(JOBS, f"{flow.namespace}/{name}").controller
            if owner is None or owner.uid != flow.uid:
                raise StepError(f"vcjob {name} exists, but does not belong to this flow") from None
        else:
            self._recorder.normal(flow, "Created", f"Created vcjob {name}")

    def _apply_retain_policy(self, flow: Object[JobFlow]) -> None:
        if flow.spec.job_retain_policy != "delete":
            return
        for job in self._jobs.lister.owned_by(flow):
            if job.deletion_timestamp is None:
                with suppress(Conflict):  # a different vcjob has this name now
                    self._client.delete(JOBS, job.key, uid=job.uid, missing_ok=True)

    def _warn_of_obstacles(self, flow: Object[JobFlow], steps: list[str]) -> None:
        if found := faults(flow):
            self._warn_once(flow, "InvalidFlow", "; ".join(found))
        if fields := unsupported_fields(flow):
            self._warn_once(flow, "UnsupportedField", f"Not applied: {', '.join(fields)}")
        for step in steps:
            if self._template(flow, step) is None:
                self._warn_once(flow, "TemplateNotFound", f"There is no JobTemplate {step}")

    def _warn_once(self, flow: Object[JobFlow], reason: str, message: str) -> None:
        warned = self._warned.setdefault(flow.key, set())  # one worker, so no lock
        if (flow.uid, message) not in warned:
            warned.add((flow.uid, message))
            self._recorder.warning(flow, reason, message)

    def _template(self, flow: Object[JobFlow], step: str) -> Object[JobTemplate] | None:
        return self._templates.lister.get(f"{flow.namespace}/{step}")

    def _flows_using(self, template: Object[JobTemplate]) -> list[str]:
        return [flow.key for flow in self._flows.lister.by_index("template", template.key)]


def _template_keys(flow: Object[JobFlow]) -> list[str]:
    return [f"{flow.namespace}/{step['name']}" for step in flow.field("spec", "flows", default=[])]
