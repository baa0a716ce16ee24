import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import Future

import pytest
from kubernetes.client import V1ConfigMap

from pyclientgo.client import Client
from pyclientgo.controller import LeaderElector, Manager, Watch, matches_labels
from pyclientgo.errors import ConfigError, LeadershipLost, NotFound, Stopped, WaitTimeout
from pyclientgo.informers import SharedInformer
from pyclientgo.objects import Resource
from pyclientgo.testing import eventually
from tests.controller.support import (
    LEASES,
    MAPS,
    SECRETS,
    Scrape,
    await_no_library_threads,
    body,
    fetch,
    holder,
    owned_by,
)
from tests.support.faultproxy import FaultProxy, faults

SERVICES = Resource("v1", "Service")


def test_the_decorator_wires_the_kind_its_children_and_other_watches(source, script, start):
    manager = Manager(source)
    decorate = manager.controller(
        V1ConfigMap,
        when=matches_labels("!skip"),
        owns=[SECRETS],
        watches=[Watch(SERVICES, keys=lambda service: [f"for-{service.name}"])],
    )
    assert decorate(script) is script
    assert list(manager.controllers) == ["configmap"]
    start(manager)
    source.add(MAPS, body("skipped", labels={"skip": ""}))
    source.add(MAPS, body("a"))
    assert script.step() == "ns/a"
    source.add(SECRETS, body("s", ownerReferences=[owned_by("b")]))
    assert script.step() == "ns/b"
    source.add(SERVICES, body("c"))
    assert script.step() == "for-c"


def test_a_kind_is_resynced_about_every_ten_hours(source, script, start, fake_clock):
    source.add(MAPS, body("a"))
    manager = Manager(source, clock=fake_clock)
    assert manager.clock is fake_clock
    manager.controller(MAPS)(script)
    start(manager)
    script.step()
    assert 9 <= (eventually(lambda: fake_clock.next_deadline) - fake_clock.monotonic()) / 3600 <= 11
    fake_clock.advance(11 * 3600)
    assert script.step() == "ns/a"


def test_a_runnable_can_ask_for_informers_and_add_controllers_later(source, script, start):
    source.add(MAPS, body("a"))
    source.add(SECRETS, body("s"))
    manager, keys = Manager(source), []

    def initialise(stop):
        secrets = manager.informers.informer(SECRETS)
        secrets.wait_for_sync(timeout=30)
        keys.extend(secrets.lister.keys())
        manager.controller(MAPS)(script)

    manager.add(initialise)
    start(manager)
    assert (script.step(), keys) == ("ns/a", ["ns/s"])


def test_a_failing_runnable_stops_the_rest_and_its_error_is_raised(source, start):
    manager, stopped = Manager(source), []
    manager.add(lambda stop: stopped.append(stop.wait(30)))
    manager.add(lambda stop: 1 / 0)
    assert isinstance(start(manager).exception(30), ZeroDivisionError)
    assert stopped == [True]


def test_other_runnables_stop_before_the_leaders_and_caches_after_both(source, start):
    manager, order, started = Manager(source), [], threading.Barrier(3)
    maps = manager.informers.informer(MAPS)

    def runnable(name):
        def run(stop):
            started.wait(30)
            stop.wait(30)
            maps.wait_for(source.add(MAPS, body(name)), timeout=30)
            order.append(name)

        return run

    manager.add(runnable("leader"))
    manager.add(runnable("everywhere"), leader_only=False)
    run = start(manager)
    started.wait(30)
    assert manager.is_leader
    manager.stop()
    run.result(30)
    assert (order, manager.is_leader) == (["everywhere", "leader"], False)


def test_a_stop_before_the_start_runs_nothing_and_a_manager_runs_once(source):
    manager, ran = Manager(source), []
    manager.add(ran.append)
    manager.stop()
    manager.run()
    assert ran == []
    with pytest.raises(Stopped):
        manager.wait_until_ready()
    with pytest.raises(RuntimeError, match="already run"):
        manager.run()


def test_a_cache_that_cannot_sync_fails_the_start_and_is_named(kube_client, script, start):
    manager = Manager(kube_client, sync_timeout=0.5)
    manager.controller(Resource("absent.example.com/v1", "Widget"))(script)
    with pytest.raises(WaitTimeout, match=r"(?i)not synced.*widget"):
        start(manager).result(30)


def test_a_standby_is_ready_but_idle_and_takes_over_after_the_drain(
    kube_client, kube_namespace, script, start
):
    lease = f"{kube_namespace}/lock"
    kube_client.create(MAPS, body("a", kube_namespace))
    managers, by_standby, everywhere = [], [], threading.Semaphore(0)
    for identity, reconcile in (("first", script), ("second", by_standby.append)):
        elector = LeaderElector(kube_client, lease, identity=identity, retry_period=0.2)
        manager = Manager(kube_client, leader_election=elector, probes="127.0.0.1:0")
        manager.controller(manager.informers.informer(MAPS, namespaces=[kube_namespace]))(reconcile)
        manager.add(lambda stop: everywhere.release(), leader_only=False)
        managers.append(manager)
    leader, standby = managers
    run = start(leader)
    _, finish = script.hold()
    start(standby)
    standby.wait_until_ready(30)
    assert everywhere.acquire(timeout=30) and everywhere.acquire(timeout=30)
    assert [fetch(standby.probes_address, p)[0] for p in ("/readyz", "/healthz")] == [200, 200]

    leader.stop()
    assert [fetch(leader.probes_address, p)[0] for p in ("/readyz", "/healthz")] == [503, 200]
    for _ in range(2):  # renewals go on during the drain
        version = kube_client.get(LEASES, lease).resource_version
        eventually(lambda v=version: kube_client.get(LEASES, lease).resource_version != v)
    assert (holder(kube_client, lease), by_standby, standby.is_leader) == ("first", [], False)
    finish()
    run.result(30)
    eventually(lambda: by_standby == [f"{kube_namespace}/a"])


def test_work_that_outlasts_the_drain_is_named_and_keeps_the_lease_from_release(
    kube_client, kube_namespace, script, start
):
    lease = f"{kube_namespace}/lock"
    manager = Manager(kube_client, leader_election=lease, shutdown_timeout=0.1)
    manager.controller(manager.informers.informer(MAPS, namespaces=[kube_namespace]))(script)
    manager.controllers["configmap"].queue.add("stuck")
    run = start(manager)
    _, finish = script.hold()
    manager.stop()
    with pytest.raises(WaitTimeout, match="controller configmap did not stop"):
        run.result(30)
    assert holder(kube_client, lease)
    finish()
    await_no_library_threads()


def test_a_deposed_leader_raises_at_once_and_its_reconcile_can_write_no_more(
    kube_client, kube_namespace, start
):
    lease = f"{kube_namespace}/lock"
    elector = LeaderElector(kube_client, lease, retry_period=0.1)
    manager = Manager(kube_client, leader_election=elector, shutdown_timeout=None)
    entered, resume, write = threading.Event(), threading.Event(), Future()

    @manager.controller(manager.informers.informer(SECRETS, namespaces=[kube_namespace]))
    def reconcile(key):
        entered.set()
        resume.wait(60)
        try:
            write.set_result(kube_client.create(MAPS, body("late", kube_namespace)))
        except Exception as error:
            write.set_exception(error)

    manager.controllers["secret"].queue.add("a")
    run = start(manager)
    try:
        assert entered.wait(30)
        kube_client.patch(LEASES, lease, {"spec": {"holderIdentity": "rival"}})
        assert isinstance(run.exception(30), LeadershipLost)
    finally:
        resume.set()
    assert isinstance(write.exception(30), Stopped)
    with pytest.raises(NotFound):
        kube_client.get(MAPS, f"{kube_namespace}/late")
    await_no_library_threads()


def calls_the_server_until_cut_off(client, namespace, entered):
    def work(stop):
        while True:
            client.list(MAPS, namespace=namespace)
            entered.set()

    return work


def test_a_lost_lease_is_raised_and_not_the_error_of_the_call_that_it_cut_off(
    kube_client, kube_namespace, start, caplog
):
    lease, entered = f"{kube_namespace}/lock", threading.Event()
    elector = LeaderElector(kube_client, lease, retry_period=0.1)
    manager = Manager(kube_client, leader_election=elector)
    manager.add(calls_the_server_until_cut_off(kube_client, kube_namespace, entered))
    run = start(manager)
    assert entered.wait(30)
    kube_client.patch(LEASES, lease, {"spec": {"holderIdentity": "rival"}})
    assert isinstance(run.exception(30), LeadershipLost)
    assert "work failed" not in caplog.text


def test_a_drain_that_ran_out_is_raised_and_not_the_error_of_the_call_that_it_cut_off(
    kube_client, kube_namespace, start
):
    manager, entered = Manager(kube_client, shutdown_timeout=0.1), threading.Event()
    manager.add(calls_the_server_until_cut_off(kube_client, kube_namespace, entered))
    run = start(manager)
    assert entered.wait(30)
    manager.stop()
    with pytest.raises(WaitTimeout, match="work did not stop"):
        run.result(30)


def test_work_that_fails_in_its_own_way_once_cut_off_is_logged(
    kube_client, kube_namespace, start, caplog
):
    manager, entered = Manager(kube_client, shutdown_timeout=0.1), threading.Event()

    @manager.add
    def export(stop):
        try:
            calls_the_server_until_cut_off(kube_client, kube_namespace, entered)(stop)
        except Stopped as error:
            raise RuntimeError("half written") from error

    run = start(manager)
    assert entered.wait(30)
    manager.stop()
    assert isinstance(run.exception(30), WaitTimeout)
    eventually(lambda: "export failed after it was cut off: half written" in caplog.text)


def test_a_standby_that_wins_the_lease_while_it_drains_gives_it_back_at_once(
    kube_client, kube_namespace, start
):
    lease = f"{kube_namespace}/lock"
    spec = {"holderIdentity": "rival", "leaseDurationSeconds": 3600}
    kube_client.create(LEASES, body("lock", kube_namespace) | {"spec": spec})
    elector = LeaderElector(kube_client, lease, retry_period=0.1)
    manager = Manager(kube_client, leader_election=elector, shutdown_timeout=None)
    finish, led = threading.Event(), []
    manager.add(lambda stop: finish.wait(120), leader_only=False)
    manager.add(led.append)

    def taken_and_released():
        spec = kube_client.get(LEASES, lease).field("spec")
        return spec.get("leaseTransitions") == 1 and not spec["holderIdentity"]

    run = start(manager)
    try:
        eventually(lambda: elector.leader == "rival")
        manager.stop()
        kube_client.patch(LEASES, lease, {"spec": {"holderIdentity": ""}})
        eventually(taken_and_released)
        assert not run.done()
    finally:
        finish.set()
    run.result(30)
    assert led == []


PROGRAM = """
import sys
from pyclientgo.client import Client
from pyclientgo.controller import LeaderElector, Manager

client = Client.from_kubeconfig(sys.argv[1])
manager = Manager(client, leader_election=LeaderElector(client, sys.argv[2], retry_period=0.2))

@manager.add
def work(stop):
    print("working", flush=True)
    stop.wait()
    print("draining", flush=True)
    open(0, closefd=False).readline()

manager.run()
"""


@pytest.fixture
def operator(control_plane, kube_namespace):
    """A leader in a process of its own, whose work ends only when it reads a line."""
    command = [sys.executable, "-c", PROGRAM, control_plane.kubeconfig, f"{kube_namespace}/lock"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "working\n"
            yield process
        finally:
            process.kill()


def test_sigterm_drains_then_releases_the_lease_and_exits_0(operator, kube_client, kube_namespace):
    operator.terminate()
    assert operator.stdout.readline() == "draining\n"
    assert holder(kube_client, f"{kube_namespace}/lock")
    assert (operator.communicate("\n", timeout=30)[1], operator.returncode) == ("", 0)
    assert not holder(kube_client, f"{kube_namespace}/lock")


def test_a_second_ctrl_c_skips_the_drain(operator):
    operator.send_signal(signal.SIGINT)
    assert operator.stdout.readline() == "draining\n"
    operator.send_signal(signal.SIGINT)
    assert operator.wait(20) == 1
    assert "did not wait for work" in operator.stderr.read()


def test_a_lost_lease_ends_the_process_despite_stuck_work(operator, kube_client, kube_namespace):
    kube_client.patch(LEASES, f"{kube_namespace}/lock", {"spec": {"holderIdentity": "rival"}})
    assert operator.wait(20) == 1
    assert "LeadershipLost" in operator.stderr.read().splitlines()[-1]


def test_run_restores_the_signal_handlers(source):
    def handlers():
        return [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)]

    before, during, manager = handlers(), [], Manager(source)
    manager.add(lambda stop: (during.extend(handlers()), manager.stop()))
    manager.run()
    assert handlers() == before != during


def test_the_first_signal_during_a_drain_does_not_cut_it_short(source):
    manager = Manager(source)

    @manager.add
    def work(stop):
        manager.stop()
        stop.wait(30)
        signal.raise_signal(signal.SIGTERM)
        eventually(lambda: manager._lifecycle._interrupted)

    manager.run()
    assert not manager._lifecycle.hurried


def test_stuck_work_of_every_replica_does_not_keep_the_lease(kube_client, kube_namespace, start):
    lease, unstick = f"{kube_namespace}/lock", threading.Event()
    manager = Manager(kube_client, leader_election=lease, shutdown_timeout=0.1)
    manager.add(lambda stop: unstick.wait(60), leader_only=False)
    run = start(manager)
    try:
        eventually(lambda: manager.is_leader)
        manager.stop()
        assert isinstance(run.exception(30), WaitTimeout)
    finally:
        unstick.set()
    assert not holder(kube_client, lease)


def test_a_lost_lease_fails_liveness(kube_client, kube_namespace, start):
    lease = f"{kube_namespace}/lock"
    elector = LeaderElector(kube_client, lease, retry_period=0.1)
    manager = Manager(kube_client, leader_election=elector)
    run = start(manager)
    eventually(lambda: manager.is_leader)
    # Call the page directly, since the HTTP server stops right after the loss.
    healthz = manager._probes.pages()["/healthz"]
    assert healthz("").status == 200
    kube_client.patch(LEASES, lease, {"spec": {"holderIdentity": "rival"}})
    assert isinstance(run.exception(30), LeadershipLost)
    assert healthz("")[:2] == (503, b"[-]leader election failed: the Lease was lost\n")


def test_an_unsynced_informer_fails_readiness_but_not_liveness(source, script, start):
    informer = SharedInformer(source, MAPS)
    manager = Manager(source, probes="127.0.0.1:0")
    manager.controller(informer)(script)
    start(manager)
    address = eventually(lambda: manager.probes_address)
    status, text = fetch(address, "/readyz")
    assert (status, f"[-]informer {informer.name} failed: not synced" in text) == (503, True)
    assert fetch(address, "/healthz") == (200, "ok\n")
    with pytest.raises(WaitTimeout, match="not synced"):
        manager.wait_until_ready(0)
    informer.start()
    try:
        eventually(lambda: fetch(address, "/readyz?verbose") == (200, "ok\n"))
    finally:
        informer.stop()


def test_a_stale_informer_fails_readiness_until_it_recovers(control_plane, kube_namespace, start):
    with FaultProxy(control_plane) as proxy, proxy.client() as client:
        manager = Manager(client, probes="127.0.0.1:0", metrics="127.0.0.1:0")
        informer = manager.informers.informer(
            MAPS, namespaces=[kube_namespace], min_backoff=0.05, max_backoff=0.1
        )
        run = start(manager)
        manager.wait_until_ready(30)
        address = manager.probes_address
        with proxy.inject(faults.status(500)):
            proxy.reset()
            eventually(lambda: f"{informer.name} failed: stale" in fetch(address, "/readyz")[1])
            assert fetch(address, "/healthz")[0] == 200
            page = Scrape(fetch(address, "/metrics")[1])
            assert page.value("informer_healthy", name=informer.name) == 0
        eventually(lambda: fetch(address, "/readyz")[0] == 200)
        manager.stop()
        run.result(30)


def test_an_informer_that_has_stopped_for_good_fails_liveness(source, start):
    manager = Manager(source, probes="127.0.0.1:0")
    informer = manager.informers.informer(MAPS)
    start(manager)
    manager.wait_until_ready(30)
    informer.stop()
    for path in ("/healthz", "/readyz"):
        status, text = fetch(manager.probes_address, path)
        assert (status, f"[-]informer {informer.name} failed: stopped" in text) == (503, True)


def test_own_checks_join_the_probes_without_showing_their_errors(source, start, caplog):
    manager, state = Manager(source, probes="127.0.0.1:0"), {"db": True, "loop": True}
    manager.add_check("db", lambda: state["db"])
    manager.add_check("loop", lambda: state["loop"] or int("hunter2"), liveness=True)
    start(manager)
    manager.wait_until_ready(30)
    address = manager.probes_address
    state["db"] = False
    assert [fetch(address, path)[0] for path in ("/readyz", "/healthz")] == [503, 200]
    state["loop"] = False
    status, text = fetch(address, "/healthz")
    assert (status, "ValueError" in text, "hunter2" in text) == (503, True, False)
    assert not manager.ready
    assert len([record for record in caplog.records if "hunter2" in (record.exc_text or "")]) == 1


def test_the_server_serves_only_its_pages_and_an_idle_client_delays_nothing(source, start):
    manager = Manager(source, probes="127.0.0.1:0")
    run = start(manager)
    manager.wait_until_ready(30)
    address = manager.probes_address
    with socket.create_connection(("127.0.0.1", int(address.split(":")[1])), 30) as idle:
        assert fetch(address, "/metrics")[0] == 404
        assert fetch(address, "/healthz", "HEAD") == (200, "")
        manager.stop()
        run.result(30)
        assert (idle.recv(1), manager.probes_address) == (b"", None)


def test_a_port_that_is_taken_fails_the_start(source):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(ConfigError, match=f"/metrics on {address}"):
            Manager(source, probes="127.0.0.1:0", metrics=address).run()


async def coroutine(stop): ...


@pytest.mark.parametrize(
    ("misuse", "error", "cause"),
    [
        (lambda m: Manager(m.client, probes=8081), TypeError, "probes"),
        (lambda m: Manager(m.client, probes="8081"), ValueError, "probes"),
        (lambda m: Manager(m.client, metrics="http://localhost:80"), ValueError, "metrics"),
        (lambda m: Manager(m.client, metrics=":70000"), ValueError, "metrics"),
        (lambda m: Manager(m.client, leader_election=True), TypeError, "leader_election"),
        (lambda m: Manager(m.client, shutdown_timeout=-1), ValueError, "shutdown_timeout"),
        (lambda m: m.controller(print), TypeError, "kind"),
        (lambda m: m.controller(MAPS, owns=SECRETS), TypeError, "owns must be a list"),
        (lambda m: m.controller(MAPS, watches=[SECRETS]), TypeError, "Watch"),
        (lambda m: m.controller(MAPS, resync=-1), ValueError, "resync"),
        (lambda m: [m.controller(MAPS)(print) for _ in "12"], ValueError, "pass name="),
        (lambda m: m.add(coroutine), TypeError, "async def"),
        (lambda m: [m.add_check("db", bool) for _ in "12"], ValueError, "already a check"),
        (lambda m: Watch(MAPS, keys="name"), TypeError, "keys"),
    ],
)
def test_a_bad_setting_is_named_at_once(source, misuse, error, cause):
    with pytest.raises(error, match=cause):
        misuse(Manager(source))


def test_a_replica_that_may_not_take_the_lease_is_not_ready(control_plane, start, caplog):
    with Client.from_kubeconfig(control_plane.kubeconfig_for("default/powerless")) as client:
        manager = Manager(client, leader_election="default/denied")
        run = start(manager)
        eventually(lambda: 'grant the RBAC verbs "get", "create" and "update"' in caplog.text)
        with pytest.raises(WaitTimeout, match="not allowed to take the Lease"):
            manager.wait_until_ready(0)
        manager.stop()
        run.result(30)
