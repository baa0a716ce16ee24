"""Waiting for one object to satisfy a predicate, on a thread and in asyncio."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pyclientgo.errors import Stopped, WaitTimeout
from pyclientgo.testing import eventually
from tests.informers.feeding import value


@pytest.fixture(params=["wait_until", "until"])
def wait(request):
    if request.param == "wait_until":
        return lambda informer, *args: informer.wait_until(*args)
    return lambda informer, *args: asyncio.run(informer.until(*args))


@pytest.fixture
def pool(feeder):
    with ThreadPoolExecutor(1) as pool:
        yield pool
        feeder.close()  # which ends a wait that a failed test has left


def followers(informer):
    return informer._cache.followers.all()


def test_what_holds_already_is_returned_even_with_no_time_to_wait(feeder, wait):
    written, informer = feeder.put("n/a"), feeder.synced()
    assert wait(informer, "n/a", lambda obj: obj, 0) == written
    assert wait(informer, "n/b", lambda obj: obj is None, 0) is None
    assert followers(informer) == []


def test_the_predicate_sees_every_state_of_its_key_however_slow_it_is(feeder, wait):
    informer, seen = feeder.synced(), []

    def is_three(obj):
        if not seen:  # the cache moves on meanwhile, so no lock is held
            for key, state in [("n/a", "1"), ("n/other", "9"), ("n/a", "2")]:
                feeder.put(key, state)
            feeder.delete("n/a")
            feeder.put("n/a", "3")
            informer.wait_for(feeder.put("n/a", "4"), 30)
        seen.append(obj and value(obj))
        return seen[-1] == "3"

    assert value(wait(informer, "n/a", is_three, 30)) == "3"
    assert seen == [None, "1", "2", None, "3"]


def test_a_relist_shows_a_new_uid_as_an_absence_and_repeats_nothing(feeder, wait, pool):
    feeder.put("n/a")
    informer, seen = feeder.synced(), []

    def is_two(obj):
        seen.append(obj and value(obj))
        return seen[-1] == "2"

    waiting = pool.submit(wait, informer, "n/a", is_two, 30)
    eventually(lambda: seen)
    with feeder.source.outage():
        other = feeder.put("n/other")
    informer.wait_for(other, 30)
    with feeder.source.outage():
        feeder.delete("n/a")
        feeder.put("n/a", "2")
    waiting.result(30)
    assert seen == ["1", None, "2"]


def test_an_unsynced_cache_is_not_taken_for_an_absence(feeder, wait, pool):
    feeder.put("n/a")
    informer, seen = feeder.informer(namespaces=["m", "n"]), []
    with pytest.raises(WaitTimeout, match=r"not synced.*never started"):
        wait(informer, "n/a", seen.append, 0.01)
    waiting = pool.submit(wait, informer, "n/a", lambda obj: seen.append(obj) or True, 30)
    eventually(lambda: followers(informer))
    informer.start()
    assert [waiting.result(30)] == seen == [informer.lister.get("n/a")]


@pytest.mark.parametrize("error", [KeyError, TimeoutError])
def test_the_predicates_error_is_passed_on(feeder, wait, error):
    def fail(obj):
        raise error("mine")

    informer = feeder.synced()
    with pytest.raises(error, match="mine"):
        wait(informer, "n/a", fail, 30)
    assert followers(informer) == []


def test_a_key_that_never_stops_changing_does_not_outlast_the_timeout(feeder, wait):
    def change_it_again(obj):
        informer.wait_for(feeder.put("n/a"), 30)

    informer = feeder.synced()
    with pytest.raises(WaitTimeout, match=r"n/a did not satisfy the predicate in 0\.05 s"):
        wait(informer, "n/a", change_it_again, 0.05)


def test_a_stop_ends_the_wait_and_later_ones(feeder, wait, pool):
    informer, seen = feeder.synced(), []
    waiting = pool.submit(wait, informer, "n/a", seen.append)
    eventually(lambda: seen)
    informer.stop()
    assert isinstance(waiting.exception(30), Stopped)
    with pytest.raises(Stopped):
        wait(informer, "n/a", lambda obj: obj is None)


def test_bad_arguments_are_refused(feeder, wait):
    async def coroutine(obj): ...

    informer = feeder.synced()
    for arguments, error, words in [
        (("a/b/c", bool), ValueError, "more than one '/'"),
        ((feeder.put("n/a"), bool), TypeError, "obj.key"),
        (("n/a", coroutine), TypeError, "async def"),
        (("n/a", lambda obj: coroutine(obj)), TypeError, "returned a coroutine"),
        (("n/a", lambda: True), TypeError, r"called with \(obj\)"),
        (("n/a", bool, -1), ValueError, "timeout"),
    ]:
        with pytest.raises(error, match=words):
            wait(informer, *arguments)


def test_a_long_batch_does_not_block_the_loop_and_a_cancelled_task_leaves_nothing(feeder):
    entered, release = threading.Event(), threading.Event()
    informer = feeder.synced()
    feeder.callback(release.set)
    informer.add_index("slow", lambda obj: [str((entered.set(), release.wait(60)))])
    feeder.put("n/a")
    assert entered.wait(30)

    async def main():
        cancelled, kept = (asyncio.create_task(informer.until("n/a", bool, 30)) for _ in range(2))
        await asyncio.sleep(0)
        cancelled.cancel()
        await asyncio.gather(cancelled, return_exceptions=True)
        release.set()
        return await kept

    assert asyncio.run(main()).key == "n/a"
    assert followers(informer) == []
