"""A deadline also applies in other tasks and threads, and ends when its block ends."""

import asyncio

import pytest

from pyclientgo.errors import TransportError
from tests.credentials.servers import read_request
from tests.wire.test_answers import MAPS, OBJECT, message


@pytest.fixture
def client(served_by):
    def serve(server, sock):
        while True:
            if "/silent " not in read_request(sock)[0]:
                sock.sendall(message(OBJECT))

    return served_by(serve, timeout=1000)[0]


@pytest.mark.parametrize("way", ["to_thread", "aio", "task"])
def test_it_reaches_other_threads_and_tasks(client, way):
    async def main():
        with client.deadline(0.1):
            if way == "to_thread":
                await asyncio.to_thread(client.get, MAPS, "silent")
            else:
                call = client.aio.get(MAPS, "silent")
                await (asyncio.create_task(call) if way == "task" else call)

    with pytest.raises(TransportError, match="timed out"):
        asyncio.run(main())


def test_overlapping_tasks_keep_their_own_and_leave_none_behind(client):
    async def main():
        first_in, second_in, first_out = (asyncio.Event() for _ in range(3))

        async def first():
            with client.deadline(0):
                first_in.set()
                await second_in.wait()
                with pytest.raises(TransportError, match="timed out"):
                    client.get(MAPS, "a")
            first_out.set()

        async def second():
            await first_in.wait()
            with client.deadline(100):
                client.get(MAPS, "a")
                second_in.set()
                await first_out.wait()
            return client.get(MAPS, "a").name

        assert await asyncio.gather(first(), second()) == [None, "a"]
        assert client.get(MAPS, "a").name == "a"

    asyncio.run(main())
    assert client.get(MAPS, "a").name == "a"


def test_a_task_that_outlives_the_block_is_free_of_it(client):
    async def main():
        with client.deadline(0):
            # The task starts to run only after the block has ended.
            task = asyncio.create_task(client.aio.get(MAPS, "a"))
        return await task

    assert asyncio.run(main()).name == "a"
