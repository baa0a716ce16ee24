"""Which calls a reflector makes to a store. tests/faults tests its state machine."""

from concurrent.futures import ThreadPoolExecutor
from typing import get_args

from kubernetes.client import V1ConfigMap

from pyclientgo.informers import Reflector, _reflector, _states
from pyclientgo.informers._endings import Outcome
from pyclientgo.testing import eventually


class OwnStore:
    """Records its calls. It has only the methods that a user's store must have."""

    def __init__(self):
        self.calls = []
        self.broken = set()

    def add(self, obj):
        if obj.key in self.broken:
            raise RuntimeError("the store is broken")
        self.calls.append(f"add {obj.key}")

    def update(self, obj):
        self.calls.append(f"update {obj.key}")

    def delete(self, obj):
        self.calls.append(f"delete {obj.key}")

    def replace(self, objects, version):
        self.calls.append(f"replace {' '.join(obj.key for obj in objects)} @{version}")

    def get(self, key):
        return None

    def bookmark(self, version):
        self.calls.append(f"bookmark @{version}")


def mirror(feeder, store):
    reflector = Reflector(feeder.source, V1ConfigMap, store, max_backoff=0.01)
    feeder.enter_context(ThreadPoolExecutor(1)).submit(reflector.run)
    feeder.callback(reflector.stop)
    eventually(lambda: store.calls)


def test_a_users_store_gets_one_bookmark_after_each_batch(feeder):
    store = OwnStore()
    feeder.put("n/a")
    mirror(feeder, store)
    with feeder.source._changed:  # so that they arrive together
        feeder.put("n/b")
        feeder.put("n/a", "2")
        feeder.delete("n/b")
    expected = ["replace n/a @2", "add n/b", "update n/a", "delete n/b", "bookmark @5"]
    eventually(lambda: store.calls == expected)


def test_a_batch_that_fails_is_committed_as_far_as_it_got_and_a_snapshot_follows(feeder, caplog):
    store = OwnStore()
    store.broken.add("n/c")
    feeder.put("n/a")
    mirror(feeder, store)
    with feeder.source._changed:
        for key in ("n/b", "n/c", "n/d"):
            feeder.put(key)
    eventually(lambda: store.calls[1:] == ["add n/b", "bookmark @3", "replace n/a n/b n/c n/d @5"])
    assert "the store is broken" in caplog.text


def test_the_table_names_every_state_and_every_ending():
    names = [state.__name__ for state in get_args(_states.State)] + list(Outcome.__members__)
    assert [name for name in names if name not in _reflector.__doc__] == []
