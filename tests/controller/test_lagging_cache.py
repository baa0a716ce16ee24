"""Whole controllers against a cache that lags. Each fault shows with `consistent=False`.

PYCLIENTGO_FULL_SIZES=1 runs them at full size; add `-s` to see the figures.
"""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from pyclientgo.controller import Manager, Requeue, generation_changed
from pyclientgo.errors import Conflict
from pyclientgo.objects import Resource
from pyclientgo.testing import eventually
from tests.controller.support import MAPS, body
from tests.support.crds import crd

FULL = bool(os.environ.get("PYCLIENTGO_FULL_SIZES"))
LAG = 2 if FULL else 0.3
PATIENCE = 200 if FULL else 60
PARENTS = Resource("lagging.example.com/v1", "Parent")

pytestmark = pytest.mark.parametrize("consistent", [True, False])


@pytest.fixture(scope="module", autouse=True)
def parents_installed(control_plane):
    definition = crd(PARENTS.kind, PARENTS.group)
    definition["spec"]["versions"][0]["subresources"] = {"status": {}}
    control_plane.install_crds(definition)


class Harness:
    def __init__(self, client, admin, namespace, consistent, start):
        self.admin, self.namespace, self._start = admin, namespace, start
        self.manager = Manager(client, consistent=consistent)
        self.parents = self.manager.informers.informer(PARENTS, namespaces=[namespace])
        self.children = self.manager.informers.informer(MAPS, namespaces=[namespace])

    def make_parents(self, count):
        return each(
            lambda n: self.admin.create(PARENTS, body(f"p{n}", self.namespace)), range(count)
        )

    def stored(self, kind):
        return self.admin.list(kind, namespace=self.namespace)

    @contextmanager
    def running(self):
        run = self._start(self.manager)
        try:
            self.manager.wait_until_ready(30)
            yield
        finally:
            self.manager.stop()
            run.result(60)

    def await_idle(self):
        """Wait until the caches equal the server, and the controller has nothing left to do."""
        queue = self.manager.controllers["parent"].queue

        def versions(objects):
            return {obj.key: obj.resource_version for obj in objects}

        def is_idle():
            backlog = self.parents.health().backlog + self.children.health().backlog
            return not backlog and not queue._depths() and not queue.held()

        def at_rest():
            pairs = ((PARENTS, self.parents), (MAPS, self.children))
            return (
                is_idle()
                and all(versions(self.stored(k)) == versions(i.lister.list()) for k, i in pairs)
                and is_idle()
            )

        eventually(lambda: at_rest() and at_rest(), PATIENCE)


@pytest.fixture
def harness(client, kube_client, kube_namespace, consistent, start):
    return Harness(client, kube_client, kube_namespace, consistent, start)


def each(function, items):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, items))


@pytest.fixture
def lagging(proxy, consistent):
    """`with lagging() as hold_until:` delays watch events by `LAG` seconds.

    On a busy machine, the short lag might pass before a controller with `consistent=False` has read
    its stale cache. So for that controller, events are also held until `hold_until(check)` returns.
    """

    @contextmanager
    def lagging(when=None):
        with proxy.delay_events(LAG, when), ExitStack() as hold:
            if is_held := not consistent and not FULL:
                hold.enter_context(proxy.hold_events(when))

            def hold_until(check):
                if is_held:
                    eventually(check, PATIENCE)
                    hold.close()

            yield hold_until

    return lagging


def test_topping_up_to_three_creates_exactly_three(harness, proxy, lagging, client, consistent):
    count, full = 100 if FULL else 10, set()
    harness.make_parents(count)

    @harness.manager.controller(harness.parents, owns=[harness.children], workers=4)
    def reconcile(key):
        parent = harness.parents.lister.get(key)
        missing = 3 - len(harness.children.lister.owned_by(parent))
        for _ in range(missing):
            client.create(MAPS, {"metadata": {"generateName": "child-"}}, owner=parent)
        if missing > 0:
            return Requeue(after=LAG / 4)
        full.add(key)
        return None

    with lagging() as hold_until, harness.running():
        hold_until(lambda: len(proxy.writes("configmaps")) > 3 * count)
        eventually(lambda: len(full) == count, PATIENCE)
        harness.await_idle()
    children = len(harness.stored(MAPS))
    print(f"\n{consistent=}: {children} children for {count} parents")
    assert children == 3 * count if consistent else children > 3 * count


def test_a_child_that_goes_down_and_comes_back_leaves_no_parent_wrong(
    harness, lagging, client, consistent
):
    count, reported_down, seen_up_again = 1000 if FULL else 20, {}, set()

    def make_child(parent):
        reported_down[parent.key] = threading.Event()
        child = {"metadata": {"name": parent.name}, "data": {"up": "yes"}}
        harness.admin.create(MAPS, child, owner=parent)

    each(make_child, harness.make_parents(count))

    @harness.manager.controller(
        harness.parents, when=generation_changed, owns=[harness.children], workers=4
    )
    def reconcile(key):
        parent = harness.parents.lister.get(key)
        up = harness.children.lister.get(key).field("data", "up") == "yes"
        parent.set_condition("Ready", up, reason="Child")
        client.update_status(parent)
        if not up:
            reported_down[key].set()
        elif reported_down[key].is_set():
            seen_up_again.add(key)

    def flap(key):
        harness.admin.patch(MAPS, key, {"data": {"up": "no"}})
        assert reported_down[key].wait(PATIENCE)
        harness.admin.patch(MAPS, key, {"data": {"up": "yes"}})

    with harness.running():
        eventually(lambda: all(p.field("status") for p in harness.parents.lister.list()), PATIENCE)
        harness.await_idle()
        with lagging(lambda request: request.resource == "parents") as hold_until:
            each(flap, reported_down)
            hold_until(lambda: seen_up_again)
            harness.await_idle()
    statuses = [p.field("status", "conditions", 0, "status") for p in harness.stored(PARENTS)]
    wrong = count - statuses.count("True")
    print(f"\n{consistent=}: {wrong} of {count} parents are left wrong")
    assert wrong == 0 if consistent else wrong > 0


def test_a_lone_controller_gets_no_conflict_from_its_own_writes(
    harness, proxy, lagging, client, consistent
):
    count, steps, conflicts, done = 500 if FULL else 10, 5 if FULL else 3, [], set()
    harness.make_parents(count)

    @harness.manager.controller(harness.parents, workers=4)
    def reconcile(key):
        parent = harness.parents.lister.get(key)
        step = parent.field("status", "step", default=0)
        if step == steps:
            done.add(key)
            return None
        parent.model["status"] = {"step": step + 1}
        try:
            client.update_status(parent)
        except Conflict:
            conflicts.append(key)
            return None  # the event of the earlier write will queue the key again
        return Requeue(after=0)

    with lagging() as hold_until, harness.running():
        hold_until(lambda: conflicts)
        eventually(lambda: len(done) == count, PATIENCE)
    print(f"\n{consistent=}: {len(conflicts)} conflicts in {len(proxy.writes('parents'))} writes")
    assert not conflicts if consistent else conflicts
