"""The harness of the fault tests: a namespace, a proxy, and checks against the server's state."""

from contextlib import ExitStack

from kubernetes.client import V1ConfigMap, V1Namespace

from pyclientgo import SharedInformer
from pyclientgo.testing import eventually
from tests.support.divergence import Ledger, cache_state, differences, server_state
from tests.support.faultproxy import FaultProxy
from tests.support.random_writes import RandomWrites


def is_watch(request):
    return request.is_watch


def is_list(request):
    return request.is_list


def is_later_page(request):
    return "continue" in request.query


class FaultHarness(ExitStack):
    """The test writes directly to the server, while informers read through a `FaultProxy`."""

    def __init__(self, plane):
        super().__init__()
        self.plane = plane
        self.ledgers = {}

    def __enter__(self):
        self.admin = self.enter_context(self.plane.client())
        self.proxy = self.enter_context(FaultProxy(self.plane))
        self.namespace = self.new_namespace()
        return self

    def new_namespace(self):
        return self.admin.create(V1Namespace, {"metadata": {"generateName": "faults-"}}).name

    def client(self, **options):
        return self.enter_context(self.proxy.client(**options))

    def put(self, name, value="old", namespace=None):
        body = {"metadata": {"name": name}, "data": {"value": value}}
        namespace = namespace or self.namespace
        return self.admin.apply(V1ConfigMap, body, namespace=namespace, field_manager="harness")

    def create(self, name, value):
        """Create a ConfigMap. Unlike `put`, this avoids the YAML parser that apply goes through."""
        body = {"metadata": {"name": name}, "data": {"value": value}}
        return self.admin.create(V1ConfigMap, body, namespace=self.namespace)

    def delete(self, name):
        self.admin.delete(V1ConfigMap, self.key(name))

    def key(self, name):
        return f"{self.namespace}/{name}"

    def populate(self):
        for name in ("kept", "updated", "deleted", "recreated"):
            self.put(name)

    def change_everything(self):
        """Update, delete and recreate the objects that `populate` made, and add a new one."""
        self.put("updated", "new")
        self.delete("deleted")
        self.delete("recreated")
        self.put("recreated")
        self.put("added")

    def churn(self):
        return RandomWrites(self.admin, [self.namespace], names=12, seed=1)

    def informer(self, kind=V1ConfigMap, *, client=None, **options):
        """Return an informer that is not started. It retries quickly unless given a fake clock."""
        defaults = {"namespaces": [self.namespace]}
        if "clock" not in options:
            defaults |= {"min_backoff": 0.02, "max_backoff": 0.1}
        informer = SharedInformer(client or self.client(), kind, **defaults | options)
        self.ledgers[informer] = Ledger(informer)
        return self.enter_context(informer)

    def started(self, *args, **options):
        informer = self.informer(*args, **options)
        informer.start()
        return informer

    def watching(self, *args, **options):
        """Return an informer that has synced and has an open watch."""
        informer = self.started(*args, **options)
        informer.wait_for_sync(30)
        eventually(self.proxy.open_watches)
        return informer

    def full_lists(self):
        """Return the list requests, except those that only ask for the current resourceVersion."""
        return [request for request in self.proxy.lists() if request.query.get("limit") != "1"]

    def truth(self, *paths):
        """Return the server's state, by default for the ConfigMaps in this test's namespace."""
        return server_state(self.plane, paths or [configmaps_in(self.namespace)])

    def converges(self, informer, *paths):
        """Wait until the informer is healthy, and its cache and events match the server."""
        __tracebackhide__ = True
        truth, ledger = self.truth(*paths), self.ledgers[informer]

        def equal_and_healthy():
            assert not (found := differences(cache_state(informer), truth)), f"cache: {found}"
            assert not (found := differences(ledger.state, truth)), f"events: {found}"
            assert (health := informer.health()).healthy, health
            return True

        eventually(equal_and_healthy)
        assert not ledger.violations, ledger.violations

    def stays_live(self, informer):
        """Check that the informer converges, and that it then sees a further change."""
        __tracebackhide__ = True
        self.converges(informer)
        self.admin.create(
            V1ConfigMap, {"metadata": {"generateName": "later-"}}, namespace=self.namespace
        )
        self.converges(informer)


def configmaps_in(namespace):
    return f"/api/v1/namespaces/{namespace}/configmaps"


def failure(informer, error_type=Exception, containing=""):
    """Wait until the informer is unhealthy with a matching error, and return that error."""

    def unhealthy():
        health = informer.health()
        assert not health.healthy and isinstance(health.last_error, error_type), health
        assert containing in str(health.last_error), health
        return health.last_error

    return eventually(unhealthy)


def record(informer):
    """Return a list to which `(event type, name)` is appended for each event from now on."""
    events = []
    informer.add_handler(
        on_add=lambda new: events.append(("add", new.name)),
        on_update=lambda old, new: events.append(("update", new.name)),
        on_delete=lambda old: events.append(
            ("inferred delete" if old.final_state_unknown else "delete", old.name)
        ),
    ).wait_for_sync(30)
    events.clear()
    return events


def skip_pause(clock):
    """Wait until the informer backs off, advance the clock past that, and return the seconds."""
    clock.wait_for_sleepers(timeout=30)
    pause = clock.next_deadline - clock.monotonic()
    clock.advance(pause + 1e-6)
    return pause


def skip_pauses(clock, *, seconds):
    """Skip backoffs until they add up to `seconds`, and return their lengths.

    On return, the informer is waiting in its next backoff.
    """
    pauses = []
    while sum(pauses) < seconds:
        pauses.append(skip_pause(clock))
    clock.wait_for_sleepers(timeout=30)
    return pauses
