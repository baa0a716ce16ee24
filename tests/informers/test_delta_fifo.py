"""The DeltaFIFO's rules, and that no sequence of calls leaves a deleted item in the store."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from pyclientgo.errors import ShutDown, WaitTimeout
from pyclientgo.informers import DeltaFIFO, DeltaType


class Item(NamedTuple):
    key: str
    version: int = 1


def describe(deltas, _=None):
    return [
        f"{d.type.value} {d.key}{d.item.version}{'?' if d.final_state_unknown else ''}"
        for d in deltas
    ]


def knowing(*keys):
    return DeltaFIFO({key: Item(key) for key in keys})


def test_keys_pop_in_order_of_first_arrival_with_all_their_deltas():
    fifo = DeltaFIFO()
    fifo.add(Item("a"))
    fifo.add(Item("b"))
    fifo.update(Item("a", 2))
    assert len(fifo) == 2
    assert [fifo.pop(describe), fifo.pop(describe)] == [["Added a1", "Updated a2"], ["Added b1"]]


def test_drain_keeps_the_order_across_keys_and_gives_the_bookmark():
    fifo = DeltaFIFO()
    fifo.add(Item("a"))
    fifo.add(Item("b"))
    fifo.delete(Item("a", 2))
    fifo.bookmark("9")
    drained = fifo.drain(lambda deltas, version: (describe(deltas), version))
    assert drained == (["Added a1", "Added b1", "Deleted a2"], "9")
    assert fifo.drain(describe) == []


def test_a_delete_of_an_unknown_key_is_dropped():
    fifo = knowing("a")
    fifo.delete(Item("b"))
    fifo.delete(Item("a"))
    assert fifo.drain(describe) == ["Deleted a1"]


def test_of_two_deletes_the_one_with_the_final_state_stays():
    fifo = knowing("a", "b")
    fifo.delete(Item("a", 2))
    fifo.replace([])
    fifo.delete(Item("b", 2))
    assert fifo.drain(describe) == ["Deleted a2", "Deleted b2"]


def test_a_replace_infers_deletes_from_the_newest_state_stored_or_queued():
    fifo = knowing("a", "b", "c")
    fifo.update(Item("b", 2))
    fifo.add(Item("d"))
    fifo.delete(Item("c"))
    fifo.replace([Item("c", 3)])
    assert fifo.drain(describe)[3:] == ["Replaced c3", "Deleted a1?", "Deleted b2?", "Deleted d1?"]


def test_a_resync_never_follows_a_newer_state():
    fifo = knowing("a", "b")
    fifo.update(Item("a", 2))
    fifo.resync()
    assert fifo.drain(describe) == ["Updated a2", "Sync b1"]


def test_it_has_synced_once_the_first_replace_has_been_processed():
    fifo = knowing("gone")
    fifo.replace([Item("a")])
    fifo.add(Item("later"))
    seen = [fifo.pop(lambda _, initial: (initial, fifo.has_synced)) for _ in range(3)]
    assert seen == [(True, False), (True, False), (False, True)]
    fifo.replace([Item("b")])
    assert fifo.has_synced


@pytest.mark.parametrize("first", [lambda f: f.replace([]), lambda f: f.add(Item("a"))])
def test_with_no_initial_list_it_has_synced_at_once(first):
    fifo = DeltaFIFO()
    assert not fifo.has_synced
    first(fifo)
    assert fifo.has_synced


def test_a_failed_pop_is_not_queued_again():
    fifo = DeltaFIFO()
    fifo.add(Item("a"))
    with pytest.raises(ZeroDivisionError):
        fifo.pop(lambda *_: 1 / 0)
    with pytest.raises(WaitTimeout):
        fifo.pop(describe, timeout=0)


def test_closing_hands_out_the_rest_and_wakes_the_waiters():
    fifo = DeltaFIFO()
    with ThreadPoolExecutor(1) as pool:
        pops = [pool.submit(fifo.pop, describe, 30) for _ in range(2)]
        fifo.add(Item("a"))
        fifo.close()
    assert pops[0].result() == ["Added a1"]
    assert isinstance(pops[1].exception(), ShutDown)


def test_the_transform_runs_once_on_what_comes_in():
    fifo = DeltaFIFO({"k": Item("k")}, transform=lambda item: Item(item.key, item.version * 10))
    fifo.resync()
    fifo.add(Item("a"))
    fifo.replace([Item("b")])
    expected = ["Sync k1", "Added a10", "Replaced b10", "Deleted k1?", "Deleted a10?"]
    assert fifo.drain(describe) == expected


ITEMS = st.builds(Item, st.sampled_from("abc"), st.integers(1, 9))


class FifoMachine(RuleBasedStateMachine):
    """What is stored plus what is queued always equals what the producer has written."""

    def __init__(self):
        super().__init__()
        self.stored, self.truth = {}, {}
        self.fifo = DeltaFIFO(self.stored)

    def process(self, deltas, _):
        for delta in deltas:
            if delta.type is DeltaType.DELETED:
                self.stored.pop(delta.key, None)
            else:
                self.stored[delta.key] = delta.item

    @rule(item=ITEMS)
    def put(self, item):
        (self.fifo.update if item.key in self.truth else self.fifo.add)(item)
        self.truth[item.key] = item

    @rule(item=ITEMS)
    def delete(self, item):
        self.fifo.delete(item)
        self.truth.pop(item.key, None)

    @rule(items=st.lists(ITEMS))
    def replace(self, items):
        self.fifo.replace(items)
        self.truth = {item.key: item for item in items}

    @rule()
    def resync(self):
        self.fifo.resync()

    @precondition(lambda self: len(self.fifo))
    @rule()
    def pop(self):
        self.fifo.pop(self.process)

    @rule()
    def drain(self):
        self.fifo.drain(self.process)

    @invariant()
    def nothing_is_lost_or_left(self):
        assert all(self.fifo.get(key) == item for key, item in self.truth.items())
        assert len(self.fifo) or self.stored == self.truth


TestAnySequenceOfCalls = FifoMachine.TestCase
