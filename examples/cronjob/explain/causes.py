"""The reasons for which a run goes missing, and what to do about each."""

from dataclasses import dataclass
from enum import StrEnum


class Cause(StrEnum):
    SUSPENDED = "suspended"
    DEADLINE_PASSED = "deadline-passed"
    DEADLINE_TOO_SHORT = "deadline-too-short"
    TOO_MANY_MISSED = "too-many-missed"
    BLOCKED = "blocked-by-earlier-job"
    BLOCKER_RETRYING = "earlier-job-keeps-retrying"
    BLOCKER_UNLIMITED = "earlier-job-not-timed-out"
    OUTLASTS_INTERVAL = "run-outlasts-interval"
    JOB_FAILED = "job-failed"
    CONTROLLER_BEHIND = "controller-slow-or-down"
    CLOCK_SKEW = "clock-skew"
    NOT_SCHEDULED = "not-scheduled"
    INVALID_SCHEDULE = "invalid-schedule"
    JOB_REFUSED = "job-refused"
    PODS_NOT_RUNNING = "pods-not-running"
    PASSED_OVER = "passed-over"
    INTERVAL_OVER_DEADLINE = "interval-longer-than-deadline"
    NAME_TAKEN = "name-taken"


class Certainty(StrEnum):
    CERTAIN = "certain"
    LIKELY = "likely"
    POSSIBLE = "possible"


REMEDIES = {
    Cause.SUSPENDED: "Set spec.suspend to false. The latest missed time then starts at once,"
    " unless its starting deadline has passed.",
    Cause.DEADLINE_PASSED: "Start it by hand with `kubectl create job --from=cronjob/NAME JOB`."
    " Raise or remove spec.startingDeadlineSeconds if late is better than never.",
    Cause.DEADLINE_TOO_SHORT: "Raise spec.startingDeadlineSeconds to 60 or more, or remove it.",
    Cause.TOO_MANY_MISSED: "Find what stopped it for so long. Only the controller of Kubernetes"
    " 1.20 and earlier gives up for good; there, set spec.startingDeadlineSeconds.",
    Cause.BLOCKED: "Let the earlier Job end, or delete it. With concurrencyPolicy Replace the"
    " controller does that for you.",
    Cause.BLOCKER_RETRYING: "Read the logs of its failed Pods, and lower backoffLimit in the Job"
    " template: the wait between tries doubles, up to 10 minutes.",
    Cause.BLOCKER_UNLIMITED: "Set activeDeadlineSeconds in the Job template to less than the"
    " interval, so that a hung run cannot block the next.",
    Cause.OUTLASTS_INTERVAL: "Schedule it less often, or make the Job faster.",
    Cause.JOB_FAILED: "Read the logs of its Pods. activeDeadlineSeconds ends a Job even if it has"
    " retries left.",
    Cause.CONTROLLER_BEHIND: "Check that kube-controller-manager runs with its cronjob controller"
    " on. If many CronJobs are due together, spread them out or raise its --kube-api-qps.",
    Cause.CLOCK_SKEW: "Compare the clocks of the control plane and of this machine. A"
    " lastScheduleTime in the future holds back every run until then: clear it.",
    Cause.NOT_SCHEDULED: "Compare the schedule with its next times, and set spec.timeZone. A zone"
    " with no clock changes, such as UTC, never skips a run.",
    Cause.INVALID_SCHEDULE: "Correct spec.schedule or spec.timeZone.",
    Cause.JOB_REFUSED: "Remove what refuses the Job: a quota, an admission rule, a missing"
    " permission or a pending deletion. The controller keeps trying.",
    Cause.PODS_NOT_RUNNING: "The CronJob did its part. Go on with `kubectl describe` on the Job and"
    " its Pods.",
    Cause.PASSED_OVER: "Only the latest missed time is ever started. Start this one by hand if it"
    " matters, and let each run catch up on all outstanding work.",
    Cause.INTERVAL_OVER_DEADLINE: "Remove spec.startingDeadlineSeconds, raise it above the"
    " interval, or write the schedule in five fields.",
    Cause.NAME_TAKEN: "Delete or rename the other Job.",
}


@dataclass(frozen=True, slots=True)
class Finding:
    cause: Cause
    evidence: tuple[str, ...]
    certainty: Certainty = Certainty.CERTAIN

    @property
    def remedy(self) -> str:
        return REMEDIES[self.cause]
