import math

import pytest

from pyclientgo.workqueue import (
    BucketRateLimiter,
    ExponentialRateLimiter,
    FastSlowRateLimiter,
    MaxOfRateLimiter,
    MaxWaitRateLimiter,
    default_controller_rate_limiter,
)


def waits(limiter, count, item="a"):
    return [limiter.when(item) for _ in range(count)]


def test_exponential_waits_double_per_item_up_to_the_cap():
    limiter = ExponentialRateLimiter(base=1, cap=10)
    assert waits(limiter, 6) == [1, 2, 4, 8, 10, 10]
    assert waits(limiter, 1, "b") == [1]
    assert limiter.num_requeues("a") == 6
    limiter.forget("a")
    assert (limiter.num_requeues("a"), limiter.when("a"), limiter.when("b")) == (0, 1, 2)


def test_exponential_waits_run_from_a_millisecond_to_1000_seconds_and_never_overflow():
    seen = waits(ExponentialRateLimiter(), 3000)
    assert (seen[0], seen[-1]) == (0.001, 1000)


def test_the_bucket_is_shared_starts_full_and_piles_up_waits(fake_clock):
    limiter = BucketRateLimiter(qps=2, burst=2, clock=fake_clock)
    assert [limiter.when(item) for item in "abcde"] == [0, 0, 0.5, 1, 1.5]
    limiter.forget("e")
    assert (limiter.num_requeues("e"), limiter.when("e")) == (0, 2)


def test_the_bucket_refills_no_further_than_its_burst(fake_clock):
    limiter = BucketRateLimiter(qps=2, burst=2, clock=fake_clock)
    waits(limiter, 3)
    fake_clock.advance(1)
    assert waits(limiter, 2) == [0, 0.5]
    fake_clock.advance(1000)
    assert waits(limiter, 3) == [0, 0, 0.5]


def test_fast_waits_turn_slow_until_forgotten():
    limiter = FastSlowRateLimiter(fast=1, slow=9, fast_attempts=2)
    assert waits(limiter, 4) == [1, 1, 9, 9]
    limiter.forget("a")
    assert waits(limiter, 1) == [1]


def test_max_of_asks_and_forgets_in_every_member():
    members = [FastSlowRateLimiter(3, 1, 3), ExponentialRateLimiter(base=1)]
    limiter = MaxOfRateLimiter(*members)
    assert waits(limiter, 4) == [3, 3, 4, 8]
    members[1].when("a")
    assert limiter.num_requeues("a") == 5
    limiter.forget("a")
    assert [member.num_requeues("a") for member in members] == [0, 0]


def test_max_wait_clamps_and_passes_the_rest_through():
    limiter = MaxWaitRateLimiter(ExponentialRateLimiter(base=1), max_wait=3)
    assert (waits(limiter, 4), limiter.num_requeues("a")) == ([1, 2, 3, 3], 4)
    limiter.forget("a")
    assert limiter.when("a") == 1


def test_the_controller_default_backs_off_per_item_and_overall(fake_clock):
    assert waits(default_controller_rate_limiter(fake_clock), 3) == [0.005, 0.01, 0.02]
    limiter = default_controller_rate_limiter(fake_clock)
    assert [limiter.when(n) for n in range(102)] == pytest.approx([0.005] * 100 + [0.1, 0.2])


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: ExponentialRateLimiter(base=-1), ValueError, "base"),
        (lambda: ExponentialRateLimiter(cap=math.nan), ValueError, "cap"),
        (lambda: ExponentialRateLimiter(base=2, cap=1), ValueError, "cap"),
        (lambda: ExponentialRateLimiter(base="5ms"), TypeError, "base"),
        (lambda: BucketRateLimiter(qps=0), ValueError, "qps"),
        (lambda: BucketRateLimiter(burst=0), ValueError, "burst"),
        (lambda: BucketRateLimiter(burst=1.5), TypeError, "burst"),
        (lambda: FastSlowRateLimiter(1, -1, 1), ValueError, "slow"),
        (lambda: FastSlowRateLimiter(1, 1, -1), ValueError, "fast_attempts"),
        (lambda: MaxOfRateLimiter(), ValueError, "at least one"),
        (lambda: MaxOfRateLimiter(ExponentialRateLimiter), TypeError, "limiter"),
        (lambda: MaxWaitRateLimiter(ExponentialRateLimiter(), -1), ValueError, "max_wait"),
    ],
)
def test_a_bad_setting_is_named_at_construction(build, error, cause):
    with pytest.raises(error, match=cause):
        build()
