import re
import socket
import threading

import prometheus_client
import pytest
from kubernetes.client import V1ConfigMap, V1Namespace

from pyclientgo import Object, Resource, metrics
from pyclientgo.controller import EventRecorder
from pyclientgo.errors import TransportError
from pyclientgo.testing import eventually
from tests.election.candidates import WAIT, Tap, failing

EVENTS = Resource("v1", "Event")


@pytest.fixture
def subject(kube_client, kube_namespace):
    return kube_client.create(V1ConfigMap, {"metadata": {"name": "web"}}, namespace=kube_namespace)


@pytest.fixture
def tap(kube_client):
    return Tap(kube_client)


@pytest.fixture
def recorder(tap, kube_namespace, fake_clock):
    with EventRecorder(tap, kube_namespace, clock=fake_clock) as recorder:
        yield recorder


@pytest.fixture
def written(recorder, kube_client, kube_namespace):
    def read():
        assert recorder.flush(WAIT)
        return [event.to_dict() for event in kube_client.list(EVENTS, namespace=kube_namespace)]

    return read


@pytest.fixture
def dropped(kube_namespace):
    registry = prometheus_client.CollectorRegistry()
    metrics.enable(registry)
    return lambda cause: registry.get_sample_value(
        "pyclientgo_events_dropped_total", {"component": kube_namespace, "cause": cause}
    )


def test_kubectl_describe_shows_events_with_repeats_counted(control_plane, kube_client, subject):
    with EventRecorder(kube_client, "my-operator") as recorder:
        recorder.normal(subject, "Synced", "all is well")
        for _ in range(3):
            recorder.warning(subject, "BackOff", "the backend is down")
        assert recorder.flush(WAIT)
    text = control_plane.kubectl("describe", "configmap", "web", "-n", subject.namespace)
    assert re.search(r"Normal +Synced +\w+ +my-operator +all is well", text)
    assert re.search(r"Warning +BackOff +\w+ \(x3 over \w+\) +my-operator +the backend is", text)


def test_an_event_names_its_object_and_source(recorder, written, subject, fake_clock):
    recorder.normal(subject, "Synced", "fine")
    fake_clock.advance(61.5)
    recorder.normal(subject, "Synced", "fine")
    [event] = written()
    del event["metadata"], event["eventTime"]
    assert event == {
        "apiVersion": "v1",
        "kind": "Event",
        "involvedObject": {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "namespace": subject.namespace,
            "name": "web",
            "uid": subject.uid,
            "resourceVersion": subject.resource_version,
        },
        "type": "Normal",
        "reason": "Synced",
        "message": "fine",
        "count": 2,
        "firstTimestamp": "2025-01-01T00:00:00Z",
        "lastTimestamp": "2025-01-01T00:01:01Z",
        "source": {"component": subject.namespace, "host": socket.gethostname()},
        "reportingComponent": subject.namespace,
        "reportingInstance": socket.gethostname(),
    }


def test_events_about_cluster_scoped_objects_go_to_default(recorder, kube_client, kube_namespace):
    recorder.normal(kube_client.get(V1Namespace, kube_namespace), "Seen", "")
    assert recorder.flush(WAIT)
    [event] = kube_client.list(EVENTS, field_selector=f"involvedObject.name={kube_namespace}")
    assert event.namespace == "default"


def test_an_expired_event_is_created_anew_with_its_count(recorder, written, subject, kube_client):
    recorder.normal(subject, "Synced", "fine")
    kube_client.delete(EVENTS, f"{subject.namespace}/{written()[0]['metadata']['name']}")
    recorder.normal(subject, "Synced", "fine")
    assert [event["count"] for event in written()] == [2]


def test_similar_events_are_combined(recorder, written, subject):
    for i in range(12):
        recorder.warning(subject, "Failed", f"try {i}")
    *single, last = written()
    assert len(single) == 9
    assert (last["message"], last["count"]) == ("(combined from similar events): try 11", 3)


def test_spam_is_held_back_reported_and_included_in_the_next_count(
    recorder, written, subject, fake_clock, dropped, caplog
):
    for _ in range(40):
        recorder.normal(subject, "Synced", "fine")
    assert written()[0]["count"] == 25
    assert dropped("spam") == 15
    [warning] = caplog.messages
    assert f"about ConfigMap {subject.key}: there are too many Normal events" in warning
    fake_clock.advance(300)
    recorder.normal(subject, "Synced", "fine")
    assert written()[0]["count"] == 41


@pytest.mark.parametrize(
    ("message", "stored"),
    [
        ("x" * 10**6, "x" * 4093 + "..."),
        ("\udcff é %s\n", "? é %s\n"),
        (OSError("disk full"), "disk full"),
    ],
    ids=["huge", "surrogate", "exception"],
)
def test_any_message_can_be_recorded(recorder, written, subject, message, stored):
    recorder.warning(subject, "Odd", message)
    assert written()[0]["message"] == stored


@pytest.mark.parametrize("obj", [None, {"data": {"password": "hunter2"}}])
def test_a_wrong_object_is_logged_and_never_raises(recorder, dropped, caplog, obj):
    recorder.normal(obj, "Synced", "fine")
    assert dropped("invalid") == 1
    assert "must be about an Object" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_refusal_is_final_logged_and_does_not_stop_later_events(
    recorder, written, subject, tap, dropped, caplog
):
    lost = Object.of(V1ConfigMap, {"metadata": {"namespace": "no-such-namespace", "name": "web"}})
    recorder.normal(lost, "Synced", "fine")
    recorder.normal(subject, "Synced", "fine")
    assert len(written()) == 1
    assert (tap.verbs, dropped("rejected")) == (["create", "create"], 1)
    assert 'namespaces "no-such-namespace" not found' in caplog.text


def test_a_terminating_namespace_refuses_events_without_a_warning(
    recorder, written, subject, kube_client, dropped, caplog
):
    kube_client.delete(V1Namespace, subject.namespace)

    def refused():  # the server's admission cache hears of the deletion a little later
        recorder.normal(subject, f"Try{len(written())}", "cleaning up")
        return recorder.flush(WAIT) and dropped("rejected")

    eventually(refused)
    assert caplog.messages == []


def test_an_unreachable_server_gets_twelve_tries_ten_seconds_apart(
    recorder, subject, tap, fake_clock, dropped, caplog
):
    tap.before = failing(TransportError("no route"))
    recorder.normal(subject, "Synced", "fine")
    waits = []
    for _ in range(11):
        fake_clock.wait_for_sleepers(1, WAIT)
        waits.append(fake_clock.next_deadline - fake_clock.monotonic())
        fake_clock.advance(10)
    assert recorder.flush(WAIT)
    assert waits[0] < 10
    assert waits[1:] == [10] * 10
    assert (len(tap.verbs), dropped("unreachable")) == (12, 1)
    assert "no route" in caplog.text


def test_a_write_whose_answer_was_lost_is_not_doubled(
    recorder, written, subject, tap, fake_clock, caplog
):
    tap.after = failing(TransportError("cut short", maybe_applied=True))
    recorder.normal(subject, "Synced", "fine")
    fake_clock.wait_for_sleepers(1, WAIT)
    fake_clock.advance(10)
    assert [event["count"] for event in written()] == [1]
    assert caplog.messages == []


def test_a_stuck_server_blocks_neither_recording_nor_closing_and_every_drop_is_counted(
    recorder, subject, tap, dropped, caplog
):
    entered, resume = threading.Event(), threading.Event()
    tap.before = lambda verb: (entered.set(), resume.wait(WAIT))
    recorder.normal(subject, "Synced", "the one in flight")
    assert entered.wait(WAIT)
    for i in range(1050):
        recorder.normal(subject, "Synced", str(i))
    assert dropped("queue_full") == 50
    assert not recorder.flush(0)
    recorder.close(timeout=0)
    assert "1000 events are already waiting" in caplog.text
    assert "1000 events are already waiting (49 more times" in caplog.text
    resume.set()
    assert eventually(lambda: dropped("closed") == 1001)
    assert len(caplog.messages) <= 6


def test_closing_gives_a_waiting_retry_its_last_try_at_once(
    recorder, written, subject, tap, fake_clock
):
    tap.before = failing(TransportError("no route"))
    recorder.normal(subject, "Synced", "fine")
    fake_clock.wait_for_sleepers(1, WAIT)
    tap.before = lambda verb: None
    recorder.close(WAIT)
    assert len(written()) == 1


def test_an_event_after_the_close_is_reported(recorder, written, subject, dropped, caplog):
    recorder.close()
    recorder.normal(subject, "Synced", "fine")
    assert (written(), dropped("closed")) == ([], 1)
    assert "the recorder is closed" in caplog.text


def test_an_unused_recorder_has_no_thread(kube_client):
    before = set(threading.enumerate())
    EventRecorder(kube_client, "idle")
    assert set(threading.enumerate()) <= before
