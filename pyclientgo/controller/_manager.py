"""Everything that an operator's process needs around its reconcile functions."""

import asyncio
import random
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar, Unpack

import pyclientgo.metrics
from pyclientgo._checks import (
    check_clock,
    check_count,
    check_flag,
    check_function,
    check_name,
    check_seconds,
    check_timeout,
)
from pyclientgo.client import Client
from pyclientgo.client._internal import Fences, dispatcher_of
from pyclientgo.clock import Clock
from pyclientgo.controller._bridge import Bridge, await_thread, is_on_event_loop
from pyclientgo.controller._caches import Caches
from pyclientgo.controller._controller import Controller, Reconcile
from pyclientgo.controller._election import LeaderElector
from pyclientgo.controller._events import EventRecorder
from pyclientgo.controller._lifecycle import Lifecycle
from pyclientgo.controller._outcomes import OnGiveUp
from pyclientgo.controller._predicates import Predicate
from pyclientgo.controller._probes import Probes
from pyclientgo.controller._refusals import Refusals
from pyclientgo.controller._rights import Rights
from pyclientgo.controller._server import Address, HttpServers, metrics_page
from pyclientgo.controller._shard_record import MAX_SHARDS
from pyclientgo.controller._sharded_keys import check_declared_everywhere
from pyclientgo.controller._signals import handling_signals
from pyclientgo.controller._triggers import Watch, Watchable, resource_of
from pyclientgo.controller._webhooks import Webhooks
from pyclientgo.errors import Error, Stopped, WaitTimeout
from pyclientgo.informers import SharedInformer, SharedInformerFactory
from pyclientgo.informers._internal import check_namespaces, core_of
from pyclientgo.objects import Kind
from pyclientgo.webhooks import WebhookSettings
from pyclientgo.webhooks._internal import Convert, Handler, HookOptions
from pyclientgo.workqueue import RateLimiter

R = TypeVar("R", bound=Reconcile)
T = TypeVar("T")
U = TypeVar("U")

_RESYNC = 10 * 3600
_READY_POLL = 0.02  # readiness depends on the time and on users' checks, which cannot call back


class Manager:
    """Runs informers, controllers and other long-lived functions as one process.

    With `leader_election`, a Lease's "namespace/name" or a `LeaderElector`, controllers run on one
    replica at a time while the others keep their caches warm. With `shards` as well, they run on
    every replica: keys are hashed into that many shards, and each replica serves an even share.

    - `probes`: an address such as ":8081", on which to serve /healthz and /readyz.
    - `metrics`: an address on which to serve /metrics. It may be the same.
    - `name`: the component named in `recorder`'s Events. It also names the webhooks' Service and
      Secret.
    - `namespaces`: the default for `informers` and `permit`. Validators and mutators apply only
      there.
    - `consistent`: the default for `controller`.
    - `webhooks`: where the webhooks are served.

    The caches get `sync_timeout` seconds to fill. After a stop, the work gets `shutdown_timeout`
    seconds to finish. Both are real seconds, whatever `clock` is. A manager runs once, and leaves
    `client` open.
    """

    def __init__(
        self,
        client: Client,
        *,
        name: str | None = None,
        namespaces: Iterable[str] | None = None,
        leader_election: str | LeaderElector | None = None,
        shards: int | None = None,
        probes: str | None = None,
        metrics: str | None = None,
        sync_timeout: float | None = 120,
        shutdown_timeout: float | None = 30,
        consistent: bool = True,
        webhooks: WebhookSettings | None = None,
        clock: Clock | None = None,
    ) -> None:
        if not isinstance(leader_election, str | LeaderElector | None):
            raise TypeError(
                "leader_election must be a Lease's 'namespace/name' or a LeaderElector, "
                f"not {leader_election!r}"
            )
        if shards is not None:
            _check_shards(shards, leader_election)
        self._probes_at = None if probes is None else Address.parse("probes", probes)
        self._metrics_at = None if metrics is None else Address.parse("metrics", metrics)
        self._sync_timeout = check_timeout("sync_timeout", sync_timeout)
        shutdown_timeout = check_timeout("shutdown_timeout", shutdown_timeout)
        self._consistent = check_flag("consistent", consistent)
        self._clock = check_clock(clock)
        if name is None:
            lease = leader_election if isinstance(leader_election, str) else ""
            name = lease.rpartition("/")[2] or "pyclientgo"
        self._client = client
        namespaces = check_namespaces(namespaces)
        factory = SharedInformerFactory(client, namespaces=namespaces or None, clock=clock)
        self._caches = Caches(factory)
        self._recorder = EventRecorder(client, check_name(name), clock=clock)
        if isinstance(leader_election, str):
            leader_election = LeaderElector(
                client, leader_election, recorder=self._recorder, clock=clock
            )
        self._elector = leader_election
        # A test may give a FakeSource in place of a client, and nothing is written through that.
        fences = dispatcher_of(client).fences if isinstance(client, Client) else Fences()
        self._lifecycle = Lifecycle(
            self._caches, fences, leader_election, shards, self._sync_timeout, shutdown_timeout
        )
        lease_key = None if leader_election is None else leader_election._lock.key
        self._webhooks = Webhooks(client, name, lease_key, namespaces, webhooks, self._clock)
        self._rights = Rights(self._caches, self._webhooks.registry, lease_key, namespaces)
        self._refusals = Refusals(self._rights)
        if isinstance(client, Client):
            dispatcher_of(client).on_forbidden = self._refusals.explain
        self._probes = Probes(self._lifecycle, self._caches, leader_election, self._webhooks)
        self._parts = Parts(
            self._rights,
            self._refusals,
            self._webhooks,
            self._probes_at,
            self._metrics_at,
            shutdown_timeout,
        )
        self._http_servers = HttpServers()
        if self._probes_at is not None:
            self._http_servers.add(self._probes_at, self._probes.pages())
        if self._metrics_at is not None:
            pyclientgo.metrics.enable()
            self._http_servers.add(self._metrics_at, {"/metrics": metrics_page})

        self._lock = threading.Lock()  # guards the fields below
        self._claimed = False
        self._controllers: dict[str, Controller] = {}

    @property
    def client(self) -> Client:
        return self._client

    @property
    def informers(self) -> SharedInformerFactory:
        """The informer factory, which starts and stops with the manager.

        An informer that is asked for while the manager runs starts at once.
        """
        return self._caches.factory

    @property
    def recorder(self) -> EventRecorder:
        return self._recorder

    @property
    def clock(self) -> Clock:
        """The clock that times each `Requeue`. Use its `now()`, so that a test can set the time."""
        return self._clock

    @property
    def controllers(self) -> Mapping[str, Controller]:
        """The controllers that the `controller` decorator has registered, by name."""
        with self._lock:
            return MappingProxyType(dict(self._controllers))

    @property
    def is_leader(self) -> bool:
        """Whether this replica holds the Lease, or without an election, whether it is running.

        With shards, it is true on the one replica that runs the leader's functions.
        """
        if self._elector is not None:
            return self._elector.is_leader
        return self._lifecycle.started and not self._lifecycle.stopping

    def owns_key(self, key: str) -> bool:
        """Whether this replica serves the key's shard now. Without shards, that is `is_leader`.

        It reads the clock, so it turns false the moment the replica's term ends.
        """
        sharding = self._lifecycle.sharding
        return self.is_leader if sharding is None else sharding.owns_key(key)

    @property
    def ready(self) -> bool:
        """Whether the manager is running, with every cache synced and fresh. It need not be leader.

        /readyz gives the same answer, with one exception: if the manager serves webhooks, a stale
        cache does not fail /readyz.
        """
        return not self._probes.why_not_ready()

    @property
    def probes_address(self) -> str | None:
        """The "host:port" of the probes while they are served, with the real port in place of 0."""
        return self._http_servers.bound(self._probes_at)

    @property
    def metrics_address(self) -> str | None:
        """The "host:port" of /metrics while it is served, with the real port in place of 0."""
        return self._http_servers.bound(self._metrics_at)

    def controller(
        self,
        kind: Watchable[T],
        *,
        name: str | None = None,
        when: Predicate[T] | None = None,
        owns: Iterable[Watchable | Watch] = (),
        watches: Iterable[Watch] = (),
        workers: int = 1,
        max_retries: int | None = None,
        on_give_up: OnGiveUp | None = None,
        rate_limiter: RateLimiter[str] | None = None,
        resync: float | None = None,
        consistent: bool | None = None,
    ) -> Callable[[R], R]:
        """Decorate the reconcile function for `kind`, which stays callable as it was.

        `kind` and each item of `owns` is either a kind, which is watched in the manager's
        `namespaces`, or an informer. If an informer did not come from `informers`, you must start
        and stop it yourself.

        `when` filters only the changes of `kind`. To filter those of a child, put
        `Watch(child, when=...)` in `owns`.

        Every `resync` seconds, all objects of `kind` are reconciled again. The default is about ten
        hours for a kind, and the informer's own period for an informer.

        `name` defaults to the kind in lower case. Giving up on a key records a Warning Event about
        its object. For the other arguments, see `Controller`.
        """
        primary = Watch(kind, when=when)
        children = [c if isinstance(c, Watch) else Watch(c) for c in _as_list("owns", owns)]
        others = _as_list("watches", watches)
        if any(child.keys is not None for child in children):
            raise TypeError("a child wakes its owner, so a Watch with keys= belongs in watches=")
        for watch in others:
            if not isinstance(watch, Watch):
                raise TypeError(f"watches must hold Watch(kind, keys=...) items, not {watch!r}")
        if resync is not None:
            check_seconds("resync", resync)
        elif not isinstance(kind, SharedInformer):
            # So that controllers do not resync together.
            resync = _RESYNC * random.uniform(0.9, 1.1)

        def register(reconcile: R) -> R:
            controller = Controller(
                resource_of(kind).kind.lower() if name is None else name,
                reconcile,
                workers=workers,
                max_retries=max_retries,
                on_give_up=on_give_up,
                rate_limiter=rate_limiter,
                sync_timeout=self._sync_timeout,
                consistent=self._consistent if consistent is None else consistent,
                clock=self._clock,
            )
            self._check_declared_everywhere(controller)
            with self._lock:
                if self._controllers.setdefault(controller.name, controller) is not controller:
                    raise ValueError(
                        f"there is already a controller named {controller.name!r}, and their "
                        "metrics would be mixed up: pass name="
                    )
            owners = self._caches.informer(primary.source)
            controller.watch(owners, when=primary.when, resync=resync)
            self._rights.reconciles(owners)
            for child in children:
                owned = self._caches.informer(child.source)
                controller.owns(owned, owners, child.when)
                self._rights.owns(owned)
            for watch in others:
                controller.watch(self._caches.informer(watch.source), watch.keys, watch.when)
            if isinstance(self._client, Client):
                controller._outcomes.on_give_up.insert(0, partial(self._record_give_up, owners))
            self._lifecycle.controllers.add(f"controller {controller.name}", controller.run)
            return reconcile

        return register

    def define(self, crd: Mapping[str, Any]) -> None:
        """Declare a CustomResourceDefinition of this operator, as a dict. It is not installed.

        Webhooks learn the kind's plural, its schemas and its stored version from it.
        """
        self._webhooks.registry.define(crd)

    def permit(
        self,
        kind: Kind[Any],
        *verbs: str,
        subresource: str | None = None,
        names: Iterable[str] | None = None,
        namespaces: Iterable[str] | None = None,
    ) -> None:
        """Add RBAC verbs, such as "get", to the rights in the operator's generated manifests.

        The rights that informers, controllers, `owns=`, the election and webhooks need are added
        automatically. `names` limits the verbs to the objects with those names. `namespaces` is by
        default the manager's.
        """
        self._rights.permit(kind, verbs, subresource, names, namespaces)

    def validator(
        self, kind: Kind[T], **options: Unpack[HookOptions]
    ) -> Callable[[Handler[T, U]], Handler[T, U]]:
        """Decorate a function, plain or async, that takes an `AdmissionRequest` for each write.

        It refuses the write by raising `Denied`, and allows it by returning. The options are:

        - `operations`: some of "CREATE", "UPDATE" and "DELETE". By default the first two.
        - `label_selector`, `namespace_selector`: call it only for objects whose labels, or whose
          namespace's labels, match.
        - `failure_policy`: "Fail" refuses a write if the webhook does not answer, and "Ignore"
          allows it.
        - `timeout`: whole seconds, up to 30. By default 10.
        - `name`: the name of the webhook, and of its URL path. By default the function's name.
        """
        return self._webhooks.registry.admission("validate", kind, options)

    def mutator(
        self, kind: Kind[T], **options: Unpack[HookOptions]
    ) -> Callable[[Handler[T, U]], Handler[T, U]]:
        """Like `validator`, but it runs earlier, and its edits to `request.object` are stored."""
        return self._webhooks.registry.admission("mutate", kind, options)

    def converter(self, old: Kind[T], new: Kind[U]) -> Callable[[Convert[T, U]], Convert[T, U]]:
        """Decorate a function, plain or async, that turns an `Object` of `old` into a `new` body.

        `metadata` is carried over, and so is `status` unless the body has one. The kind must be
        given to `define`, and each version needs a converter to and from the stored one.
        """
        return self._webhooks.registry.conversion(old, new)

    def add(self, run: Callable[[threading.Event], object], *, leader_only: bool = True) -> None:
        """Call `run(stop)` on a thread of its own once the caches are synced, or now if they are.

        `run` should return soon after `stop` is set, and may return earlier. If it raises, the
        manager stops and raises that error. With `leader_only` false it runs on standby replicas
        too. With shards, a `Controller`'s own `run` is sharded, and any other function runs on the
        one leader.
        """
        check_function("run", run, instead="use a plain def, or start a task beside `serve()`")
        lifecycle, owner = self._lifecycle, getattr(run, "__self__", None)
        if isinstance(owner, Controller) and run == owner.run:
            if leader_only:
                self._check_declared_everywhere(owner)
            name, group = f"controller {owner.name}", lifecycle.controllers
        else:
            name, group = str(getattr(run, "__name__", type(run).__name__)), lifecycle.leading
        (group if leader_only else lifecycle.everywhere).add(name, run)

    def add_check(self, name: str, check: Callable[[], bool], *, liveness: bool = False) -> None:
        """Fail /readyz, and with `liveness` /healthz too, while `check` returns false or raises.

        It is called for each probe, on the server's threads, so it should be quick.
        """
        self._probes.add(name, check, liveness)

    def run(self) -> None:
        """Work until `stop` is called. On the main thread, SIGTERM and SIGINT stop it too.

        It then waits for the running reconciles, releases the Lease, and returns. If a second
        signal comes during that wait, it raises `Stopped`. If the wait takes longer than
        `shutdown_timeout`, it raises `WaitTimeout`. If the Lease is lost, it raises
        `LeadershipLost` without waiting. Let these errors end the process.
        """
        if is_on_event_loop():
            raise RuntimeError("run() would block this event loop: use `await manager.serve()`")
        self._claim()
        with handling_signals(self._lifecycle.interrupt):
            self._supervise(Bridge())

    async def serve(self) -> None:
        """`run` for asyncio: coroutines run on this loop, and no signal handler is installed.

        `stop` lets the running reconciles finish. Cancelling this call also cancels the reconciles
        that are coroutines. `CancelledError` is raised once they have ended and the Lease is
        released.
        """
        bridge = Bridge(asyncio.get_running_loop())
        self._claim()

        def cancel() -> None:
            self._lifecycle.interrupt()
            bridge.cancel()

        await await_thread("pyclientgo-manager", lambda: self._supervise(bridge), cancel)

    def stop(self) -> None:
        """Make `run` or `serve` drain and return. Does not block; safe in a signal handler."""
        self._lifecycle.stop()

    def wait_until_ready(self, timeout: float | None = None) -> None:
        """Block until `ready`. Raises `WaitTimeout` with the reasons, or `Stopped`."""
        timeout = check_timeout("timeout", timeout)
        began = time.monotonic()
        while problems := self._probes.why_not_ready():
            if self._lifecycle.stopping:
                raise Stopped("the manager has stopped, or is stopping")
            if timeout is not None and time.monotonic() - began >= timeout:
                raise WaitTimeout(f"not ready after {timeout} s: {'; '.join(problems)}")
            time.sleep(_READY_POLL)

    def _check_declared_everywhere(self, controller: Controller) -> None:
        if (sharding := self._lifecycle.sharding) is not None:
            check_declared_everywhere(controller.name, sharding.ownership)

    def _claim(self) -> None:
        with self._lock:
            if self._claimed:
                raise RuntimeError("this Manager has already run; make a new one")
            self._claimed = True
        self._rights.seal()
        self._lifecycle.fence.run_begins()

    def _record_give_up(self, informer: SharedInformer[Any], key: str, error: Exception) -> None:
        if (obj := core_of(informer).cache.store.get(key)) is not None:
            # More people can read Events than the log, and an unexpected error may quote a secret.
            why = str(error) if isinstance(error, Error) else f"{type(error).__name__}; see the log"
            self._recorder.warning(obj, "ReconcileFailed", f"Gave up until the next change: {why}")

    def _supervise(self, bridge: Bridge) -> None:
        try:
            with self._http_servers, self._webhooks.serving(self._lifecycle, bridge) as bridge:
                self._lifecycle.run(bridge)
        finally:
            self._lifecycle.stop()
            self._recorder.close(0.5 if self._lifecycle.hurried else 2)


class Parts(NamedTuple):
    """What has been declared on a manager: for its manifests, and for running it in a test."""

    rights: Rights
    refusals: Refusals
    webhooks: Webhooks
    probes_at: Address | None
    metrics_at: Address | None
    shutdown_timeout: float | None


def parts_of(manager: Manager) -> Parts:
    return manager._parts


def _as_list(name: str, items: Iterable[Any]) -> list[Any]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise TypeError(f"{name} must be a list, as in {name}=[...], not {items!r}")
    return list(items)


def _check_shards(shards: int, leader_election: object) -> None:
    if check_count("shards", shards, minimum=1) > MAX_SHARDS:
        raise ValueError(f"shards must be at most {MAX_SHARDS}, but is {shards}")
    if leader_election is None:
        raise ValueError(
            "shards needs a Lease for the replicas to share: add leader_election='namespace/name'"
        )
