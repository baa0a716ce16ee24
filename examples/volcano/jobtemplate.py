"""Lists, in each JobTemplate's status, the vcjobs that were made from that template."""

from contextlib import suppress

from examples.volcano.framework import Options, VolcanoController
from examples.volcano.models import CREATED_BY_TEMPLATE, JOB_TEMPLATES, JOBS, Job
from pyclientgo import Object, Requeue, Watch
from pyclientgo.controller import labels_changed
from pyclientgo.errors import NotFound

# A reconcile rewrites the whole list, so one reconcile per new vcjob would take quadratic time.
# Instead, a template pauses after each reconcile, for longer if its list is long. In seconds:
PAUSE_PER_JOB = 0.02
MAX_PAUSE = 10


def template_keys(job: Object[Job]) -> list[str]:
    """Return the key of the vcjob's template in a list, which is empty if it has no template."""
    # The label is "NAMESPACE.NAME". Split at the first dot, since only NAME can contain dots.
    namespace, _, name = job.labels.get(CREATED_BY_TEMPLATE, "").partition(".")
    return [f"{namespace}/{name}"] if name and namespace == job.namespace else []


class JobTemplateController(VolcanoController):
    name = "jobtemplate-controller"

    def initialize(self, options: Options) -> None:
        templates, jobs = options.informer(JOB_TEMPLATES), options.informer(JOBS)
        jobs.add_index("template", template_keys)
        clock, paused_until = options.clock, dict[str, float]()  # one worker, so no lock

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
                    options.client.update_status(template)  # sends nothing if the list is unchanged
                paused_until[key] = clock.monotonic() + min(PAUSE_PER_JOB * len(names), MAX_PAUSE)
            return None
