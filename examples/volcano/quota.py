"""The tutorial's controller: it logs the CPU that each vcjob asks for, and enforces nothing."""

import logging
import threading

from examples.volcano.framework import Options, VolcanoController, require_crds
from examples.volcano.models import JOBS, JobSpec
from pyclientgo import Controller, Quantity
from pyclientgo.workqueue import default_controller_rate_limiter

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
        require_crds(options.client, JOBS)
        self._jobs = options.informers.informer(JOBS)
        self._controller = Controller(
            self.name,
            self.reconcile,
            workers=options.worker_num,
            max_retries=options.max_retries,
            rate_limiter=default_controller_rate_limiter(options.clock),
            clock=options.clock,
        )
        self._controller.watch(self._jobs)

    def run(self, stop: threading.Event) -> None:
        self._controller.run(stop)

    def reconcile(self, key: str) -> None:
        if job := self._jobs.lister.get(key):
            log.info("vcjob %s requests %dm of CPU", key, requested_millicores(job.spec))
