"""Keeps a JobTemplate's status listing the vcjobs that were made from it."""

import threading
from contextlib import suppress

from examples.volcano.framework import Options, VolcanoController, require_crds
from examples.volcano.models import CREATED_BY_TEMPLATE, JOB_TEMPLATES, JOBS, Job
from pyclientgo import Controller, Object
from pyclientgo.controller import labels_changed
from pyclientgo.errors import Conflict, NotFound
from pyclientgo.workqueue import default_controller_rate_limiter


def template_keys(job: Object[Job]) -> list[str]:
    """The key of the template that a vcjob belongs to, if it belongs to one."""
    # A namespace has no dot in it, but a template's name may.
    namespace, _, name = job.labels.get(CREATED_BY_TEMPLATE, "").partition(".")
    return [f"{namespace}/{name}"] if name and namespace == job.namespace else []


class JobTemplateController(VolcanoController):
    name = "jobtemplate-controller"

    def initialize(self, options: Options) -> None:
        require_crds(options.client, JOB_TEMPLATES, JOBS)
        self._client, self._recorder = options.client, options.recorder
        self._templates = options.informers.informer(JOB_TEMPLATES)
        self._jobs = options.informers.informer(JOBS)
        self._jobs.add_index("template", template_keys)

        self._controller = Controller(
            self.name,
            self.reconcile,
            max_retries=options.max_retries,
            on_give_up=self._give_up,
            rate_limiter=default_controller_rate_limiter(options.clock),
            clock=options.clock,
        )
        self._controller.watch(self._templates)
        self._controller.watch(self._jobs, keys=template_keys, when=labels_changed)

    def run(self, stop: threading.Event) -> None:
        self._controller.run(stop)

    def reconcile(self, key: str) -> None:
        template = self._templates.lister.get(key)
        if template is None:
            return
        names = sorted(job.name for job in self._jobs.lister.by_index("template", key))
        template.status.job_depends_on_list = names or None
        # Either error means that the cache is behind, and the news will queue the key again.
        with suppress(Conflict, NotFound):
            self._client.update_status(template)  # sends nothing if the list is as it was

    def _give_up(self, key: str, error: Exception) -> None:
        if template := self._templates.lister.get(key):
            self._recorder.warning(template, "SyncJobTemplate", f"Gave up on {key}: {error}")
