"""Splitting watch streams and list responses into objects, wherever the bytes are cut."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyclientgo.client import _framing
from pyclientgo.client._framing import EventFramer, ListFramer
from pyclientgo.errors import DecodeError, Expired
from pyclientgo.objects import _json

AWKWARD = ['"', "\\", "\n", "\r", "\u0085", "\u2028", "😀", "é", ',{"metadata":', '"items":[', "]}"]
texts = st.lists(st.sampled_from(AWKWARD), max_size=4).map("".join)
names = st.sampled_from(["metadata", "items", "a"])
values = st.recursive(
    st.one_of(st.none(), st.integers(-9, 9), texts),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=8,
)
objects = st.lists(st.dictionaries(names, values, max_size=3), max_size=8)


def encode(value, **options):
    return json.dumps(value, ensure_ascii=False, **options or {"separators": (",", ":")}).encode()


def pieces(data, draw):
    cuts = draw(st.sets(st.integers(0, len(data)), max_size=20))
    return [data[start:end] for start, end in pairwise(sorted({0, *cuts, len(data)}))]


def read_list(chunks, batch_bytes):
    framer = ListFramer(batch_bytes)
    items = [item for chunk in chunks for item in framer.feed(chunk)]
    rest, metadata = framer.finish()
    return [json.loads(bytes(item)) for item in items + rest], metadata


@given(objects, st.data())
def test_events_are_the_same_wherever_the_stream_is_cut(bodies, data):
    stream = b"".join(encode({"type": "ADDED", "object": body}) + b"\n" for body in bodies)
    end = data.draw(st.integers(0, len(stream)))
    framer = EventFramer()
    events = [e for piece in pieces(stream[:end], data.draw) for e in framer.feed(piece)]
    whole = bodies[: stream[:end].count(b"\n")]
    assert [(kind, json.loads(bytes(raw))) for kind, raw in events] == [("ADDED", b) for b in whole]


@given(objects, st.permutations(range(3)), st.sampled_from([{}, {"indent": 1}]), st.data())
def test_a_list_is_the_same_wherever_it_is_cut(bodies, order, style, data):
    metadata = {"resourceVersion": "7", "continue": '"items":['}
    members = [("kind", "List"), ("metadata", metadata), ("items", bodies)]
    body = encode(dict(members[i] for i in order), **style)
    items, found = read_list(pieces(body, data.draw), data.draw(st.integers(1, 64)))
    assert (items, found.resource_version, found.next_page) == (bodies, "7", '"items":[')


@given(objects, st.data())
def test_a_list_that_ends_early_is_never_taken_for_whole(bodies, data):
    body = encode({"metadata": {}, "items": bodies})
    with pytest.raises(DecodeError):
        read_list(pieces(body[: data.draw(st.integers(0, len(body) - 1))], data.draw), 8)


@given(st.lists(st.binary() | st.sampled_from([b'{"items":[', b'{"type":', b"\n", b"{}", b","])))
def test_garbage_raises_nothing_but_decode_errors(chunks):
    framer = EventFramer()
    for read in (lambda: [list(framer.feed(c)) for c in chunks], lambda: read_list(chunks, 1)):
        try:
            result = read()
        except DecodeError:
            continue
        assert not any(result[0] if isinstance(result, tuple) else result)


def test_items_are_handed_out_while_the_list_arrives():
    framer, item = ListFramer(100), encode({"metadata": {"name": "x" * 50}})
    framer.feed(b'{"items":[' + item)
    assert sum(len(framer.feed(b"," + item)) for _ in range(100)) > 95


def test_an_error_event_is_raised_after_the_events_before_it():
    status = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}
    lines = [{"type": "DELETED", "object": {}}, {"type": "ERROR", "object": status}]
    events = EventFramer().feed(b"\n\n".join(map(encode, lines)) + b"\n")
    assert next(events)[0] == "DELETED"
    with pytest.raises(Expired, match="too old"):
        next(events)


@pytest.mark.parametrize(
    ("framer", "start"),
    [(EventFramer, b'{"type":"ADDED","object":"'), (lambda: ListFramer(16), b'{"items":["')],
)
def test_an_endless_object_fails_at_the_limit(monkeypatch, framer, start):
    monkeypatch.setattr(_framing, "MAX_OBJECT_BYTES", 1000)
    framer = framer()
    with pytest.raises(DecodeError, match="larger than the limit"):
        for piece in [start, *[b"x" * 100] * 11]:
            list(framer.feed(piece))


def test_many_brackets_side_by_side_or_in_text_are_not_depth():
    body = json.dumps({"wide": [[]] * 20_000, "text": '"' + "[" * 20_000}).encode()
    ((_, event),) = EventFramer().feed(b'{"type":"ADDED","object":%b}\n' % body)
    assert bytes(event) == body


@pytest.fixture
def no_slow_scan(monkeypatch):
    for name in ("leading_items", "check_depth"):
        monkeypatch.setattr(_json, name, lambda _: pytest.fail("the slow scan was needed"))


@pytest.mark.parametrize("references", [0, 200, 4000])
@pytest.mark.parametrize("style", [{}, {"indent": 1}])
def test_items_that_contain_similar_objects_need_no_slow_scan(no_slow_scan, references, style):
    reference = {"apiVersion": "v1", "note": ',{"apiVersion":[1]}', "more": [{}]}
    bodies = [{"apiVersion": "v1", "parts": [reference] * references}] * 3
    body = encode({"items": bodies}, **style)
    framer = ListFramer(1)
    early = framer.feed(body[: len(body) // 2]) + framer.feed(body[len(body) // 2 : -20])
    late = framer.feed(body[-20:]) + framer.finish()[0]
    assert early and [json.loads(bytes(item)) for item in early + late] == bodies


def test_a_malformed_or_deep_item_does_not_hide_its_neighbours():
    items = [b'{"a":1}', b'{"a":oops}', b"[" * 9000 + b"]" * 9000, b'{"a":2}']
    framer = ListFramer(1)
    assert [bytes(item) for item in framer.feed(b'{"items":[%b,{' % b",".join(items))] == items


@pytest.mark.parametrize("level", [b'["]",', b'["\\"]",', b'["\\\\",{},', b'["",[],'])
def test_depth_is_not_hidden_by_brackets_in_text(level):
    def read(depth):
        event = b'{"type":"ADDED","object":%b0%b}\n' % (level * depth, b"]" * depth)
        return list(EventFramer().feed(event))

    assert read(_json.MAX_DEPTH - 2)
    with pytest.raises(DecodeError, match="nested deeper"):
        read(_json.MAX_DEPTH)
