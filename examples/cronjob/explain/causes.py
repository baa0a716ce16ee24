"""The reasons why a run is missed or goes wrong, and the remedy for each."""

from dataclasses import dataclass
from enum import Enum, StrEnum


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
    PODS_FAILING = "pods-failing"
    SIDECAR_RUNNING = "sidecar-still-running"
    SCHEDULE_EDITED = "schedule-edited"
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
    Cause.PODS_FAILING: "Read the container's log with `kubectl logs POD -c CONTAINER`, adding"
    " --previous if it has been restarted.",
    Cause.SIDECAR_RUNNING: "A Job ends only when all its containers have. Move a helper to"
    " initContainers with restartPolicy Always, and Kubernetes stops it after the others.",
    Cause.SCHEDULE_EDITED: "Nothing is broken: a new schedule waits for its next time. If something"
    " else wakes the controller first, it starts the latest past time late. To run it now, use"
    " `kubectl create job --from=cronjob/NAME JOB`.",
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
    advice: str | None = None  # if set, it replaces the cause's general remedy

    @property
    def remedy(self) -> str:
        return self.advice or REMEDIES[self.cause]


class Trouble(Enum):
    """The ways in which a Job's Pods go wrong. Each value is a cause and its specific advice."""

    REFUSED = (
        Cause.PODS_NOT_RUNNING,
        "Remove what refuses the Pods: a quota, an admission rule or a missing ServiceAccount. The"
        " Job keeps trying.",
    )
    HELD = (Cause.PODS_NOT_RUNNING, "Release it, or ask whatever holds it why it has not.")
    UNSCHEDULABLE = (
        Cause.PODS_NOT_RUNNING,
        "Give it what the scheduler misses, or relax the requests, selectors and volume claims in"
        " the Job template.",
    )
    IMAGE = (
        Cause.PODS_NOT_RUNNING,
        "Check the image's name and tag, imagePullSecrets, and that the node reaches the registry.",
    )
    CONFIGURATION = (
        Cause.PODS_NOT_RUNNING,
        "Create the ConfigMap, Secret or key that is missing, or correct the container's command"
        " or securityContext in the Job template.",
    )
    VOLUME = (
        Cause.PODS_NOT_RUNNING,
        "Create the ConfigMap or Secret that the volume needs, or check its storage driver.",
    )
    INIT = (Cause.PODS_NOT_RUNNING, "See what it waits for, with `kubectl logs POD -c CONTAINER`.")
    NODE = (Cause.PODS_NOT_RUNNING, "Check the Pod's node, with `kubectl describe node`.")
    UNEXPLAINED = (Cause.PODS_NOT_RUNNING, None)
    OUT_OF_MEMORY = (
        Cause.PODS_FAILING,
        "Raise the container's memory request and limit in the Job template, or make it use less.",
    )
    EVICTED = (
        Cause.PODS_FAILING,
        "Request the memory and storage that it really uses, or raise its priority. A"
        " podFailurePolicy that ignores DisruptionTarget keeps drains from using up its retries.",
    )
    CRASH = (Cause.PODS_FAILING, None)
    SIDECAR = (Cause.SIDECAR_RUNNING, None)

    def finding(self, fact: str, certainty: Certainty = Certainty.CERTAIN) -> Finding:
        cause, advice = self.value
        return Finding(cause, (fact,), certainty, advice)
