"""Finds what is wrong with one Pod, from its status and its events."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from kubernetes.client import V1Pod

from examples.cronjob.explain.case import span
from examples.cronjob.explain.causes import Certainty, Finding, Trouble
from examples.cronjob.explain.evidence import GRACE, Event, Evidence
from examples.cronjob.facts import timestamp
from pyclientgo import Object

SLOW_START = timedelta(minutes=5)  # a large image can take minutes to pull
LONGEST_MESSAGE = 400

_WAITING_ITS_TURN = (None, "ContainerCreating", "PodInitializing")
_SETTING_UP = {
    "FailedMount": Trouble.VOLUME,
    "FailedAttachVolume": Trouble.VOLUME,
    "FailedMapVolume": Trouble.VOLUME,
    "FailedCreatePodSandBox": Trouble.NODE,
    "NetworkNotReady": Trouble.NODE,
}
_TROUBLE_BY_REASON = _SETTING_UP | {
    "FailedScheduling": Trouble.UNSCHEDULABLE,
    "Failed": Trouble.CONFIGURATION,
    "BackOff": Trouble.CRASH,
    "Evicted": Trouble.EVICTED,
    "Preempted": Trouble.EVICTED,
    "TaintManagerEviction": Trouble.EVICTED,
}


class Container:
    """A container's status, together with its spec."""

    def __init__(self, pod: Object[V1Pod], status: dict[str, Any], *, init: bool) -> None:
        specs = pod.field("spec", "initContainers" if init else "containers", default=[])
        self.name: str = status["name"]
        self.spec: dict[str, Any] = next((s for s in specs if s["name"] == self.name), {})
        self.status, self.init = status, init
        self.sidecar = init and self.spec.get("restartPolicy") == "Always"
        self.waiting, self.running, self.ended = (
            status.get("state", {}).get(state) for state in ("waiting", "running", "terminated")
        )
        role = "sidecar" if self.sidecar else "init container" if init else "container"
        self.title = f"Pod {pod.name}: {role} {self.name}"


def troubles_of(pod: Object[V1Pod], evidence: Evidence) -> list[Finding]:
    """Return the Pod's troubles. A Pod that is working, has succeeded or is brand new has none."""
    if pod.field("status", "phase") == "Succeeded":
        return []
    if removal := list(_removed(pod, evidence)):
        return removal  # its containers were killed, so their exit codes mean nothing
    containers = [
        Container(pod, status, init=name == "initContainerStatuses")
        for name in ("initContainerStatuses", "containerStatuses")
        for status in pod.field("status", name, default=[])
    ]
    found = [
        *_unschedulable(pod),
        *(finding for container in containers for finding in _cannot_start(container)),
        *_failures(pod, containers, evidence),
        *_outliving(pod, containers, evidence.now),
    ]
    return found or list(_still_pending(pod, containers, evidence))


def troubles_of_deleted(key: str, evidence: Evidence) -> Iterator[Finding]:
    """Diagnose a deleted Pod from its events. A Job deletes its running Pods when it fails."""
    events = evidence.events_on_pod(key, *_TROUBLE_BY_REASON)
    # Prefer "Failed to pull image" to the kubelet's later events, which give no detail.
    pulls = [event for event in events if event.message.startswith("Failed to pull image")]
    for event in (pulls or events)[:1]:
        trouble = (
            Trouble.IMAGE if "image" in event.message.lower() else _TROUBLE_BY_REASON[event.reason]
        )
        fact = f"Pod {key.partition('/')[2]} is gone. {_quoted(event)}"
        yield trouble.finding(fact, Certainty.LIKELY)


def _removed(pod: Object[V1Pod], evidence: Evidence) -> Iterator[Finding]:
    status = pod.field("status", default={})
    disruption = _condition(pod, "DisruptionTarget", "True")
    deadline = pod.deletion_timestamp  # the end of its grace period
    if deadline and evidence.now - deadline > GRACE and status.get("phase") != "Failed":
        fact = f"Pod {pod.name} should have stopped {span(evidence.now - deadline)} ago."
        yield Trouble.NODE.finding(fact)
    elif status.get("phase") == "Unknown" or _lost_its_node(pod, evidence):
        yield Trouble.NODE.finding(f"Pod {pod.name} is on a node that has stopped reporting.")
    elif status.get("reason") == "DeadlineExceeded":
        yield Trouble.CRASH.finding(f"Pod {pod.name} was stopped ({_why(status)}).")
    elif status.get("phase") == "Failed" and status.get("reason"):
        yield Trouble.EVICTED.finding(f"Pod {pod.name} was ended by its node ({_why(status)}).")
    elif disruption:
        yield Trouble.EVICTED.finding(f"Pod {pod.name} was evicted ({_why(disruption)}).")


def _lost_its_node(pod: Object[V1Pod], evidence: Evidence) -> bool:
    """When a node stops reporting, its Pods turn unready but their containers still look ready."""
    unready = _condition(pod, "Ready", "False") and _condition(pod, "ContainersReady", "True")
    return bool(unready and evidence.events_on(pod.uid, "NodeNotReady"))


def _unschedulable(pod: Object[V1Pod]) -> Iterator[Finding]:
    if condition := _condition(pod, "PodScheduled", "False"):
        gated = condition.get("reason") == "SchedulingGated"
        why = condition.get("message") or _why(condition)
        trouble = Trouble.HELD if gated else Trouble.UNSCHEDULABLE
        yield trouble.finding(f"Pod {pod.name} is Pending: {why}")


def _cannot_start(container: Container) -> Iterator[Finding]:
    reason = (container.waiting or {}).get("reason")
    if reason in _WAITING_ITS_TURN or (reason == "CrashLoopBackOff" and _failure(container)):
        return
    fact = f"{container.title} cannot start ({_why(container.waiting)})."
    if "Image" in reason or reason in ("RegistryUnavailable", "SignatureValidationFailed"):
        yield Trouble.IMAGE.finding(fact)
    else:
        yield (Trouble.CRASH if reason == "CrashLoopBackOff" else Trouble.CONFIGURATION).finding(
            fact
        )


def _failure(container: Container) -> dict[str, Any] | None:
    """Return the container's last termination, or None unless it had a non-zero exit code."""
    end = container.ended or container.status.get("lastState", {}).get("terminated")
    return end if end and end.get("exitCode") else None


def _failures(
    pod: Object[V1Pod], containers: list[Container], evidence: Evidence
) -> Iterator[Finding]:
    over = pod.field("status", "phase") == "Failed"
    over = over or all(container.ended for container in containers if not container.init)
    for container in containers:
        end, restarts = _failure(container), container.status.get("restartCount", 0)
        # The node may have removed the previous container, and with it the exit status.
        forgotten = (
            restarts and container.running is not None and not container.status.get("lastState")
        )
        if end is None and not forgotten:
            continue
        trouble = Trouble.CRASH
        if end is None:
            fact = "has failed before, and its node no longer says how"
        elif end.get("reason") == "OOMKilled":
            limit = container.spec.get("resources", {}).get("limits", {}).get("memory")
            setting = f"a memory limit of {limit}" if limit else "no memory limit"
            trouble, fact = Trouble.OUT_OF_MEMORY, f"was OOMKilled, with {setting}"
        elif pod.deletion_timestamp or (container.sidecar and over):
            continue  # it was told to stop
        elif end.get("reason") in ("StartError", "ContainerCannotRun"):
            trouble, fact = Trouble.CONFIGURATION, f"could not be run ({_why(end)})"
        else:
            fact = f"exited with status {end['exitCode']} ({_why(end)})"
        facts = [f"{container.title} {fact}."]
        if restarts:
            waiting = (container.waiting or {}).get("reason")
            facts.append(
                f"Restarts so far: {restarts}.{f' It is in {waiting}.' if waiting else ''}"
            )
            probes = evidence.events_on(pod.uid, "Unhealthy")
            facts += [_quoted(e) for e in probes if not e.message.startswith("Readiness")][:1]
        recovered = container.running is not None and restarts < 2 and trouble is Trouble.CRASH
        yield trouble.finding(
            " ".join(facts), Certainty.POSSIBLE if recovered else Certainty.CERTAIN
        )


def _outliving(pod: Object[V1Pod], containers: list[Container], now: datetime) -> Iterator[Finding]:
    """Report a container that runs on after another has ended, and so keeps the Job from ending.

    Native sidecars do not count, because Kubernetes stops them itself.
    """
    restarted = pod.field("spec", "restartPolicy") != "Never"
    ordinary = [container for container in containers if not container.init]
    done = [each for each in ordinary if each.ended and not (restarted and _failure(each))]
    running = ", ".join(each.name for each in ordinary if each.running is not None)
    if not done or not running or pod.deletion_timestamp:
        return
    # The main container is the one in kubectl's annotation, or else by convention the first.
    first = pod.field("spec", "containers")[0]["name"]
    main = pod.annotations.get("kubectl.kubernetes.io/default-container", first)
    ended = next((each for each in done if each.name == main), done[0])
    wait = now - (timestamp(ended.ended.get("finishedAt")) or now)
    yield Trouble.SIDECAR.finding(
        f"{ended.title} ended {span(wait)} ago, but {running} is still running.",
        Certainty.LIKELY if ended.name == main and wait > GRACE else Certainty.POSSIBLE,
    )


def _still_pending(
    pod: Object[V1Pod], containers: list[Container], evidence: Evidence
) -> Iterator[Finding]:
    """Explain a Pending Pod whose status shows no fault. Volume and probe errors are in events."""
    if pod.field("status", "phase") != "Pending" or pod.deletion_timestamp:
        return
    age = evidence.now - (pod.creation_timestamp or evidence.now)
    awaited = [
        each
        for each in containers
        if each.init
        and each.running is not None
        and not (each.sidecar and each.status.get("started"))
    ]
    is_set_up = _condition(pod, "PodReadyToStartContainers", "True") or any(
        each.waiting is None for each in containers
    )
    if not is_set_up and (events := evidence.events_on(pod.uid, *_SETTING_UP)):
        fact = f"Pod {pod.name} is Pending. {_quoted(events[0])}"
        yield _SETTING_UP[events[0].reason].finding(fact)
    elif awaited:
        container = awaited[0]
        took = evidence.now - (timestamp(container.running.get("startedAt")) or evidence.now)
        probes = evidence.events_on(pod.uid, "Unhealthy")[:1] if container.sidecar else []
        goal = "passed its startup probe" if container.sidecar else "finished"
        fact = f"{container.title} has not {goal} after {span(took)}, and the others wait for it."
        if took > GRACE:  # an init container may just be slow
            certainty = Certainty.LIKELY if probes else Certainty.POSSIBLE
            yield Trouble.INIT.finding(" ".join([fact, *map(_quoted, probes)]), certainty)
    elif age > GRACE:
        node = pod.field("spec", "nodeName")
        where = f"on node {node}" if node else "with no word from a scheduler"
        yield Trouble.UNEXPLAINED.finding(
            f"Pod {pod.name} has been Pending for {span(age)}, {where}.",
            Certainty.LIKELY if age > SLOW_START else Certainty.POSSIBLE,
        )


def _condition(pod: Object[V1Pod], kind: str, status: str) -> dict[str, str] | None:
    conditions = pod.field("status", "conditions", default=[])
    return next((c for c in conditions if (c["type"], c["status"]) == (kind, status)), None)


def _why(state: dict[str, Any]) -> str:
    message = state.get("message", "").strip().removesuffix(".")
    if len(message) > LONGEST_MESSAGE:  # a container may leave the end of its log here
        message = f"{message[: LONGEST_MESSAGE // 2]} ... {message[-LONGEST_MESSAGE // 2 :]}"
    return ": ".join(filter(None, (state.get("reason"), message))) or "no reason given"


def _quoted(event: Event) -> str:
    return f"Event {event.reason}: {event.message}"
