import copy
import math
import pickle
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from pyclientgo import Duration, Model, Resource
from pyclientgo.errors import Invalid
from tests.support.crds import crd

SPELLINGS = {
    "0": "0s",
    "-0": "0s",
    "90m": "1h30m0s",
    "+1.5s": "1.5s",
    "60s": "1m0s",
    "3601s": "1h0m1s",
    "48h": "48h0m0s",
    ".5h": "30m0s",
    "5.s": "5s",
    "1s1h": "1h0m1s",
    "-1m0.5s": "-1m0.5s",
    "0.0015s": "1.5ms",
    "1001ns": "1.001\N{MICRO SIGN}s",
    "1us": "1\N{MICRO SIGN}s",
    "1\N{GREEK SMALL LETTER MU}s": "1\N{MICRO SIGN}s",
    "1.9ns": "1ns",
    "0.3333333333333333333h": "20m0s",
    "9223372036854775807ns": "2562047h47m16.854775807s",
    "-9223372036854775808ns": "-2562047h47m16.854775808s",
}
MALFORMED = ["", "-", "5", "00", "1d", "s", ".s", "1h 30m", " 1s", "1S", "1h-1m", "1e3s", "1.2.3s"]
TOO_LONG = ["9223372036854775808ns", "2562048h", "2562047h1h", "1" + "0" * 30 + "ns"]


class Probe(Model):
    period: Duration = Duration("10s")


def test_the_spelling_is_that_of_go():
    assert {text: str(Duration(text)) for text in SPELLINGS} == SPELLINGS


@pytest.mark.parametrize("text", MALFORMED + TOO_LONG)
def test_what_go_refuses_is_refused(text):
    with pytest.raises(ValueError, match="292 years" if text in TOO_LONG else "is not a duration"):
        Duration(text)


def test_the_server_reads_them_the_same(control_plane, kube_client, kube_namespace):
    """The server serves as a reference: the `duration` function of CEL rules is Go's own parser."""
    definition = crd("Span", "durations.example.com")
    text = {"type": "string", "maxLength": 64}
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {
        "type": "object",
        "properties": {"given": text, "ours": text},
        "x-kubernetes-validations": [{"rule": "duration(self.given) == duration(self.ours)"}],
    }
    control_plane.install_crds(definition)

    def compare(given, ours):
        body = {"metadata": {"generateName": "span-"}, "given": given, "ours": ours}
        spans = Resource("durations.example.com/v1", "Span")
        kube_client.create(spans, body, namespace=kube_namespace)

    for given_text in SPELLINGS:
        duration = Duration(given_text)
        compare(given_text, f"{duration.nanoseconds}ns")
        compare(given_text, str(duration))
    with pytest.raises(Invalid, match="failed rule"):
        compare("1s", "1000000001ns")
    for given_text in MALFORMED + TOO_LONG:
        with pytest.raises(Invalid):
            compare(given_text, given_text)


def test_huge_texts():
    """A parser that needed quadratic time would take hours on these texts."""
    many = 3_000_000
    assert Duration("0" * many + "1s") == Duration("1." + "0" * many + "1s") == Duration(1)
    for text in ("1" * many, "1" * many + "s", "1" + "s" * many, "0" * many + "!"):
        with pytest.raises(ValueError, match="a duration") as caught:
            Duration(text)
        assert len(str(caught.value)) < 200


def test_from_and_to_seconds_and_timedelta():
    tenth = Duration("100ms")
    for value in (0.1, Fraction(1, 10), Decimal("0.1"), timedelta(milliseconds=100), tenth):
        assert Duration(value).nanoseconds == 100_000_000
    assert Duration("1m30s").total_seconds() == 90
    assert Duration("-25h1501ns").to_timedelta() == -timedelta(hours=25, microseconds=2)


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (True, TypeError, "not bool"),
        (None, TypeError, "not NoneType"),
        (math.nan, ValueError, "must be finite"),
        (math.inf, ValueError, "must be finite"),
        (timedelta.max, ValueError, "292 years"),
    ],
)
def test_other_values_are_refused(value, error, message):
    with pytest.raises(error, match=message):
        Duration(value)


def test_it_compares_and_computes_as_a_timedelta_does():
    hour, minute = Duration("1h"), timedelta(minutes=1)
    noon = datetime(2030, 1, 1, 12, tzinfo=UTC)
    assert (minute / Duration("30s"), hour / minute) == (2, 60)
    assert minute < Duration("61s") <= hour < timedelta.max
    assert len({hour, Duration("60m"), 60 * minute}) == 1
    assert hour not in (3600, "1h", hour + Duration("1ns"))
    assert [str(d) for d in (hour - minute, minute - hour, minute + hour, sum([hour] * 2))] == [
        "59m0s",
        "-59m0s",
        "1h1m0s",
        "2h0m0s",
    ]
    assert (0.1 * hour, hour / 4, hour / minute) == (6 * minute, 15 * minute, 60)
    assert ((noon + hour).hour, (noon - hour).hour) == (13, 11)
    assert not Duration()
    with pytest.raises(TypeError):
        hour + 5


def test_as_a_field():
    assert Probe.model_validate_json('{"period": "90s"}').period == Duration(90)
    assert Probe(period=timedelta(hours=1)).model_dump_json() == '{"period":"1h0m0s"}'
    assert Probe().model_dump() == {"period": Duration(10)}
    schema = Probe.model_json_schema()["properties"]["period"]
    assert (schema["type"], schema["default"]) == ("string", "10s")
    for value in (30, 1.5, None, "30"):
        with pytest.raises(ValidationError, match="is not a duration such as '90s'"):
            Probe(period=value)


@given(st.integers(-(2**63), 2**63 - 1))
def test_spelling_copying_and_pickling_lose_nothing(nanos):
    duration = Duration(f"{nanos}ns")
    twins = Duration(str(duration)), copy.deepcopy(duration), pickle.loads(pickle.dumps(duration))
    assert [twin.nanoseconds for twin in twins] == [nanos] * 3
