import base64
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.harness.pods import served
from pyclientgo import Resource
from pyclientgo.objects._compression import Compressor
from pyclientgo.objects._record import Format, Header, make_record

PLAIN = Format(Resource("v1", "Pod"))


def pods(count, data_set="replica"):
    return [json.dumps(served(data_set, index)).encode() for index in range(count)]


def pack_all(bodies):
    compressor = Compressor(PLAIN)
    return [make_record(Header(), *compressor.pack(body)) for body in bodies]


@given(st.lists(st.tuples(st.binary(max_size=40), st.integers(0, 2000)), max_size=30))
def test_every_body_comes_back_whatever_came_after_it(pieces):
    bodies = [piece * times for piece, times in pieces]
    assert [record.json() for record in pack_all(bodies)] == bodies


def test_an_odd_first_object_does_not_spoil_the_rest():
    bodies = pods(100)
    usual = len(pack_all(bodies)[-1].body)
    assert usual < len(bodies[-1]) / 5
    for first in (b"{}" * 100, base64.b64encode(random.Random(1).randbytes(500_000))):
        assert len(pack_all([first, *bodies])[-1].body) < 1.2 * usual


def test_dictionaries_do_not_multiply_when_nothing_is_alike():
    rng = random.Random(1)
    templates = [base64.b16encode(rng.randbytes(500)) for _ in range(300)]
    records = pack_all([template for template in templates for _ in range(10)])
    assert len({record.format for record in records}) < 30


def test_what_does_not_compress_is_stored_as_it_is():
    rng = random.Random(1)
    bodies = [rng.randbytes(5000) for _ in range(3)]
    assert pack_all(bodies)[-1].body is bodies[-1]


def noise(seed, size):
    return base64.b64encode(random.Random(seed).randbytes(size))


@pytest.mark.parametrize("size", [4000, 100_000])
def test_large_bodies_in_which_nothing_repeats_are_not_even_deflated(size):
    compressor = Compressor(PLAIN)
    compressor.pack(pods(1)[0])
    # If these were compressed they would shrink by a quarter, so a plain result shows that
    # compression was skipped.
    for seed in range(40):
        assert compressor.pack(body := noise(seed, size)) == (body, PLAIN)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: b"".join(pods(20, "diverse")),
        lambda n: base64.b64encode(b"".join(pods(20, "diverse"))),
        lambda n: noise(n, 3000) * 20,
        lambda n: noise(n, 30_000) + b"".join(pods(10)),
        lambda n: noise(0, 6000),
    ],
    ids=["text", "text in base64", "repeated noise", "noise, then text", "copies of one key"],
)
def test_large_bodies_that_do_repeat_are_compressed_even_after_noise(make):
    records = pack_all([noise(9, 6000), make(1), *[make(2)] * 40])
    assert len(records[-1].body) < 0.5 * len(make(2))
