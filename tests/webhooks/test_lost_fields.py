"""Keeping and restoring the fields that a conversion loses, and completing partial objects."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyclientgo.webhooks._annotations import put, take
from pyclientgo.webhooks._lost_fields import differing, is_lost, restored
from pyclientgo.webhooks._partial_objects import common_fields, completed
from tests.webhooks.rig import many, record

KEYS = st.sampled_from(["a", "b", "name"])
VALUES = st.recursive(
    st.sampled_from([0, 1, True, "a"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@given(st.dictionaries(KEYS, VALUES), st.dictionaries(KEYS, VALUES))
def test_with_no_edit_nothing_is_lost_whatever_the_converters_do(original, returned):
    body, dropped = {"metadata": {}}, []
    put(body, "v1", *differing(original, returned))
    kept = take(body, "v1") or ({}, {})
    assert not is_lost(original, restored(*kept, returned, dropped))
    assert dropped == [] and body == {"metadata": {}}


A, B = {"name": "a", "port": 1}, {"name": "b", "port": 2}
HIDDEN = {"tls": "t"}


@pytest.mark.parametrize(
    "original, returned, current, expected, dropped",
    [
        ([A | HIDDEN, B], [A, B], [B, A | {"port": 9}], [B, A | HIDDEN | {"port": 9}], []),
        ([A | HIDDEN], [A], [B], [B], ["l"]),  # a new name means a new item
        ([A | HIDDEN, B], [A], [A | {"port": 9}], [A | HIDDEN | {"port": 9}, B], []),
        ([A, B], [B], [B | {"port": 9}], [B | {"port": 9}], ["l"]),
    ],
)
def test_edited_lists(original, returned, current, expected, dropped):
    found = []
    assert restored({"l": original}, {"l": returned}, {"l": current}, found) == {"l": expected}
    assert found == dropped


def test_placeholders_follow_the_schema():
    schemas = {
        "count": {"type": "integer", "minimum": 3, "exclusiveMinimum": True},
        "mode": {"type": "string", "enum": ["fast", "slow"]},
        "size": {"type": "string", "pattern": "^[0-9]+Gi$"},
        "items": many(record(["on"], on="boolean")) | {"minItems": 1},
        "given": "string",
    }
    schema = record(schemas, **schemas, optional="string")
    first, second = (completed({"given": "x"}, schema, variant) for variant in (0, 1))
    assert first == {
        "count": 4,
        "mode": "fast",
        "size": "1Gi",
        "items": [{"on": False}],
        "given": "x",
    }
    assert common_fields(first, second) == {"items": [{}], "given": "x"}
