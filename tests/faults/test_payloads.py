"""Large, unusual and malformed objects and streams, and the limits on their size and depth."""

import json

import pytest

from pyclientgo import Model, Resource, errors
from pyclientgo.testing import eventually
from tests.faults.harness import failure, is_list, is_watch, record, skip_pause
from tests.support.crds import crd
from tests.support.faultproxy import faults

MIB = 2**20
AWKWARD = 'a\u0085b\u2028c\u2029d\re\nf\x0bg\x0ch é 漢 🙂 },{"metadata": \\'


def value_of(informer, key):
    return informer.lister.get(key).field("data", "value")


@pytest.mark.parametrize(
    "text",
    ["x" * 1_000_000, "<" * 1_000_000, AWKWARD],
    ids=["1 MB", "1 MB that is escaped to 6", "line separators"],
)
def test_a_value_arrives_whole_by_list_and_by_watch(harness, text):
    listed = harness.create("listed", text)
    informer = harness.watching()
    watched = harness.create("watched", text)
    harness.converges(informer)
    assert {value_of(informer, listed.key), value_of(informer, watched.key)} == {text}
    assert len(harness.proxy.requests) == 2


@pytest.mark.parametrize("size", [1, 3])
def test_characters_may_be_split_across_chunks(harness, size):
    listed = harness.create("listed", AWKWARD)
    with harness.proxy.inject(faults.split(size)):
        informer = harness.watching()
        watched = harness.create("watched", AWKWARD)
        harness.converges(informer)
    assert value_of(informer, listed.key) == value_of(informer, watched.key) == AWKWARD
    assert len(harness.proxy.requests) == 2


class WidgetSpec(Model):
    size: int


class Widget(Model):
    spec: WidgetSpec


@pytest.fixture(scope="module")
def widgets(control_plane):
    control_plane.install_crds(crd("Widget", "payloads.example.com"))
    return Resource("payloads.example.com/v1", "Widget", model=Widget)


def widgets_in(harness):
    return f"/apis/payloads.example.com/v1/namespaces/{harness.namespace}/widgets"


def test_an_object_that_its_model_rejects_is_cached_like_any_other(harness, widgets):
    def make(name, size):
        body = {"metadata": {"name": name}, "spec": {"size": size}}
        return harness.admin.create(widgets, body, namespace=harness.namespace).key

    good, listed = make("good", 1), make("listed", "large")
    informer = harness.watching(widgets)
    watched, later = make("watched", []), make("later", 2)
    harness.converges(informer, widgets_in(harness))
    assert [informer.lister.get(key).spec.size for key in (good, later)] == [1, 2]
    for key in (listed, watched):
        with pytest.raises(errors.DecodeError, match=key):
            informer.lister.get(key).spec  # noqa: B018
        harness.admin.delete(widgets, key)
    harness.converges(informer, widgets_in(harness))


def test_the_deepest_object_that_the_server_stores_stalls_nothing(harness, widgets):
    def make(name, depth=9_990):
        head = {"apiVersion": widgets.api_version, "kind": "Widget", "metadata": {"name": name}}
        body = f'{json.dumps(head)[:-1]}, "deep": {"[" * depth}{"]" * depth}}}'.encode()
        headers = {"Content-Type": "application/json"}
        assert harness.plane._admin._send("POST", widgets_in(harness), body, headers)[0] == 201

    make("listed")
    informer = harness.watching(widgets)
    make("watched")
    make("plain", depth=1)
    names = {"listed", "watched", "plain"}
    eventually(lambda: {obj.name for obj in informer.lister.list()} == names)
    assert informer.health().healthy
    assert len(harness.proxy.watches()) == 1


def endless(start):
    """Return a fault that sends an object far over the size limit. `fault.sent` counts the MiB."""

    async def fault(exchange):
        await exchange.begin()
        await exchange.send(start + b'{"metadata":{"name":"huge"},"data":"')
        for fault.sent in range(256):
            await exchange.send(b"x" * MIB)
        await exchange.end()

    return fault


PHASES = pytest.mark.parametrize(
    ("when", "start", "end"),
    [(is_list, b'{"items":[', b"]}"), (is_watch, b'{"type":"ADDED","object":', b"}\n")],
    ids=["list", "watch"],
)


@PHASES
def test_an_object_over_the_size_limit_is_refused_without_reading_it_all(
    harness, fake_clock, when, start, end
):
    harness.populate()
    with harness.proxy.inject(fault := endless(start), when, times=1):
        informer = harness.started(clock=fake_clock)
        failure(informer, errors.DecodeError, "limit of 32 MiB")
    assert 30 <= fault.sent < 64  # socket buffers take some more than the client reads
    skip_pause(fake_clock)
    harness.stays_live(informer)


@PHASES
@pytest.mark.parametrize("depth", [10_101, 200_000])
def test_an_object_over_the_depth_limit_is_refused(harness, when, start, end, depth):
    harness.populate()
    deep = b'{"metadata":{"name":"deep"},"x":%b%b}' % (b"[" * depth, b"]" * depth)
    with harness.proxy.inject(faults.answer(start + deep + end), when):
        informer = harness.started()
        failure(informer, errors.DecodeError, "limit of 10100 levels")
    harness.stays_live(informer)


@pytest.mark.parametrize("when", [is_list, is_watch], ids=["list", "watch"])
@pytest.mark.parametrize(
    "body",
    [b"<html>Sign in</html>\n", b'{"type":"RENAMED","object":{}}\n', b'"\xff"\n', b"null\n"],
    ids=["html", "unknown type", "not UTF-8", "null"],
)
def test_a_malformed_answer_is_reported_and_leaves_the_cache_alone(harness, when, body):
    harness.populate()
    informer = harness.watching()
    events = record(informer)
    with harness.proxy.inject(faults.answer(body), when):
        informer.relist()
        failure(informer, errors.DecodeError)
    harness.converges(informer)
    assert events == []
    harness.stays_live(informer)


@pytest.mark.parametrize(
    "body",
    [{}, {"kind": "Table", "metadata": {"resourceVersion": "1"}}, {"metadata": []}, 7],
    ids=["no metadata", "a table", "bad metadata", "a number"],
)
def test_an_event_that_holds_no_object_is_reported_and_never_cached(harness, caplog, body):
    harness.populate()
    with harness.proxy.inject(faults.answer(faults.event("ADDED", body)), is_watch, times=1):
        informer = harness.watching()
    harness.stays_live(informer)
    assert "ConfigMap" in caplog.text
