"""Finds what is wrong with a Job: either the run's own Job, or an earlier one that blocks it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from examples.cronjob.explain import pods
from examples.cronjob.explain.case import Case, span
from examples.cronjob.explain.causes import Certainty, Finding, Trouble
from examples.cronjob.explain.evidence import GRACE
from examples.cronjob.facts import Job

FACTS_SHOWN = 3  # for each kind of trouble; a Job can have thousands of Pods


def troubles_of(case: Case, jobs: Iterable[Job]) -> list[Finding]:
    """Return one finding for each kind of trouble, the most certain first."""
    found = [finding for job in jobs if job.outcome != "Complete" for finding in _of(case, job)]
    kinds: dict[str, list[Finding]] = {}
    for finding in sorted(found, key=lambda finding: list(Certainty).index(finding.certainty)):
        kinds.setdefault(finding.remedy, []).append(finding)
    merged = []
    for alike in kinds.values():
        facts = [fact for finding in alike[:FACTS_SHOWN] for fact in finding.evidence]
        if len(alike) > FACTS_SHOWN:
            facts.append(f"And {len(alike) - FACTS_SHOWN} more of the kind.")
        merged.append(replace(alike[0], evidence=tuple(facts)))
    return merged


def _of(case: Case, job: Job) -> list[Finding]:
    if job.outcome is None and (pause := list(_paused(job))):
        return pause
    return [*_refused(case, job), *_of_pods(case, job)] or list(_unaccounted(case, job))


def _paused(job: Job) -> Iterator[Finding]:
    if job.source.field("spec", "suspend"):
        fact = f"Job {job.name} is itself suspended, as queueing systems leave a waiting Job."
        yield Trouble.HELD.finding(fact)
    elif job.source.field("spec", "parallelism") == 0:
        yield Trouble.HELD.finding(f"Job {job.name} has a parallelism of 0.")


def _refused(case: Case, job: Job) -> Iterator[Finding]:
    """Report refused Pods, unless a Pod was created since or the Job has all the Pods it needs."""
    own = case.evidence.pods_of(job)
    live = sum(pod.field("status", "phase") in ("Pending", "Running") for pod in own)
    spec, status = job.source.field("spec"), job.source.field("status", default={})
    wanted = spec.get("parallelism", 1)
    wanted = min(wanted, spec.get("completions", wanted) - status.get("succeeded", 0))
    for event in case.evidence.events_on(job.uid, "FailedCreate")[:1]:
        let_in = any((pod.creation_timestamp or event.time) > event.time for pod in own)
        if not let_in and max(live, status.get("active", 0)) < wanted:
            fact = f"The Pods of Job {job.name} are refused. {case.quote(event)}"
            yield Trouble.REFUSED.finding(fact)


def _of_pods(case: Case, job: Job) -> Iterator[Finding]:
    evidence = case.evidence
    own = sorted(evidence.pods_of(job), key=lambda pod: pod.creation_timestamp or case.now)
    phases = [pod.field("status", "phase") for pod in own]
    # A single failed Pod is only a possible cause while its retry is running.
    recovering = "Running" in phases and phases.count("Failed") == 1 and job.outcome is None
    for pod in reversed(own):
        excused = recovering and pod.field("status", "phase") == "Failed"
        for finding in pods.troubles_of(pod, evidence):
            yield replace(finding, certainty=Certainty.POSSIBLE) if excused else finding
    if job.outcome or job.source.field("status", "failed"):
        created = evidence.events_on(job.uid, "SuccessfulCreate")  # "Created pod: NAME"
        names = {event.message.rpartition(" ")[2] for event in created}
        gone = names - {pod.name for pod in own} if evidence.could_read("Pods") else ()
        for name in sorted(gone):
            for finding in pods.troubles_of_deleted(f"{job.source.namespace}/{name}", evidence):
                yield (
                    replace(finding, certainty=Certainty.POSSIBLE)
                    if "Running" in phases
                    else finding
                )


def _unaccounted(case: Case, job: Job) -> Iterator[Finding]:
    if job.outcome:
        return
    status, age = job.source.field("status", default={}), case.now - case.began(job)
    has_had_pods = case.evidence.pods_of(job) or status.get("active") or status.get("succeeded")
    if failed := status.get("failed"):
        fact = f"Job {job.name} counts {failed} failed Pods, and nothing that was read says why."
        yield Trouble.CRASH.finding(fact, Certainty.POSSIBLE)
    elif not has_had_pods and age > GRACE and case.evidence.could_read("Pods"):
        fact = f"Job {job.name} has no Pods after {span(age)}."
        yield Trouble.UNEXPLAINED.finding(fact, Certainty.LIKELY)
