from datetime import timedelta

import pytest

from examples.volcano.garbage_collector import is_candidate, seconds_left
from examples.volcano.models import JOBS, JobPhase
from pyclientgo.testing import FakeClock, eventually
from tests.support.faultproxy import faults
from tests.volcano.build import NOW, job, stamp, view
from tests.volcano.harness import call


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


@pytest.mark.parametrize("phase", [None, *JobPhase])
def test_only_a_finished_job_is_a_candidate(phase):
    found = is_candidate(view(JOBS, job(phase=phase, ttlSecondsAfterFinished=0)))
    assert found == (phase in ("Completed", "Failed", "Terminated"))


def test_a_job_without_a_ttl_or_already_being_deleted_never_expires():
    done = {"phase": "Completed", "finished": ago(100)}
    going = view(JOBS, job(**done, ttlSecondsAfterFinished=1), deletionTimestamp=stamp(NOW))
    assert seconds_left(view(JOBS, job(**done)), NOW) is None
    assert seconds_left(going, NOW) is None


@pytest.mark.parametrize(("age", "left"), [(0, 60), (59, 1), (60, 0), (61, 0), (-30, 90)])
def test_a_job_expires_its_ttl_after_it_finished(age, left, caplog):
    body = job(phase="Failed", finished=ago(age), ttlSecondsAfterFinished=60)
    assert seconds_left(view(JOBS, body), NOW) == left
    assert ("clock skew" in caplog.text) == (age < 0)


@pytest.mark.e2e
class TestOnAServer:
    @pytest.fixture
    def clock(self):
        return FakeClock(NOW)

    @pytest.fixture
    def operator(self, start, clock):
        return start("--controllers=gc-controller", clock=clock)

    @pytest.fixture
    def waiting(self, operator, user, clock):
        """The vcjob `j`, with 60 s left and the collector's timer set."""
        user.create(JOBS, job(ttlSecondsAfterFinished=100))
        finished = user.move("j", "Completed", at=ago(40))
        eventually(lambda: clock.next_deadline == 60)
        return finished

    def test_a_job_is_deleted_in_the_foreground_the_moment_that_it_expires(
        self, operator, user, clock, proxy, waiting, writes
    ):
        clock.advance(59)
        operator.settle()
        assert writes() == []

        clock.advance(1)
        eventually(lambda: user.get(JOBS, "j").deletion_timestamp)
        operator.settle()
        assert user.get(JOBS, "j").finalizers == ("foregroundDeletion",)
        assert [request.json() for request in proxy.writes("jobs")] == [
            {"preconditions": {"uid": waiting.uid}, "propagationPolicy": "Foreground"}
        ]

    def test_jobs_that_expired_before_the_start_are_deleted_and_no_others(self, start, user, clock):
        for name, phase, ttl in [("a", "Failed", 0), ("b", "Aborted", 0), ("c", "Completed", None)]:
            user.create(JOBS, job(name, ttlSecondsAfterFinished=ttl))
            user.move(name, phase, at=NOW)
        operator = start("--controllers=gc-controller", clock=clock)
        operator.settle()
        assert [each.name for each in user.list(JOBS) if each.deletion_timestamp] == ["a"]
        assert [operator.passes(user.key(name)) for name in "bc"] == [0, 0]

    @pytest.mark.parametrize("change", ["raised", "removed", "replaced", "deleted"])
    def test_a_change_that_the_cache_has_not_seen_prevents_the_delete(
        self, operator, user, clock, waiting, writes, change
    ):
        with operator.lagging("jobs"):
            if change in ("raised", "removed"):
                ttl = 1000 if change == "raised" else None
                user.patch(JOBS, "j", spec={"ttlSecondsAfterFinished": ttl})
            else:
                user.delete(JOBS, "j")
            if change == "replaced":
                user.create(JOBS, job(ttlSecondsAfterFinished=0))
            clock.advance(60)
            eventually(lambda: operator.passes(waiting.key) == 2)
            operator.settle(lagging=["Job"])
            assert writes() == []
            assert operator.queue("gc-controller").num_requeues(waiting.key) == 0
            if change == "raised":
                eventually(lambda: clock.next_deadline == 960)

    @pytest.mark.parametrize(
        ("code", "reason", "tries"), [(409, "Conflict", 2), (404, "NotFound", 1)]
    )
    def test_a_delete_is_retried_after_a_conflict_but_not_after_not_found(
        self, operator, proxy, clock, waiting, writes, code, reason, tries
    ):
        refusal = faults.status(code, reason, name="j")
        with proxy.inject(refusal, call("DELETE", "jobs"), times=1):
            clock.advance(60)
            operator.settle()
            clock.advance(1)
            operator.settle()
        assert writes() == [("DELETE", "jobs/j")] * tries

    def test_a_job_without_a_finish_time_is_retried_for_ever_and_never_deleted(
        self, operator, user, clock, writes, caplog
    ):
        key = user.create(JOBS, job(ttlSecondsAfterFinished=0)).key
        user.set_status(JOBS, "j", state={"phase": "Completed"})
        operator.fail_times("gc-controller", key, 20, clock)
        operator.settle()
        assert writes() == []
        assert f"vcjob {key} is finished, but has no status.state.lastTransitionTime" in caplog.text
