"""Behaviour that only `client.aio` has. Its verbs are tested in `test_every_backend`."""

import asyncio
import inspect
import threading

import pytest
from kubernetes.client import V1ConfigMap

from pyclientgo import errors
from pyclientgo.client._aio import THREADS, AsyncClient
from pyclientgo.client._verbs import Verbs
from pyclientgo.testing import eventually
from tests.fake.samples import named
from tests.support.faultproxy import faults


def threads():
    return sum(thread.name == "pyclientgo-aio" for thread in threading.enumerate())


def test_every_verb_is_there_with_the_same_parameters():
    def parameters(owner, name):
        found = inspect.signature(getattr(owner, name)).parameters.values()
        return [(p.name, p.kind, p.default) for p in found]

    for name in (name for name in vars(Verbs) if not name.startswith("_")):
        assert parameters(AsyncClient, name) == parameters(Verbs, name), name


def test_cancelling_aborts_the_request_and_the_write_may_have_been_applied(client, proxy):
    async def main():
        task = asyncio.create_task(client.aio.create(V1ConfigMap, named("a")))
        await asyncio.to_thread(eventually, lambda: client.get(V1ConfigMap, "a"))
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    with proxy.inject(faults.withhold_answer, lambda request: request.is_write):
        asyncio.run(main())
        # Wait 10 s at most, so that the client's own timeout of 30 s cannot be what ends the call.
        eventually(lambda: proxy.writes()[0].finished and not threads(), 10)
    assert len(proxy.writes()) == 1


def test_a_call_that_is_cancelled_while_it_waits_its_turn_is_never_sent(client, proxy):
    async def main():
        tasks = [asyncio.create_task(client.aio.get(V1ConfigMap, "a")) for _ in range(THREADS)]
        await asyncio.to_thread(eventually, lambda: len(proxy.requests) == THREADS)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.aio.create(V1ConfigMap, named("a")), 0.01)
        with client.deadline(0.01), pytest.raises(errors.TransportError, match="timed out"):
            await client.aio.create(V1ConfigMap, named("a"))
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    with proxy.inject(faults.hang):
        asyncio.run(main())
        eventually(lambda: not threads(), 10)
    assert proxy.writes() == []


def test_closing_the_client_ends_its_calls(client, proxy):
    async def main():
        calls = [asyncio.create_task(client.aio.get(V1ConfigMap, "a")) for _ in range(THREADS + 1)]
        await asyncio.to_thread(eventually, lambda: len(proxy.requests) == THREADS)
        client.close()
        return await asyncio.gather(*calls, return_exceptions=True)

    with proxy.inject(faults.hang):
        assert {type(error) for error in asyncio.run(main())} == {errors.Stopped}


def test_a_thousand_calls_share_a_few_threads_and_sockets(client, proxy):
    created, counts = client.create(V1ConfigMap, named("a")), []

    async def call():
        obj = await client.aio.get(V1ConfigMap, "a")
        counts.append(threads())
        return obj

    async def main():
        return await asyncio.gather(*(call() for _ in range(1000)))

    assert asyncio.run(main()) == [created] * 1000
    assert 1 < max(counts) <= THREADS and 1 < proxy.connections <= THREADS
    eventually(lambda: not threads())
