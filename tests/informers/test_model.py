"""Any mix of writes, relists, late handlers and late indexes, against a simple model."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from pyclientgo.testing import eventually
from tests.informers.feeding import Feeder, value
from tests.support.divergence import Ledger

KEYS = st.sampled_from(["a/x", "a/y", "b/x", "c/x"])
WRITES = st.tuples(KEYS, st.sampled_from(["1", "2", "3", "delete", "recreate"]))


class InformerMachine(RuleBasedStateMachine):
    """Only `compare` waits for the informer, so the other steps race with its threads."""

    def __init__(self, options, selects):
        super().__init__()
        self.feeder, self.selects = Feeder(), selects
        self.informer = self.feeder.informer(**options)
        self.ledgers, self.indexes = [Ledger(self.informer)], []

    @rule()
    def start(self):
        self.informer.start()

    @rule(write=WRITES)
    def write(self, write):
        key, what = write
        if not what.isdigit() and key in self.feeder.objects:
            self.feeder.delete(key)
        if what != "delete":
            self.feeder.put(key, what if what.isdigit() else "1")

    @rule(writes=st.lists(WRITES, max_size=5))
    def write_unseen(self, writes):
        with self.feeder.source.outage():
            for write in writes:
                self.write(write)

    @rule()
    def relist(self):
        self.informer.relist()

    @rule()
    def add_handler(self):
        self.ledgers.append(Ledger(self.informer))

    @rule()
    def add_index(self):
        self.indexes.append(f"index {len(self.indexes)}")
        self.informer.add_index(self.indexes[-1], lambda obj: [value(obj), "all"])

    @rule()
    def compare(self):
        self.informer.start()
        self.informer.wait_for_sync(30)
        eventually(self.agrees)
        assert not [violation for ledger in self.ledgers for violation in ledger.violations]

    def agrees(self):
        model = [obj for obj in self.feeder.objects.values() if self.selects(obj)]
        lister = self.informer.lister
        assert states(lister) == states(model)
        for ledger in self.ledgers:
            assert ledger.state == states(model)
        for namespace in "abc":
            expected = states(obj for obj in model if obj.namespace == namespace)
            assert states(lister.list(namespace=namespace)) == expected
        for name in self.indexes:
            buckets = {v: states(lister.by_index(name, v)) for v in lister.index_values(name)}
            values = {v for obj in model for v in (value(obj), "all")}
            assert buckets == {
                v: states(o for o in model if v in (value(o), "all")) for v in values
            }
        return True

    def teardown(self):
        with self.feeder:
            self.compare()


def states(objects):
    return {obj.key: f"{obj.uid}@{obj.resource_version}" for obj in objects}


@pytest.mark.parametrize(
    ("options", "selects"),
    [
        ({}, lambda obj: True),
        ({"namespaces": ["a", "b"]}, lambda obj: obj.namespace != "c"),
        ({"label_selector": "value!=2"}, lambda obj: value(obj) != "2"),
    ],
    ids=["everything", "two namespaces", "a selector"],
)
def test_the_store_each_index_and_each_handler_agree_with_the_model(options, selects):
    run_state_machine_as_test(
        lambda: InformerMachine(options, selects),
        settings=settings(max_examples=60, stateful_step_count=30),
    )
