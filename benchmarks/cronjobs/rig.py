"""One subject's own cluster: kube-controller-manager cannot be confined to a namespace."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from kubernetes.client import V1CronJob, V1Job

from benchmarks.cronjobs.subjects import Subject
from examples.cronjob.facts import Status
from examples.cronjob.zones import rfc3339
from pyclientgo import Client, Object, SharedInformer
from pyclientgo.testing import ControlPlane

T = TypeVar("T")

_POD = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]}


class Arrivals:
    """When each Job reached a watch. The server's own timestamps are only whole seconds."""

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
class Rig:
    subject: Subject
    plane: ControlPlane
    client: Client
    idle: int

    def add_idle(self) -> None:
        """Daily CronJobs, with times from one hour to 23 hours ahead."""
        soonest = datetime.now(UTC) + timedelta(hours=1)

        def add(number: int) -> None:
            self._create(f"c{number:05}", daily_at(soonest + timedelta(minutes=number % 1320)), {})

        _in_parallel(add, range(self.idle))

    def add_busy(self, count: int, schedule: str) -> list[str]:
        """CronJobs whose names are spread evenly among the idle, since lists are in name order."""
        names = [f"c{number * self.idle // count:05}-{number}" for number in range(count)]
        _in_parallel(lambda name: self._create(name, schedule, {"busy": "true"}), names)
        return names

    def set_last_run(self, names: Iterable[str], time: datetime) -> None:
        body = {"status": {"lastScheduleTime": rfc3339(time), "active": None}}
        _in_parallel(
            lambda name: self.client.patch(V1CronJob, name, body, subresource="status"), names
        )

    def count_recorded(self, time: datetime) -> int:
        """The busy CronJobs whose status says that `time` was started."""
        statuses = map(Status.of, self.client.list(V1CronJob, label_selector="busy"))
        return sum(status.last_schedule == time and len(status.active) == 1 for status in statuses)

    def remove_jobs(self) -> None:
        self._remove("jobs?propagationPolicy=Background")

    def remove_busy(self) -> None:
        self._remove("cronjobs?labelSelector=busy")

    @contextmanager
    def watching(self) -> Iterator[Arrivals]:
        arrivals = Arrivals()
        with SharedInformer(self.client, V1Job, metadata_only=True) as informer:
            informer.add_handler(on_add=arrivals.add)
            informer.start()
            informer.wait_for_sync(timeout=60)
            yield arrivals

    def _create(self, name: str, schedule: str, labels: dict[str, str]) -> None:
        template = {"spec": {"template": {"spec": _POD}}}
        spec = {"schedule": schedule, "timeZone": "Etc/UTC", "jobTemplate": template}
        self.client.create(V1CronJob, {"metadata": {"name": name, "labels": labels}, "spec": spec})

    def _remove(self, collection: str) -> None:
        self.plane.kubectl("delete", "--raw", f"/apis/batch/v1/namespaces/default/{collection}")


@contextmanager
def rig_for(subject: Subject, idle: int) -> Iterator[Rig]:
    with ControlPlane() as plane, plane.client() as client:
        rig = Rig(subject, plane, client, idle)
        rig.add_idle()
        yield rig


def daily_at(time: datetime) -> str:
    return f"{time.minute} {time.hour} * * *"


def _in_parallel(work: Callable[[T], object], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, items))
