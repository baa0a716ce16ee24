"""`delete_collection` finishes even when the server cuts its requests off."""

import pytest
from kubernetes.client import V1ConfigMap

from pyclientgo import errors
from pyclientgo.client import _collection
from tests.support.faultproxy import faults

COUNT, HELD = 20, 9


@pytest.fixture(autouse=True)
def maps(client, proxy, monkeypatch):
    """Creates ConfigMaps. Those with a finalizer are listed first, and fill more than a page."""
    monkeypatch.setattr(_collection, "PAGE_SIZE", 8)
    for number in range(COUNT):
        finalizers = ["example.com/hold"] if number < HELD else []
        client.create(
            V1ConfigMap, {"metadata": {"name": f"m{number:02}", "finalizers": finalizers}}
        )
    proxy.clear()


def assert_all_deleted(client):
    left = client.list(V1ConfigMap, namespace=client.namespace)
    assert [obj.deletion_timestamp is not None for obj in left] == [True] * HELD


def is_later_page(request):
    return "continue" in request.query


def test_it_goes_page_by_page_past_objects_that_stay(client, proxy):
    assert client.delete_collection(V1ConfigMap) == COUNT
    assert [is_later_page(request) for request in proxy.writes()] == [False, True, True]
    assert_all_deleted(client)


def test_a_dry_run_goes_through_every_page(client):
    assert client.delete_collection(V1ConfigMap, dry_run=True) == COUNT
    left = client.list(V1ConfigMap, namespace=client.namespace)
    assert [obj.deletion_timestamp for obj in left] == [None] * COUNT


@pytest.mark.parametrize("fault", [faults.status(504, "Timeout"), faults.lose_answer])
def test_after_a_cut_off_it_goes_on_with_smaller_pages(client, proxy, fault):
    with proxy.inject(fault, is_later_page, times=1):
        assert client.delete_collection(V1ConfigMap) == COUNT
    assert [request.query["limit"] for request in proxy.writes()] == ["8", "8"] + ["2"] * 6
    assert_all_deleted(client)


def test_it_outlasts_the_servers_own_cut_off(client, proxy):
    with proxy.inject(faults.rewrite(timeout="1ms"), times=1):
        client.delete_collection(V1ConfigMap)
    assert proxy.writes()[0].status != 200
    assert_all_deleted(client)


def test_it_gives_up_when_one_object_is_too_slow(client, proxy):
    with proxy.inject(faults.status(504, "Timeout")), pytest.raises(errors.ServerError):
        client.delete_collection(V1ConfigMap)
    assert [request.query["limit"] for request in proxy.writes()] == ["8", "2", "1"]


def test_another_failure_is_not_retried(client, proxy):
    with proxy.inject(faults.status(500, "InternalError")), pytest.raises(errors.ServerError):
        client.delete_collection(V1ConfigMap)
    assert len(proxy.writes()) == 1


def test_the_callers_deadline_is_not_taken_for_a_cut_off_page(client, proxy):
    with (
        proxy.inject(faults.hang),
        client.deadline(0.2),
        pytest.raises(errors.TransportError) as caught,
    ):
        client.delete_collection(V1ConfigMap)
    assert caught.value.maybe_applied and len(proxy.writes()) <= 1


def test_after_an_expired_token_it_starts_again_and_counts_each_object_once(client, proxy):
    with proxy.inject(faults.status(410, "Expired"), is_later_page, times=1):
        assert client.delete_collection(V1ConfigMap) == COUNT
    assert_all_deleted(client)


def test_it_gives_up_when_tokens_expire_before_it_gets_any_further(client, proxy):
    with proxy.inject(faults.status(410, "Expired"), is_later_page), pytest.raises(errors.Expired):
        client.delete_collection(V1ConfigMap)
    assert len(proxy.writes()) == 4
