"""The controllers together: start-up, election, retries, and what they ask of the server."""

import socket
import uuid
from collections import Counter
from http.client import HTTPConnection

import pytest
from kubernetes.client import V1DaemonSet, V1Job, V1Lease, V1Pod, V1ReplicaSet, V1StatefulSet

from examples.volcano.flags import parse_flags
from examples.volcano.framework import Registry, VolcanoController
from examples.volcano.manager import builtin_controllers, setup
from examples.volcano.models import JOB_FLOWS, JOB_TEMPLATES, JOBS, POD_GROUPS
from pyclientgo import Manager, Resource, load_manifests
from pyclientgo.errors import Error
from pyclientgo.testing import FakeClock, FakeCluster, eventually
from tests.support.faultproxy import faults
from tests.volcano import build
from tests.volcano.harness import MANIFESTS, call, rights_in

pytestmark = pytest.mark.e2e

LEASE = "volcano-system/vc-controller-manager"
NAMES = [controller.name for controller in builtin_controllers()]
QUEUES = [*NAMES, "pg-replicaset", "pg-statefulset"]


class Noting(VolcanoController):
    def __init__(self, name, notes, error=None):
        self.name, self.notes, self.error = name, notes, error

    def add_flags(self, parser):
        parser.add_argument(f"--{self.name}-colour")

    def initialize(self, options):
        self.notes.append(f"initialize {self.name}")
        self.options = options
        if self.error:
            raise self.error

    def run(self, stop):
        self.notes.append(f"run {self.name}")
        stop.wait()
        self.notes.append(f"stop {self.name}")


@pytest.fixture
def vacant_lease(user):
    user.client.delete(V1Lease, LEASE, missing_ok=True)


def test_all_are_initialised_in_name_order_and_then_those_that_could_be_are_run(start, caplog):
    notes = []
    c, a, b = Noting("c", notes), Noting("a", notes), Noting("b", notes, RuntimeError("no luck"))
    operator = start("--a-colour=red", registry=Registry([c, a, b]), wait=False)
    eventually(lambda: len(notes) == 5)
    assert notes[:3] == ["initialize a", "initialize b", "initialize c"]
    assert sorted(notes[3:]) == ["run a", "run c"]
    assert "b is left out: no luck" in caplog.text
    assert a.options is c.options
    assert a.options.flags.a_colour == "red"
    operator.stop()
    assert sorted(notes[5:]) == ["stop a", "stop c"]


def test_each_controller_has_its_workers_until_the_stop_shuts_its_queue_down(start):
    flags = ["--worker-threads=2", "--worker-threads-for-podgroup=4", "--worker-threads-for-gc=3"]
    operator = start(*flags)
    eventually(lambda: [operator.workers(name) for name in QUEUES] == [3, 1, 1, 4, 2, 4, 4])
    operator.stop()
    assert all(operator.queue(name).is_shut_down and not operator.workers(name) for name in QUEUES)


def test_no_worker_starts_while_a_cache_cannot_sync(start, user, proxy, writes):
    user.create(V1Pod, build.pod())
    with proxy.inject(faults.status(500), call("LIST", "replicasets")) as refusal:
        operator = start(wait=False)
        eventually(lambda: len(refusal.hits) >= 2)
        assert not any(map(operator.workers, QUEUES))
        operator.stop()
    assert writes() == []


def test_an_outage_during_the_check_for_crds_leaves_no_controller_out(start, proxy):
    with proxy.inject(faults.status(500), lambda r: "volcano" in r.path, times=1) as refusal:
        operator = start("--controllers=gc-controller")
    assert refusal.hits
    assert operator.workers("gc-controller") == 1


def test_a_manager_whose_controllers_all_fail_to_initialise_is_a_failure():
    registry = Registry([Noting("a", [], RuntimeError("no luck"))])
    with pytest.raises(Error, match="there is no controller to run"):
        setup(Manager(FakeCluster().client()), parse_flags(registry, []))


def test_probes_and_metrics_are_served_only_on_request(start):
    plain = start("--controllers=gc-controller")
    assert (plain.manager.probes_address, plain.manager.metrics_address) == (None, None)
    plain.stop()

    manager = start(
        *("--enable-healthz", "--healthz-address=127.0.0.1:0"),
        *("--enable-metrics", "--listen-address=127.0.0.1:0"),
    ).manager

    def fetch(address, path):
        connection = HTTPConnection(address, timeout=30)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    assert fetch(manager.probes_address, "/healthz")[0] == 200
    assert "volcano_jobflow_succeed_phase_count" in fetch(manager.metrics_address, "/metrics")[1]


def test_only_the_leader_runs_its_controllers(start, user, proxy, vacant_lease):
    first, second = [], []
    elect = ["--leader-elect=true", "--leader-elect-retry-period=100ms"]
    leader = start(*elect, registry=Registry([Noting("a", first)]), wait=False)
    eventually(lambda: "run a" in first)
    lease = user.client.get(V1Lease, LEASE).spec
    host, _, suffix = lease.holder_identity.rpartition("_")
    assert (host, str(uuid.UUID(suffix))) == (socket.gethostname(), suffix)
    assert lease.lease_duration_seconds == 15

    proxy.clear()
    standby = start(*elect, registry=Registry([Noting("a", second)]), wait=False)
    standby.manager.wait_until_ready(30)
    eventually(lambda: len([r for r in proxy.requests if r.resource == "leases"]) > 10)
    assert second == ["initialize a"]
    leader.stop()
    eventually(lambda: "run a" in second)


@pytest.mark.parametrize("name", QUEUES)
def test_retries_back_off_per_key_and_share_a_bucket(user, name):
    clock = FakeClock()
    manager = Manager(user.client, clock=clock)
    setup(manager, parse_flags(builtin_controllers(), []))
    with manager.informers, manager.recorder:
        queue = manager.controllers[name].queue
        for number in range(110):
            queue.add_rate_limited(str(number))
        depths = []
        for seconds in (0.004, 0.002, 0.5, 0.5):
            clock.advance(seconds)
            depths.append(len(queue))
        queue.shutdown()
    assert depths == [0, 100, 105, 110]


@pytest.fixture(params=["JobFlow", "JobTemplate"])
def unwritable(request, user, proxy):
    """An object `x` whose one call per pass, the write of its status, fails."""
    kind = request.param.lower()
    if request.param == "JobFlow":
        user.flow(name="x")
    else:
        user.templates("x")
        labels = {"volcano.sh/createdByJobTemplate": f"{user.namespace}.x"}
        user.create(JOBS, build.job(labels=labels))
    with proxy.inject(faults.status(500), call("PUT", f"{kind}s")) as refusal:
        yield request.param, f"{kind}-controller", refusal


def test_a_key_is_given_up_with_one_warning_after_16_attempts(start, user, unwritable):
    kind, name, refusal = unwritable
    clock, key = FakeClock(), user.key("x")
    operator = start(f"--controllers={name}", clock=clock)
    operator.fail_times(name, key, 15, clock)
    assert clock.next_deadline == pytest.approx(163.835)
    assert user.events() == []
    for _ in range(2):
        clock.advance(1000)
        operator.settle()

    assert (len(refusal.hits), operator.queue(name).num_requeues(key)) == (16, 0)
    (event,) = user.events()
    assert (event.type, event.reason, event.count) == ("Warning", "ReconcileFailed", 1)
    assert (event.involved_object.kind, event.involved_object.name) == (kind, "x")
    assert "500" in event.message


def test_a_negative_limit_retries_until_success_forgets_the_key(start, user, unwritable):
    _, name, refusal = unwritable
    clock, key = FakeClock(), user.key("x")
    operator = start(f"--controllers={name}", "--max-requeue-num=-1", clock=clock)
    operator.fail_times(name, key, 20, clock)
    assert clock.next_deadline - clock.monotonic() == pytest.approx(1000)
    refusal.times = len(refusal.hits)
    clock.advance(1001)
    operator.settle()
    assert (operator.queue(name).num_requeues(key), user.events()) == (0, [])


def test_a_vcjob_and_a_batch_job_have_separate_informers(start, proxy):
    operator = start("--controllers=gc-controller")
    informers = operator.manager.informers
    assert informers.informer(JOBS, optional=True) is not informers.informer(V1Job, optional=True)
    # Their informer asks for batch Jobs, which the shipped role does not cover.
    eventually(
        lambda: any(r.path == "/apis/batch/v1/jobs" and r.status == 403 for r in proxy.requests)
    )
    operator.stop()
    proxy.clear()


def test_at_rest_there_are_no_writes_and_one_watch_per_kind(start, user, proxy, writes):
    user.templates("a", "b", ttlSecondsAfterFinished=3600)
    user.flow("a", "b:a", "missing", name="running")
    user.flow("a", name="done")
    user.flow("a:a", name="invalid")
    owner = user.create(V1ReplicaSet, build.workload())
    user.create(V1Pod, build.pod(owners=[build.reference(owner)], requests={"cpu": "0.5"}))
    user.create(V1Pod, build.pod("bare"))
    operator = start()
    user.move("running-a", "Completed", runningDuration="1.5s")
    user.move("running-b", "Running")
    user.move("done-a", "Completed")
    eventually(lambda: len(user.get(JOB_TEMPLATES, "a").status.job_depends_on_list or []) == 2)
    operator.settle()

    kinds = ["pods", "replicasets", "statefulsets", "podgroups", "jobs", "jobflows", "jobtemplates"]
    assert Counter(request.resource for request in proxy.open_watches()) == Counter(kinds)

    # Rest is not for want of events: every object is reconciled once more.
    proxy.clear()
    for kind in (JOB_FLOWS, JOB_TEMPLATES, JOBS, POD_GROUPS, V1Pod, V1ReplicaSet):
        for name in user.names(kind):
            user.patch(kind, name, metadata={"labels": {"touched": "yes"}})
    operator.settle()
    assert writes() == []

    operator.stop()
    start().settle()
    assert writes() == [("POST", "events")]  # a new process warns of the missing template again


def test_every_right_in_the_shipped_rbac_is_used(start, user, proxy, vacant_lease):
    operator = start("--leader-elect=true", "--leader-elect-retry-period=100ms")
    user.templates("a")
    user.flow("a")
    user.wait_for(JOBS, "f-a")
    user.delete(JOBS, "f-a")  # The second event repeats the first, and so is a patch.
    user.create(JOBS, build.job(ttlSecondsAfterFinished=0))
    user.move("j", "Completed")
    owner = user.create(V1ReplicaSet, build.workload())
    absent = [Resource.of(kind) for kind in (V1StatefulSet, V1DaemonSet, V1Job)]
    others = [
        {"apiVersion": r.api_version, "kind": r.kind, "name": "x", "uid": r.kind} for r in absent
    ]
    user.create(V1Pod, build.pod(owners=[build.reference(owner), *others]))
    operator.settle()
    annotations = {"scheduling.volcano.sh/group-min-member": "2"}
    user.patch(V1ReplicaSet, "w", metadata={"annotations": annotations})
    operator.settle()
    user.patch(V1ReplicaSet, "w", spec={"replicas": 0})

    granted = rights_in(load_manifests(MANIFESTS / "rbac.yaml"))
    granted.remove(("flow.volcano.sh", "jobflows", "get"))  # for 0.1, during a rollout

    def all_used():
        assert {right(request) for request in proxy.requests if request.resource} == granted
        return True

    eventually(all_used)


def right(request):
    """What RBAC must grant for the request."""
    group = request.path.split("/")[2] if request.path.startswith("/apis/") else ""
    resource = request.resource + ("/status" if request.path.endswith("/status") else "")
    verb = {"POST": "create", "PUT": "update"}.get(request.method, request.method.lower())
    return group, resource, "watch" if request.is_watch else "list" if request.is_list else verb
