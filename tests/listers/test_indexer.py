"""The store and its indexes, against a plain dict."""

from typing import NamedTuple

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from pyclientgo.errors import UnknownIndex
from pyclientgo.listers import Indexer


class Item(NamedTuple):
    key: str
    tags: tuple[str, ...] = ()


def tags(item):
    return item.tags


def tags_unless_poisoned(item):
    for tag in item.tags:
        if tag == "z":
            raise RuntimeError("half way through")
        yield tag


FUNCTIONS = {"tags": tags, "picky": tags_unless_poisoned}
ITEMS = st.builds(Item, st.sampled_from("abcd"), st.lists(st.sampled_from("xyz")).map(tuple))


class IndexerMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.store, self.model, self.indexes = Indexer(), {}, set()

    @rule(item=ITEMS, verb=st.sampled_from(["add", "update"]))
    def put(self, item, verb):
        getattr(self.store, verb)(item)
        self.model[item.key] = item

    @rule(item=ITEMS)
    def delete(self, item):
        self.store.delete(item)
        self.model.pop(item.key, None)

    @rule(items=st.lists(ITEMS))
    def replace(self, items):
        self.store.replace(iter(items), "7")
        self.model = {item.key: item for item in items}
        assert self.store.resource_version == "7"

    @rule(name=st.sampled_from(sorted(FUNCTIONS)))
    def add_index(self, name):
        self.store.add_index(name, FUNCTIONS[name])
        self.indexes.add(name)

    @invariant()
    def contents_agree(self):
        assert sorted(self.store) == sorted(self.store.list()) == sorted(self.model.values())
        assert (sorted(self.store.keys()), len(self.store)) == (sorted(self.model), len(self.model))
        for key in "abcd":
            assert self.store.get(key) == self.model.get(key)
            assert (key in self.store) == (key in self.model)

    @invariant()
    def indexes_agree(self):
        for name in self.indexes:
            indexed = [i for i in self.model.values() if name == "tags" or "z" not in i.tags]
            values = {tag for item in indexed for tag in item.tags}
            assert sorted(self.store.index_values(name)) == sorted(values)
            for value in "xyz":
                expected = sorted(item for item in indexed if value in item.tags)
                assert sorted(self.store.by_index(name, value)) == expected
                assert self.store.index_keys(name, value) == [item.key for item in expected]
            related = sorted(item for item in indexed if {"x", "y"} & set(item.tags))
            assert sorted(self.store.related(name, Item("unstored", ("x", "y")))) == related


TestAnySequenceOfWrites = IndexerMachine.TestCase


def test_any_type_can_be_stored_under_a_key_function():
    store = Indexer(key=str.lower)
    store.add("Apple")
    store.add("APPLE")
    assert store.list() == ["APPLE"]


def test_an_index_function_that_changes_its_answer_leaves_no_stale_entry():
    answers = iter("xy")
    store = Indexer()
    store.add_index("fickle", lambda _: [next(answers)])
    store.add(Item("a"))
    store.delete(Item("a"))
    assert store.index_values("fickle") == []


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [("x", "not one string"), (None, "returns a list"), ([1], "strings, not int")],
)
def test_a_wrong_answer_is_reported_and_the_item_is_kept(answer, complaint, caplog):
    store = Indexer()
    store.add_index("wrong", lambda _: answer)
    store.add(Item("a"))
    assert (store.keys(), store.index_values("wrong")) == (["a"], [])
    assert "index 'wrong'" in caplog.text and complaint in caplog.text


def test_an_unknown_index_names_the_known_ones():
    store = Indexer()
    store.add_index("tags", tags)
    with pytest.raises(UnknownIndex, match="no index named 'tag'; indexes: 'tags'"):
        store.by_index("tag", "x")


def test_a_name_cannot_be_given_to_another_function():
    store = Indexer()
    store.add_index("tags", tags)
    with pytest.raises(ValueError, match="already an index named 'tags'"):
        store.add_index("tags", tags_unless_poisoned)


def test_a_replace_whose_items_fail_changes_nothing():
    store = Indexer()
    store.add(Item("a"))
    with pytest.raises(AttributeError):
        store.replace([Item("b"), object()])
    assert store.keys() == ["a"]
