"""The asyncio example. There is no kubelet, so the tests write a Pod's phase."""

import asyncio
import signal
import sys
import threading

import pytest
from kubernetes.client import V1Pod

from examples import pod_watcher
from pyclientgo.testing import eventually
from tests.production.processes import running

pytestmark = pytest.mark.e2e


@pytest.fixture
def create(kube_client, kube_namespace):
    def create(name, app="web"):
        metadata = {"namespace": kube_namespace, "name": name, "labels": {"app": app}}
        spec = {"containers": [{"name": "main", "image": "nginx"}]}
        return kube_client.create(V1Pod, {"metadata": metadata, "spec": spec}).key

    return create


def test_it_prints_each_pods_life_and_exits_quietly_on_ctrl_c(
    control_plane, kube_client, kube_namespace, create, tmp_path
):
    early = create("early")
    flags = ["--kubeconfig", control_plane.kubeconfig, "--namespace", kube_namespace]
    with running(tmp_path / "log", "examples.pod_watcher", *flags, "--selector=app=web") as watcher:
        eventually(lambda: "added" in watcher.output and "total" in watcher.output, 60)
        create("other", app="db")
        late = create("late")
        kube_client.patch(V1Pod, late, {"metadata": {"annotations": {"same": "phase"}}})
        kube_client.patch(V1Pod, late, {"status": {"phase": "Running"}}, subresource="status")
        kube_client.delete(V1Pod, early)
        eventually(lambda: "deleted" in watcher.output)
        watcher.send_signal(signal.SIGINT)
        assert watcher.wait(60) == 0
    assert [line for line in watcher.output.splitlines() if not line.startswith("total")] == [
        f"added {early} Pending",
        f"added {late} Pending",
        f"updated {late} Pending -> Running",
        f"deleted {early} Pending",
    ]


def test_the_totals_follow_the_cache_and_cancelling_leaves_no_thread(
    kube_client, kube_namespace, create, capsys
):
    async def printed(text):
        await asyncio.to_thread(eventually, lambda: text in capsys.readouterr().out)

    async def main():
        task = asyncio.create_task(pod_watcher.watch(kube_client, [kube_namespace], None, 0.02))
        await printed("total: no Pods\n")
        for name in "ab":
            await asyncio.to_thread(create, name)
        await printed("total: 2 Pending\n")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    before = set(threading.enumerate())
    asyncio.run(main())
    assert set(threading.enumerate()) <= before


def test_a_bad_selector_is_one_line_and_a_failure(control_plane, monkeypatch):
    flags = [f"--kubeconfig={control_plane.kubeconfig}", "--selector=app in web"]
    monkeypatch.setattr(sys, "argv", ["pod_watcher", *flags])
    monkeypatch.setattr("logging.basicConfig", lambda **options: None)
    with pytest.raises(SystemExit, match=r"^pod_watcher: .*app in web"):
        pod_watcher.main()
