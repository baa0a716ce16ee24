"""`stop` and Ctrl-C interrupt every kind of wait.

Any timeout that could end one of these waits by itself is far longer than `PROMPT`.
"""

import asyncio
import gc
import os
import signal
import socket
import sys
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from kubernetes.client import V1ConfigMap

from pyclientgo import Client, Object, Resource, SharedInformerFactory, errors
from pyclientgo.testing import eventually
from pyclientgo.workqueue import RateLimitingQueue
from tests.faults.harness import failure, is_list, is_watch
from tests.support.faultproxy import faults

PROMPT = 5  # seconds; leaves room for a busy machine
MAIN = threading.main_thread()


def our_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("pyclientgo")}


@contextmanager
def promptly():
    started = time.monotonic()
    yield
    assert time.monotonic() - started < PROMPT


def is_in(function, threads):
    """Whether one of the threads is inside a function of that name."""
    frames = sys._current_frames()
    for thread in threads:
        frame = frames.get(thread.ident)
        while frame is not None:
            if frame.f_code.co_name == function:
                return True
            frame = frame.f_back
    return False


def client_that_cannot_connect(harness):
    """Return a client whose server has a full accept queue, so that connecting hangs."""
    listener = harness.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
    for _ in range(3):
        filler = harness.enter_context(socket.socket())
        filler.setblocking(False)
        filler.connect_ex(listener.getsockname())
    server = f"https://127.0.0.1:{listener.getsockname()[1]}"
    path = harness.proxy.kubeconfig.with_name("stalled")
    path.write_text(harness.proxy.kubeconfig.read_text().replace(harness.proxy.server, server))
    return harness.enter_context(Client.from_kubeconfig(path))


def connecting(harness):
    informer = harness.started(client=client_that_cannot_connect(harness))
    eventually(lambda: is_in("_connect", our_threads()))
    return informer


def shaking_hands(harness):
    harness.enter_context(harness.proxy.black_hole())
    informer = harness.started()
    eventually(lambda: is_in("do_handshake", our_threads()))
    return informer


def stalled(fault, when=None, kind=V1ConfigMap, status=None, **options):
    def phase(harness):
        rule = harness.enter_context(harness.proxy.inject(fault, when))
        informer = harness.started(kind, **options)
        eventually(lambda: rule.hits and rule.hits[0].status == status)
        return informer

    return phase


def backing_off(harness):
    harness.enter_context(harness.proxy.cut_off())
    informer = harness.started(min_backoff=60, max_backoff=60)
    failure(informer)
    return informer


PHASES = {
    "connect": connecting,
    "TLS": shaking_hands,
    "discovery": stalled(faults.hang, kind=Resource("example.com/v1", "Widget")),
    "list headers": stalled(faults.hang, is_list),
    "list body": stalled(faults.cut(then="hang"), is_list, status=200),
    "streaming list": stalled(faults.stall, is_watch, status=200, streaming=True),
    "watch headers": stalled(faults.hang, is_watch),
    "idle watch": lambda harness: harness.watching(),
    "Retry-After": stalled(faults.status(429, retry_after=60), status=429),
    "backoff": backing_off,
}


@contextmanager
def signalled_once_blocked(number, handler):
    """Send this process a signal once the main thread has stayed at one instruction for a while."""
    done = threading.Event()

    def send():
        places = []
        while not done.wait(0.02):
            frame = sys._current_frames()[MAIN.ident]
            places.append((frame.f_code, frame.f_lasti))
            if inside and places[-4:] == [places[-1]] * 4:
                return os.kill(os.getpid(), number)
        return None

    inside, previous, sender = False, signal.signal(number, handler), threading.Thread(target=send)
    sender.start()
    try:
        inside = True
        yield
    finally:
        done.set()
        sender.join()
        signal.signal(number, previous)


@pytest.mark.parametrize("phase", PHASES.values(), ids=PHASES)
def test_stop_is_prompt_may_be_repeated_and_leaves_nothing(harness, phase):
    informer = phase(harness)
    assert our_threads()
    with promptly():
        assert informer.stop(60)
        assert our_threads() == set()
        assert informer.stop()
    eventually(lambda: all(request.finished for request in harness.proxy.requests))
    assert not informer.health().healthy


@pytest.mark.parametrize("phase", PHASES.values(), ids=PHASES)
def test_stop_from_a_signal_handler_ends_the_wait_that_it_interrupted(harness, phase):
    informer = phase(harness)
    with harness.proxy.hold_events():
        never = Object.of(informer.resource, harness.put("unseen").to_dict())
        with (
            promptly(),
            signalled_once_blocked(signal.SIGTERM, lambda *_: informer.stop()),
            pytest.raises(errors.Stopped),
        ):
            informer.wait_for(never, 60)
    eventually(lambda: not our_threads(), PROMPT)


@pytest.mark.parametrize("whole_factory", [False, True], ids=["informer", "factory"])
def test_stop_from_two_handlers_at_once(harness, whole_factory):
    together, returned = threading.Barrier(2, timeout=30), []

    def stop(_):
        together.wait()
        (factory if whole_factory else informer).stop()
        returned.append(True)

    harness.populate()
    with SharedInformerFactory(harness.client()) as factory:
        informer = factory.informer(V1ConfigMap, namespaces=[harness.namespace])
        informer.add_handler(on_add=stop)
        informer.add_handler(on_add=stop)
        factory.start()
        eventually(lambda: returned)
        eventually(lambda: not our_threads(), PROMPT)
    assert len(returned) == 2  # and the rest of each backlog was dropped


def test_stop_from_a_transform(harness):
    harness.populate()
    returned = []
    informer = harness.informer(transform=lambda body: returned.append(informer.stop()))
    informer.start()
    eventually(lambda: returned)
    eventually(lambda: not our_threads(), PROMPT)
    assert harness.proxy.watches() == [] and not informer.health().healthy


def test_stop_from_a_signal_handler_that_interrupts_any_call(harness):
    """Raise the signal at every third line in turn, including lines that hold our locks."""
    harness.populate()
    client = harness.client()

    def stopped_at(line_number):
        lines = 0

        def trace(frame, event, _):
            nonlocal lines
            if f"{os.sep}pyclientgo{os.sep}" not in frame.f_code.co_filename:
                return None
            lines += event == "line"
            if event == "line" and lines == line_number:
                signal.raise_signal(signal.SIGTERM)
            return trace

        with SharedInformerFactory(client) as factory:
            informer = factory.informer(V1ConfigMap, namespaces=[harness.namespace])
            informer.add_handler(on_add=id)
            factory.start()
            factory.wait_for_sync(30)
            previous = signal.signal(signal.SIGTERM, lambda *_: factory.stop()), sys.gettrace()
            sys.settrace(trace)
            try:
                with promptly(), suppress(errors.Stopped):
                    informer.lister.get(harness.key("kept"))
                    informer.add_handler(on_add=id).remove()
                    factory.health()
                    factory.stop()
            finally:
                sys.settrace(previous[1])
                signal.signal(signal.SIGTERM, previous[0])
        assert our_threads() == set()
        return lines >= line_number

    line_number = 1
    while stopped_at(line_number):
        line_number += 3
    assert line_number > 50


def test_stop_does_not_wait_for_a_name_server(harness, monkeypatch):
    asked, answer, resolve = threading.Event(), threading.Event(), socket.getaddrinfo

    def resolve_slowly(*args, **options):
        asked.set()
        answer.wait(60)
        return resolve(*args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_slowly)
    informer = harness.started()
    assert asked.wait(30)
    with promptly():
        informer.stop()
    answer.set()
    assert informer.stop(30)
    assert harness.proxy.requests == []


def test_closing_the_client_stops_its_informers_with_a_reason(harness):
    client = harness.client()
    informer = harness.watching(client=client)
    client.close()
    assert "closed" in str(failure(informer, errors.Stopped))


def get(client):
    return lambda: client.get(V1ConfigMap, "a")


def client_meeting(fault):
    def prepare(harness):
        harness.enter_context(harness.proxy.inject(fault))
        return lambda: harness.client().list(V1ConfigMap)

    return prepare


def client_in_handshake(harness):
    harness.enter_context(harness.proxy.black_hole())
    return get(harness.client())


def throttled_client(harness):
    client = harness.client(qps=0.01, burst=1)
    client.list(V1ConfigMap, namespace=harness.namespace)
    return get(client)


def unsynced(call):
    def prepare(harness):
        harness.enter_context(harness.proxy.inject(faults.hang))
        factory = harness.enter_context(SharedInformerFactory(harness.client()))
        informer, written = factory.informer(V1ConfigMap), harness.put("a")
        factory.start()
        return lambda: call(factory, informer, written)

    return prepare


def with_a_stuck_handler(call):
    def prepare(harness):
        entered, release = threading.Event(), threading.Event()
        harness.put("a")
        informer = harness.watching()
        harness.callback(release.set)
        registration = informer.add_handler(on_add=lambda _: (entered.set(), release.wait(60)))
        assert entered.wait(30)
        return lambda: call(informer, registration)

    return prepare


def empty_queue(harness):
    queue = RateLimitingQueue()
    harness.callback(queue.shutdown)
    return queue.get


def queue_with_work(harness):
    queue = RateLimitingQueue()
    queue.add("a")
    return lambda: queue.shutdown(drain=True)


async def first_event(informer):
    async for event in informer.events():
        return event
    return None


BLOCKING_CALLS = {
    "connect": lambda harness: get(client_that_cannot_connect(harness)),
    "TLS": client_in_handshake,
    "headers": client_meeting(faults.hang),
    "body": client_meeting(faults.cut(then="hang")),
    "Retry-After": client_meeting(faults.status(429, retry_after=60)),
    "throttle": throttled_client,
    "factory.wait_for_sync": unsynced(lambda factory, *_: factory.wait_for_sync(60)),
    "informer.wait_for_sync": unsynced(lambda _, informer, __: informer.wait_for_sync(60)),
    "wait_for": unsynced(lambda _, informer, written: informer.wait_for(written, 60)),
    "synced": unsynced(lambda factory, *_: asyncio.run(factory.synced(60))),
    "events": unsynced(lambda _, informer, __: asyncio.run(first_event(informer))),
    "registration.wait_for_sync": with_a_stuck_handler(lambda _, it: it.wait_for_sync(60)),
    "registration.remove": with_a_stuck_handler(lambda _, it: it.remove(wait=True)),
    "leaving the block": with_a_stuck_handler(lambda informer, _: informer.__exit__()),
    "queue.get": empty_queue,
    "queue.shutdown": queue_with_work,
}


# Python leaves a socket whose handshake was interrupted to the garbage collector.
@pytest.mark.filterwarnings("ignore:unclosed <ssl.SSLSocket:ResourceWarning")
@pytest.mark.parametrize("prepare", BLOCKING_CALLS.values(), ids=BLOCKING_CALLS)
def test_ctrl_c_interrupts(harness, prepare):
    call = prepare(harness)
    with (
        promptly(),
        pytest.raises(KeyboardInterrupt),
        signalled_once_blocked(signal.SIGINT, signal.default_int_handler),
    ):
        call()
    gc.collect()
