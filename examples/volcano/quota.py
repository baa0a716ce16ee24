"""The tutorial's controller: it logs the CPU that each vcjob asks for, and enforces nothing."""

import logging

from examples.volcano.framework import Options, VolcanoController
from examples.volcano.models import JOBS, JobSpec
from pyclientgo import Quantity

log = logging.getLogger(__name__)


def requested_millicores(spec: JobSpec) -> int:
    return sum(
        task.replicas * Quantity(container.resources.requests.get("cpu", 0)).milli_value
        for task in spec.tasks
        for container in task.template.spec.containers
    )


class QuotaEnforcer(VolcanoController):
    name = "quota-enforcer"

    def initialize(self, options: Options) -> None:
        jobs = options.informer(JOBS)

        @options.controller(jobs, name=self.name, workers=options.worker_num)
        def reconcile(key: str) -> None:
            if job := jobs.lister.get(key):
                log.info("vcjob %s requests %dm of CPU", key, requested_millicores(job.spec))
