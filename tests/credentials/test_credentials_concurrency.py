"""Many threads that need the same credential at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

from pyclientgo.client import Client
from pyclientgo.errors import Stopped
from pyclientgo.testing import eventually
from tests.credentials.machine import BOB, client_on, whoami

THREADS = 12


def together(call):
    barrier = threading.Barrier(THREADS)

    def run(_):
        barrier.wait(30)
        return call()

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


def test_the_plugin_runs_once_for_all_threads(machine, accounts):
    machine.set_plugin_output(token=accounts.bob)
    with Client.from_kubeconfig(machine.kubeconfig(machine.plugin())) as client:
        assert together(lambda: whoami(client)) == [BOB] * THREADS
    assert len(machine.plugin_runs) == 1


def test_many_401s_for_one_token_run_the_plugin_once(machine, fake_clock):
    user = machine.stale_then_fresh_plugin()
    with client_on(fake_clock, machine.kubeconfig(user)) as client:
        assert together(lambda: whoami(client)) == [BOB] * THREADS
    assert len(machine.plugin_runs) == 2


def test_another_thread_takes_over_from_a_stopped_one(machine, accounts):
    machine.set_plugin_output(token=accounts.bob)
    user = machine.plugin('mkdir "$here/once" 2> /dev/null && exec sleep 100; cat "$here/answer"')
    with (
        ThreadPoolExecutor() as pool,
        Client.from_kubeconfig(machine.kubeconfig(user)) as client,
        client.clone() as clone,
    ):
        first = pool.submit(whoami, clone)
        eventually((machine.folder / "once").exists)
        second = pool.submit(whoami, client)
        clone.close()
        assert isinstance(first.exception(30), Stopped)
        assert second.result(30) == BOB
