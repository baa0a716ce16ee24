"""The CronJobs that the subjects work on. Every subject sees them all, so one runs at a time."""

import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kubernetes.client import V1CronJob, V1Job

from benchmarks.cronjobs.subjects import Subject
from benchmarks.harness.cluster import Cluster, cleaning_up
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.parallel import in_parallel
from benchmarks.harness.process import Process
from examples.cronjob.facts import Status
from examples.cronjob.zones import rfc3339
from pyclientgo import Client, Object, SharedInformer
from pyclientgo.errors import Error
from pyclientgo.testing import ControlPlane

DAY = timedelta(days=1)
PROBE_SECONDS = 3  # a running controller reacts in a fraction of this time

_THREADS = 8
_POD = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "127.0.0.1:1/unused"}]}


class Arrivals:
    """Records when a watch saw each Job. The server's own timestamps have only whole seconds."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # guards _times
        self._times: dict[str, datetime] = {}

    def add(self, job: Object[V1Job]) -> None:
        with self._lock:
            self._times[job.name] = datetime.now(UTC)

    def times(self) -> dict[str, datetime]:
        with self._lock:
            return dict(self._times)


@dataclass(frozen=True)
class Workload:
    cluster: Cluster
    client: Client
    namespace: str
    idle: int
    controller_manager: Path
    bytecode: Path

    def start(self, subject: Subject) -> Process:
        kubeconfig = self.cluster.kubeconfig
        command = subject.command(str(self.controller_manager), str(kubeconfig))
        return Process(command, kubeconfig, self.bytecode)

    def check_alone(self) -> None:
        """Raise if the cluster has any CronJobs, or runs its own CronJob or Job controller.

        The subjects would run those CronJobs, and those controllers would run the benchmark's.
        """
        for other in self.client.list(V1CronJob, metadata_only=True)[:1]:
            raise BenchmarkError(f"the cluster must have no CronJobs, but has {other.key}")
        self.set_last_run(self.add_busy(1, "@every 24h"), datetime.now(UTC) - 2 * DAY)
        job = {"metadata": {"name": "probe"}, "spec": {"suspend": True, "template": {"spec": _POD}}}
        self.client.create(V1Job, job, namespace=self.namespace)
        time.sleep(PROBE_SECONDS)
        jobs = self.client.list(V1Job, namespace=self.namespace)
        if len(jobs) > 1 or jobs[0].field("status"):
            raise BenchmarkError(
                f"the cluster's own {'CronJob' if len(jobs) > 1 else 'Job'} controller is on: "
                "make the cluster with `kind create cluster --config benchmarks/kind.yaml`"
            )
        self.remove_busy()
        self.remove_jobs()

    def add_idle(self) -> None:
        """Create daily CronJobs whose next runs are between one and 23 hours ahead."""
        soonest = datetime.now(UTC) + timedelta(hours=1)

        def add(number: int) -> None:
            self._create(f"c{number:05}", daily_at(soonest + timedelta(minutes=number % 1320)), {})

        in_parallel(add, range(self.idle), _THREADS)

    def add_busy(self, count: int, schedule: str) -> list[str]:
        """Create CronJobs whose names sort evenly among the idle ones, as lists are by name."""
        names = [f"c{number * self.idle // count:05}-{number}" for number in range(count)]
        in_parallel(lambda name: self._create(name, schedule, {"busy": "true"}), names, _THREADS)
        return names

    def set_last_run(self, names: Iterable[str], time: datetime) -> None:
        body = {"status": {"lastScheduleTime": rfc3339(time), "active": None}}
        keys = (f"{self.namespace}/{name}" for name in names)
        in_parallel(
            lambda key: self.client.patch(V1CronJob, key, body, subresource="status"),
            keys,
            _THREADS,
        )

    def count_recorded(self, time: datetime) -> int:
        """Count the busy CronJobs whose status says that a Job was started for `time`."""
        busy = self.client.list(V1CronJob, namespace=self.namespace, label_selector="busy")
        statuses = map(Status.of, busy)
        return sum(status.last_schedule == time and len(status.active) == 1 for status in statuses)

    def remove_jobs(self) -> None:
        self.client.delete_collection(V1Job, namespace=self.namespace, propagation="Background")

    def remove_busy(self) -> None:
        self.client.delete_collection(V1CronJob, namespace=self.namespace, label_selector="busy")

    def clean_up(self) -> None:
        with cleaning_up(f"the Jobs in {self.namespace}"):
            try:
                # With the default propagation, each Job would wait for a finalizer.
                self.remove_jobs()
            except Error as error:
                raise BenchmarkError(str(error)) from error
        self.cluster.clean_up(f"/apis/batch/v1/namespaces/{self.namespace}/cronjobs")
        self.cluster.clean_up(f"/api/v1/namespaces/{self.namespace}/events")

    @contextmanager
    def watching(self) -> Iterator[Arrivals]:
        arrivals = Arrivals()
        jobs = SharedInformer(self.client, V1Job, namespaces=[self.namespace], metadata_only=True)
        with jobs:
            jobs.add_handler(on_add=arrivals.add)
            jobs.start()
            jobs.wait_for_sync(timeout=60)
            yield arrivals

    def _create(self, name: str, schedule: str, labels: dict[str, str]) -> None:
        template = {"spec": {"template": {"spec": _POD}}}
        spec = {"schedule": schedule, "timeZone": "Etc/UTC", "jobTemplate": template}
        body = {"metadata": {"name": name, "labels": labels}, "spec": spec}
        self.client.create(V1CronJob, body, namespace=self.namespace)


@contextmanager
def workload_in(cluster: Cluster, idle: int) -> Iterator[Workload]:
    """Yield a new namespace with the idle CronJobs. A failed clean-up only prints a warning."""
    program = _controller_manager(cluster)
    with (
        tempfile.TemporaryDirectory(prefix="pyclientgo-bench-") as bytecode,
        Client.from_kubeconfig(cluster.kubeconfig) as client,
        cluster.namespace() as namespace,
    ):
        workload = Workload(cluster, client, namespace, idle, program, Path(bytecode))
        try:
            if cluster.plane is None:
                workload.check_alone()
            workload.add_idle()
            yield workload
        finally:
            workload.clean_up()


def _controller_manager(cluster: Cluster) -> Path:
    """Return the path of a local kube-controller-manager, to be measured like any subject."""
    if cluster.plane is not None:
        return cluster.plane.program("kube-controller-manager")
    with ControlPlane() as plane:
        return plane.program("kube-controller-manager")


def daily_at(time: datetime) -> str:
    return f"{time.minute} {time.hour} * * *"
