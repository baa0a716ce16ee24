"""A read is retried, but a write is never sent again if it may have been applied."""

from itertools import pairwise

import pytest
from kubernetes.client import V1ConfigMap

from pyclientgo import errors
from pyclientgo.testing import eventually
from tests.support.faultproxy import faults


def update(client, key):
    edited = client.get(V1ConfigMap, key)
    edited.model.data = {"value": "new"}
    client.update(edited)


def apply(client, key):
    namespace, name = key.split("/")
    body = {"metadata": {"name": name, "namespace": namespace}, "data": {"value": "new"}}
    client.apply(V1ConfigMap, body, field_manager="test", force=True)


def create(client, key):
    client.create(V1ConfigMap, {"metadata": {"generateName": "a-"}}, namespace=key.split("/")[0])


WRITES = {
    "create": create,
    "update": update,
    "apply": apply,
    "patch": lambda client, key: client.patch(V1ConfigMap, key, {"data": {"value": "new"}}),
    "delete": lambda client, key: client.delete(V1ConfigMap, key),
}
each_write = pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)


def is_write(request):
    return request.is_write


@each_write
@pytest.mark.parametrize("fault", [faults.lose_answer, faults.cut()], ids=["lost", "cut"])
def test_a_write_whose_answer_is_lost_is_sent_once(harness, write, fault):
    key = harness.put("a").key
    before, client = harness.truth(), harness.client()
    # HTTP clients are most likely to resend on a reused connection
    client.get(V1ConfigMap, key)
    with harness.proxy.inject(fault, is_write), pytest.raises(errors.TransportError) as error:
        write(client, key)
    assert error.value.maybe_applied
    assert "may have been applied" in str(error.value)
    assert len(harness.proxy.writes()) == 1
    assert harness.truth() != before


def test_a_write_that_is_never_answered_times_out_and_is_sent_once(harness):
    key, client = harness.put("a").key, harness.client()
    client.get(V1ConfigMap, key)
    with harness.proxy.inject(faults.withhold_answer) as rule:
        with pytest.raises(errors.TransportError, match="timed out") as error, client.deadline(1.5):
            WRITES["patch"](client, key)
        eventually(lambda: rule.hits)
    assert error.value.maybe_applied
    assert len(harness.proxy.writes()) == 1


@each_write
def test_a_write_is_not_resent_after_a_server_error_even_if_invited(harness, write):
    key = harness.put("a").key
    fault = faults.status(504, "Timeout", retry_after=0)
    with harness.proxy.inject(fault, is_write), pytest.raises(errors.ServerError):
        write(harness.client(), key)
    assert len(harness.proxy.writes()) == 1


def test_a_write_that_could_not_connect_is_known_not_to_be_applied(harness):
    with harness.proxy.cut_off(), pytest.raises(errors.TransportError, match="refused") as error:
        create(harness.client(), f"{harness.namespace}/")
    assert not error.value.maybe_applied


def test_a_write_avoids_a_pooled_connection_that_was_reset(harness):
    key, client = harness.put("a").key, harness.client()
    client.get(V1ConfigMap, key)
    harness.proxy.reset()
    assert client.delete(V1ConfigMap, key)
    assert harness.truth() == {}


def test_a_throttled_write_is_resent_after_the_wait_and_applied_once(harness):
    with harness.proxy.inject(faults.status(429, retry_after=1), times=1):
        create(harness.client(), f"{harness.namespace}/")
    refused, accepted = harness.proxy.writes()
    assert accepted.time - refused.time >= 1
    assert len(harness.truth()) == 1


def test_a_request_is_tried_eleven_times_at_most_and_never_in_a_hot_loop(harness):
    with (
        harness.proxy.inject(faults.status(429, retry_after=0)),
        pytest.raises(errors.TooManyRequests),
    ):
        harness.client().get(V1ConfigMap, "a")
    assert len(harness.proxy.requests) == 11
    assert all(b.time - a.time >= 0.1 for a, b in pairwise(harness.proxy.requests))


@pytest.mark.parametrize("retry_after", [None, "Wed, 21 Oct 2015 07:28:00 GMT", "-1"])
def test_a_refusal_without_a_wait_in_seconds_is_not_retried(harness, retry_after):
    fault = faults.status(503, "ServiceUnavailable", retry_after=retry_after)
    with harness.proxy.inject(fault), pytest.raises(errors.ServerError):
        harness.client().get(V1ConfigMap, "a")
    assert len(harness.proxy.requests) == 1


@pytest.mark.parametrize(
    "fault",
    [faults.lose_answer, faults.status(503, retry_after=0)],
    ids=["reset", "unavailable"],
)
def test_a_read_is_sent_again(harness, fault):
    stored, client = harness.put("a"), harness.client()
    client.get(V1ConfigMap, stored.key)
    with harness.proxy.inject(fault, times=1) as rule:
        assert client.get(V1ConfigMap, stored.key).uid == stored.uid
    assert len(rule.hits) == 1
