"""Electors on background threads, and a client that records requests and can make them fail."""

import threading
from concurrent.futures import Future
from functools import partial

from pyclientgo import Resource
from pyclientgo.controller import LeaderElector

LEASES = Resource("coordination.k8s.io/v1", "Lease")
WAIT = 30


class Tap:
    """Wraps a real client and its clones, and records the verb of each request in `verbs`.

    A test can set the hooks `before(verb)` and `after(verb)`, which run around each request.
    """

    def __init__(self, client, root=None):
        self._client = client
        self._root = root or self
        self.verbs = []
        self.before = self.after = lambda verb: None

    def clone(self, **options):
        return Tap(self._client.clone(**options), self._root)

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self._client.close()

    def __getattr__(self, name):
        if name in ("get", "create", "update", "patch"):
            return partial(self._call, name)
        return getattr(self._client, name)

    def _call(self, verb, *args, **options):
        self._root.verbs.append(verb)
        self._root.before(verb)
        result = getattr(self._client, verb)(*args, **options)
        self._root.after(verb)
        return result


def failing(error, *verbs):
    """A hook for `Tap` that raises `error` on these verbs, or on all."""

    def hook(verb):
        if verb in verbs or not verbs:
            raise error

    return hook


class Candidate:
    """An elector whose work lasts until it is told to end and `may_return` is set."""

    def __init__(self, client, lease, lead=None, **options):
        self.elector = LeaderElector(client, lease, **options)
        self.stop, self.leading, self.told_to_end = (threading.Event() for _ in range(3))
        self.may_return = threading.Event()
        self.may_return.set()
        self.outcome = Future()
        self._thread = threading.Thread(target=self._run, args=[lead or self._lead])
        self._thread.start()

    def _run(self, lead):
        try:
            self.outcome.set_result(self.elector.run(lead, self.stop))
        except BaseException as error:
            self.outcome.set_exception(error)

    def _lead(self, ended):
        self.leading.set()
        ended.wait()
        self.told_to_end.set()
        self.may_return.wait()

    def finish(self):
        """Stop it, and return what `run` raised, if anything."""
        self.stop.set()
        self.may_return.set()
        self._thread.join(WAIT)
        return self.outcome.exception(0)
