"""Chunked encoding is decoded correctly, however the network splits the bytes."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyclientgo.client._chunks import Dechunker
from pyclientgo.client._head import Malformed

CONTENT = st.lists(st.sampled_from([b"0", b"\r\n", b"\n", b"a", b"\r\n0\r\n\r\n"]), min_size=1)
CHUNKS = st.lists(st.tuples(CONTENT.map(b"".join), st.sampled_from([b"%x", b"00%X ", b"%x;a=b"])))


@given(CHUNKS, st.sampled_from([b"", b"Expires: never\r\n"]), st.data())
def test_the_content_comes_out_whole_and_the_end_is_found_at_the_last_byte(chunks, trailer, data):
    wire = b"".join(size % len(body) + b"\r\n" + body + b"\r\n" for body, size in chunks)
    wire += b"0\r\n" + trailer + b"\r\n"
    cuts = data.draw(st.sets(st.integers(0, len(wire))) | st.just(set(range(len(wire)))))
    dechunker, content = Dechunker(), b""
    for start, end in pairwise(sorted({0, len(wire), *cuts})):
        assert not dechunker.ended
        content += dechunker.feed(wire[start:end])
    assert (content, dechunker.ended) == (b"".join(body for body, _ in chunks), True)


@pytest.mark.parametrize("wire", [b"", b"5\r\nab", b"2\r\nab", b"2\r\nab\r\n", b"2\r\nab\r\n0\r\n"])
def test_a_close_before_the_end_is_an_error(wire):
    dechunker = Dechunker()
    with pytest.raises(ConnectionError, match="cut short"):
        dechunker.feed(wire)
        dechunker.feed(b"")


@pytest.mark.parametrize(
    "wire",
    [
        b"<html>",
        b"\r\n",
        b"-1\r\n",
        b"1\r\nab\r\n",
        b"f" * 17,
        b"1;" * 9000,
        b"0\r\n" + b"x" * 9000,
    ],
    ids=lambda wire: repr(wire[:20]),
)
def test_malformed_framing_fails_at_once(wire):
    with pytest.raises(Malformed, match="malformed"):
        Dechunker().feed(wire)
