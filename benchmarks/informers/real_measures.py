"""The measures taken against a real API server."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from benchmarks.harness import pods
from benchmarks.harness.cluster import Cluster
from benchmarks.harness.errors import SubjectError
from benchmarks.harness.results import percentile
from benchmarks.informers.bench import Bench, after_relist, collected, sync
from benchmarks.informers.namespace import PodNamespace, pod_namespace
from benchmarks.informers.process import InformerProcess

REPLICA_MEASURES = ("sync", "updates", "delay", "relist", "reads")
_WARM_UP = 30  # updates; the first typed read of a kind builds its validators
_NO_STREAMING = "the server does not serve streaming lists, which need a recent etcd 3.5 or later"
_TIERS = ["web", "api", "worker", "cache"]


def measure(bench: Bench, cluster: Cluster) -> None:
    """Create the Pods of each data set that the plan needs, and run the measures on them."""
    if bench.subjects(*replica_measures(cluster)):
        with _seeded(bench, cluster, "replica") as namespace:
            for repeat in bench.repeats("replica Pods"):
                with ExitStack() as stack:
                    _Round(bench, namespace, repeat, stack).run()
    if bench.subjects("diverse"):
        with _seeded(bench, cluster, "diverse") as namespace:
            for repeat in bench.repeats("diverse Pods"):
                _diverse(bench, namespace, repeat)


def replica_measures(cluster: Cluster) -> list[str]:
    return [name for name in REPLICA_MEASURES if name != "relist" or cluster.plane]


@contextmanager
def _seeded(bench: Bench, cluster: Cluster, data_set: str) -> Iterator[PodNamespace]:
    count = bench.plan.pods

    def report(done: int) -> None:
        if done % 2000 == 0 or done == count:
            bench.progress(f"  {done:,} of {count:,}")

    with pod_namespace(cluster, data_set) as namespace:
        streamers = [s for s in bench.subjects("sync", "relist", "diverse") if s.streams]
        if streamers and not namespace.serves_streaming_lists():
            for subject in streamers:
                bench.skip(subject.name, _NO_STREAMING)
        bench.progress(f"creating {data_set} Pods in {namespace.name}")
        namespace.seed(count, report)
        bench.run.object_bytes[f"{data_set} Pod"] = namespace.pod_bytes
        yield namespace


def _diverse(bench: Bench, namespace: PodNamespace, repeat: int) -> None:
    for subject in bench.subjects("diverse", repeat=repeat):
        with (
            bench.step(subject, "diverse"),
            bench.launch(subject, namespace.cluster.kubeconfig, namespace.name) as process,
        ):
            figures = sync(process, bench.plan.pods) | {"collected": collected(process)}
            kept = {k: v for k, v in figures.items() if not k.startswith("start_")}
            bench.record(subject, **{f"diverse_{name}": value for name, value in kept.items()})


class _Round:
    """One repeat. Each subject gets a new process, which is used for all the measures."""

    def __init__(
        self, bench: Bench, namespace: PodNamespace, repeat: int, stack: ExitStack
    ) -> None:
        self._bench = bench
        self._plan = bench.plan
        self._namespace = namespace
        self._cluster = namespace.cluster
        self._repeat = repeat
        self._stack = stack
        self._processes: list[InformerProcess] = []  # only those that have not failed
        self._quiet_at = 0.0  # when every subject will have finished its work for the sync

    def run(self) -> None:
        self._sync()
        if self._wanting("updates") or self._wanting("delay"):
            time.sleep(max(0, self._quiet_at - time.monotonic()))
            self._update_cpu(_WARM_UP, read_spec=False)
        if self._wanting("updates"):
            self._record("update_cpu", self._update_cpu(self._plan.updates, read_spec=False))
        for process in self._wanting("delay"):
            self._delay(process)
        if self._wanting("updates"):
            self._update_cpu(_WARM_UP, read_spec=True)
            self._record("spec_update_cpu", self._update_cpu(self._plan.updates, read_spec=True))
        # Reads come last, so that the garbage they make does not count towards peak memory.
        relisting = self._wanting("relist") if self._cluster.plane else []
        self._finish([p for p in self._processes if p not in relisting], self._plan.pods)
        if self._cluster.plane and relisting:
            self._relist(self._cluster.plane.restart)

    def _finish(self, processes: list[InformerProcess], count: int) -> None:
        """Time each process's reads of its cache of `count` Pods, and then end the processes."""
        readers = [p for p in self._wanting("reads") if p in processes]
        self._each("reads", readers, lambda process: self._reads(process, count))
        for process in [p for p in processes if p in self._processes]:
            self._processes.remove(process)
            process.close()

    def _wanting(self, measure: str) -> list[InformerProcess]:
        return [p for p in self._processes if self._bench.wants(measure, p.subject, self._repeat)]

    def _each(
        self,
        measure: str,
        processes: list[InformerProcess],
        act: Callable[[InformerProcess], object],
    ) -> None:
        """Call `act` on each process. One that fails is ended, and left out from then on."""
        for process in [p for p in processes if p in self._processes]:
            with self._bench.step(process.subject, measure):
                try:
                    act(process)
                except SubjectError:
                    self._processes.remove(process)
                    process.close()
                    raise

    def _record(self, figure: str, values: dict[InformerProcess, float]) -> None:
        for process, value in values.items():
            self._bench.record(process.subject, **{figure: value})

    def _sync(self) -> None:
        bench = self._bench
        for subject in bench.subjects(*replica_measures(self._cluster), repeat=self._repeat):
            with bench.step(subject, "sync"), ExitStack() as stack:
                process = stack.enter_context(
                    bench.launch(subject, self._cluster.kubeconfig, self._namespace.name)
                )
                bench.record(subject, **sync(process, self._plan.pods))
                self._quiet_at = max(self._quiet_at, time.monotonic() + subject.linger)
                self._processes.append(process)
                self._stack.push(stack.pop_all())

    def _update_cpu(self, count: int, *, read_spec: bool) -> dict[InformerProcess, float]:
        """Send the same updates to all subjects at once. Returns each one's CPU per update."""
        before: dict[InformerProcess, float] = {}
        cost: dict[InformerProcess, float] = {}

        def arm(process: InformerProcess) -> None:
            process.call("expect", count=count, record=True, read_spec=read_spec)
            before[process] = process.settle()

        def finish(process: InformerProcess) -> None:
            process.call("wait")
            spent = process.settle() - before[process]
            _arrivals(process, sent, images=count if read_spec else 0)
            cost[process] = spent / count

        watchers = [p for p in self._processes if "updates" in p.subject.measures]
        self._each("updates", watchers, arm)
        sent = self._namespace.update_many(count, self._plan.write_rate)
        self._each("updates", watchers, finish)
        return cost

    def _delay(self, measured: InformerProcess) -> None:
        """Measure the time from a write to the handler. The other subjects are paused meanwhile."""
        count = self._plan.delays

        def take(process: InformerProcess) -> None:
            sent = self._namespace.update_many(count, self._plan.write_rate)
            process.call("wait")
            arrivals = _arrivals(process, sent, images=0)
            delays = [(arrivals[version] - sent[version]) / 1e9 for version in sent]
            self._bench.record(
                process.subject, delay_p50=percentile(delays, 50), delay_p99=percentile(delays, 99)
            )

        if measured not in self._processes:
            return
        self._each("delay", self._processes, lambda p: p.call("expect", count=count, record=True))
        others = [process for process in self._processes if process is not measured]
        self._each("delay", others, InformerProcess.pause)
        self._each("delay", [measured], take)
        self._each("delay", others, InformerProcess.resume)
        self._each("delay", others, lambda process: process.call("wait"))

    def _relist(self, restart: Callable[[], None]) -> None:
        """Pause the subjects, restart the server, and then resume the subjects one at a time.

        A restarted server has no earlier history, so it answers each subject's watch with "410
        Gone". To check that a subject really lists again, a marker Pod is created and then updated
        during the pause. A watch would deliver the marker's first version first, but a list has
        only the second.
        """
        namespace, count = self._namespace, self._plan.pods
        marker = pods.pod(namespace.data_set, count)["metadata"]["name"]
        chosen = self._wanting("relist")

        def take(process: InformerProcess) -> None:
            before = process.cpu()
            process.resume()
            if process.call("wait")["version"] != version:
                raise SubjectError("resumed its watch instead of listing again")
            self._bench.record(process.subject, **after_relist(process, before, count + 1))
            self._bench.record(process.subject, collected=collected(process))

        self._each("relist", chosen, lambda process: process.call("expect", name=marker))
        self._each("relist", chosen, InformerProcess.pause)
        self._bench.progress("  restarting the API server")
        namespace.advance_revision()
        restart()
        self._cluster.disconnect()
        namespace.create(count)
        version = namespace.update(marker)
        namespace.wait_until_cached(marker, version)
        self._each("relist", chosen, take)
        self._finish(chosen, count + 1)
        namespace.remove(marker)

    def _reads(self, process: InformerProcess, count: int) -> None:
        names = self._namespace.names
        sample = names[:: max(1, count // 500)]
        app = pods.pod("replica", 0)["metadata"]["labels"]["app"]
        replicas = len(range(0, count, pods.WORKLOADS))
        answer = process.call(
            "reads",
            names=sample,
            app=app,
            tiers=_TIERS,
            selector=f"app={app},tier in ({','.join(_TIERS)})",
            seconds=self._plan.read_seconds,
        )
        figures = {}
        for name, timing in answer.items():
            each = name in ("get", "typed")
            expected = len(sample) if each else count if name.endswith("scan") else replicas
            if timing["found"] != expected:
                raise SubjectError(f"{name} found {timing['found']} Pods, not {expected}")
            figures[f"read_{name}"] = timing["seconds"] / (len(sample) if each else 1)
        self._bench.record(process.subject, **figures, read_resident=collected(process))


def _arrivals(process: InformerProcess, sent: dict[str, int], images: int) -> dict[str, int]:
    """Return when each update reached the handler. Raises if the handler saw other updates."""
    answer = process.call("arrivals")
    if answer["arrivals"].keys() != sent.keys():
        raise SubjectError("its handler did not see exactly the updates that were written")
    if answer["images"] != images:
        raise SubjectError(f"its handler read {answer['images']} specs, not {images}")
    return dict(answer["arrivals"])
