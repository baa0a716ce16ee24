"""Keeps a JobTemplate's status listing the vcjobs that were made from it."""

from contextlib import suppress

from examples.volcano.framework import Options, VolcanoController
from examples.volcano.models import CREATED_BY_TEMPLATE, JOB_TEMPLATES, JOBS, Job
from pyclientgo import Object, Requeue, Watch
from pyclientgo.controller import labels_changed
from pyclientgo.errors import NotFound

# A pass reads and writes the whole list, so one pass for each new vcjob would be quadratic work.
# Instead, each is followed by a pause in proportion to the list. Both are in seconds.
PAUSE_PER_JOB = 0.02
MAX_PAUSE = 10


def template_keys(job: Object[Job]) -> list[str]:
    """The key of the template that a vcjob belongs to, if it belongs to one."""
    # A namespace has no dot in it, but a template's name may.
    namespace, _, name = job.labels.get(CREATED_BY_TEMPLATE, "").partition(".")
    return [f"{namespace}/{name}"] if name and namespace == job.namespace else []


class JobTemplateController(VolcanoController):
    name = "jobtemplate-controller"

    def initialize(self, options: Options) -> None:
        templates, jobs = options.informer(JOB_TEMPLATES), options.informer(JOBS)
        jobs.add_index("template", template_keys)
        clock, paused_until = options.clock, dict[str, float]()  # the only worker needs no lock

        @options.controller(
            templates,
            name=self.name,
            watches=[Watch(jobs, keys=template_keys, when=labels_changed)],
        )
        def reconcile(key: str) -> Requeue | None:
            if (left := paused_until.get(key, 0) - clock.monotonic()) > 0:
                return Requeue(after=left)
            paused_until.pop(key, None)
            if template := templates.lister.get(key):
                names = sorted(job.name for job in jobs.lister.by_index("template", key))
                template.status.job_depends_on_list = names or None
                with suppress(NotFound):
                    options.client.update_status(template)  # sends nothing if it is as it was
                paused_until[key] = clock.monotonic() + min(PAUSE_PER_JOB * len(names), MAX_PAUSE)
            return None
