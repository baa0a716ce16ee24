"""Reading the head of a response, and finding the end of the body from it."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyclientgo.client._framing import ListFramer
from pyclientgo.client._head import MAX_HEAD_BYTES, Malformed, read_head, request_head
from pyclientgo.client._response import BodyReader

OK = b"HTTP/1.1 200 OK\r\n"


def read(*pieces):
    receive = iter([*pieces, b""]).__next__
    head, start = read_head(receive)
    body = BodyReader(head, start, receive)
    return head, b"".join(iter(body.read, b"")), body.is_last


@given(st.sampled_from([b"\r\n", b"\n"]), st.data())
def test_it_does_not_matter_how_the_bytes_are_split(end, data):
    lines = [b"HTTP/1.1 100 Continue", b"", b"HTTP/1.1 201", b"A:  1 ", b"a:2", b"\t3"]
    wire = end.join([*lines, b"Content-Length: 4", b"", b"\r\n\r\n"])
    cuts = sorted({0, len(wire), *data.draw(st.sets(st.integers(0, len(wire))))})
    head, body, is_last = read(*(wire[a:b] for a, b in pairwise(cuts)))
    assert (head.status, head.headers["a"], body, is_last) == (
        201,
        ["1", "2 3"],
        b"\r\n\r\n",
        False,
    )


@pytest.mark.parametrize(
    ("wire", "body", "is_last"),
    [
        (OK + b"\r\nabc", b"abc", True),
        (OK + b"Content-Length: 2\r\n\r\nabc", b"ab", True),
        (OK + b"Content-Length: 0\r\n\r\nabc", b"", True),
        (OK + b"Content-Length: 2\r\nConnection: Close\r\n\r\nab", b"ab", True),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nab", b"ab", True),
        (b"HTTP/1.1 204 No Content\r\n\r\n", b"", False),
        (
            OK + b"Transfer-Encoding: chunked\r\n\r\n186a0\r\n" + b"x" * 10**5 + b"\r\n0\r\n\r\n",
            b"x" * 10**5,
            False,
        ),
    ],
    ids=range(7),
)
def test_where_a_body_ends_and_whether_its_connection_does(wire, body, is_last):
    assert read(wire)[1:] == (body, is_last)


@pytest.mark.parametrize(
    "wire",
    [
        b"SSH-2.0",
        b"HTTP/1.1 20 OK\r\n\r\n",
        OK + b"no colon\r\n\r\n",
        OK + b"Content-Length : 1\r\n\r\n",
        OK + b"A: 1\rB: 2\r\n\r\n",
        OK + b"Content-Length: -1\r\n\r\n",
        OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
        OK + b"Content-Length: " + b"1" * 5000 + b"\r\n\r\n",
        OK + b"Transfer-Encoding: gzip\r\n\r\n",
        OK + b"A: " + b"x" * MAX_HEAD_BYTES,
        OK + b"A:\r\n" * 100_001 + b"\r\n",
        b"HTTP/1.1 102 Processing\r\n\r\n" * 100,
    ],
    ids=range(12),
)
def test_what_is_malformed_or_over_a_limit_is_refused(wire):
    with pytest.raises(Malformed):
        read(wire)


@pytest.mark.parametrize("wire", [b"HTTP/1.1 2", OK, OK + b"Content-Length: 2\r\n\r\na"])
def test_a_close_before_the_end_is_an_error(wire):
    with pytest.raises(ConnectionError, match="cut short"):
        read(wire)


@pytest.mark.parametrize(("target", "value"), [("/a b", ""), ("/", "a\r\nB: c"), ("/", "a\nb")])
def test_text_cannot_inject_anything_into_a_request(target, value):
    with pytest.raises(ValueError, match=r"not escaped|line break"):
        request_head("GET", target, [("A", value)])


@pytest.mark.parametrize(
    "text",
    [
        b'{"items"' + b" " * 2**21,
        b'{"items":' + b" " * 2**21,
        b'"items" ' * 2**18,
        b'{"items":[' + b" " * 2**21,
        b'{"items":[{"' + b"a" * 2**21,
    ],
    ids=range(5),
)
def test_a_list_that_nearly_matches_the_framers_patterns_is_scanned_quickly(text):
    """At this size, a pattern that took quadratic time would run for hours."""
    assert ListFramer().feed(text) == []
