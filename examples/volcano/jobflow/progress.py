"""The state machine: a flow's next status, and the steps that are due. No I/O.

Each step's result is stored in `status.jobStatusList`, where it stays after the vcjob is deleted.
So neither a TTL nor a restart of the controller makes a finished step run again.
"""

from collections.abc import Collection, Iterable
from datetime import datetime

from examples.volcano.jobflow.steps import faults, graph_of, job_name
from examples.volcano.models import (
    FINISHED,
    UNSUCCESSFUL,
    FlowPhase,
    FlowState,
    Job,
    JobCondition,
    JobFlow,
    JobFlowStatus,
    JobPhase,
    JobRecord,
    PhaseSpan,
)
from pyclientgo import Duration, Object


def next_status(flow: Object[JobFlow], jobs: Iterable[Object[Job]], now: datetime) -> JobFlowStatus:
    """Return the status that a Pending or Running flow should have, given its vcjobs."""
    now = now.replace(microsecond=0)  # the precision of the API's timestamps
    records = {record.name: record for record in flow.status.job_status_list or []}
    phases = results(flow.status)
    conditions = {name: c for name, c in (flow.status.conditions or {}).items() if name in phases}

    for job in sorted(jobs, key=lambda job: job.name):
        phase = job.status.state.phase
        if phases.get(job.name) in FINISHED and phase not in FINISHED:
            continue  # A vcjob never leaves a finished phase, so this copy is out of date.
        phases[job.name] = phase
        conditions[job.name] = _condition(job)
        records[job.name] = _record(job, records.get(job.name), now)

    def named(*wanted: str | None) -> list[str] | None:
        return sorted(name for name, phase in phases.items() if phase in wanted) or None

    step_phases = [phases.get(job_name(flow, step)) for step in graph_of(flow)]
    return JobFlowStatus(
        state=FlowState(
            phase=FlowPhase.FAILED
            if faults(flow)
            else next_phase(flow.status.state.phase, step_phases)
        ),
        pending_jobs=named(JobPhase.PENDING),
        running_jobs=named(JobPhase.RUNNING),
        completed_jobs=named(JobPhase.COMPLETED),
        failed_jobs=named(JobPhase.FAILED),
        terminated_jobs=named(JobPhase.TERMINATED),
        un_know_jobs=named(None, JobPhase.ABORTING, JobPhase.ABORTED, JobPhase.RESTARTING),
        conditions=conditions or None,
        job_status_list=list(records.values()) or None,
    )


def next_phase(current: str | None, steps: Collection[str | None]) -> FlowPhase:
    """Return the next phase of a Pending or Running flow, given the phase of each step."""
    if any(phase in UNSUCCESSFUL for phase in steps):
        return FlowPhase.FAILED
    if steps and all(phase == JobPhase.COMPLETED for phase in steps):
        return FlowPhase.SUCCEED
    if current == FlowPhase.RUNNING or JobPhase.RUNNING in steps or JobPhase.COMPLETED in steps:
        return FlowPhase.RUNNING
    return FlowPhase.PENDING


def steps_to_come(
    flow: Object[JobFlow], status: JobFlowStatus, existing: Collection[str]
) -> list[str]:
    """Return the steps that still need a vcjob, in spec order. `existing` holds vcjob names."""
    if flow.deletion_timestamp or status.state.phase not in (FlowPhase.PENDING, FlowPhase.RUNNING):
        return []
    taken = {*existing, *results(status)}
    return [step for step in graph_of(flow) if job_name(flow, step) not in taken]


def steps_due(flow: Object[JobFlow], status: JobFlowStatus, existing: Collection[str]) -> list[str]:
    """Return the steps that still need a vcjob and whose dependencies have all completed."""
    graph, completed = graph_of(flow), set(status.completed_jobs or [])
    return [
        step
        for step in steps_to_come(flow, status, existing)
        if all(job_name(flow, target) in completed for target in graph[step])
    ]


def results(status: JobFlowStatus) -> dict[str, str | None]:
    """Map the name of each vcjob that the status records as finished to its final phase."""
    records = status.job_status_list or []
    return {record.name: record.state for record in records if record.state in FINISHED}


def _condition(job: Object[Job]) -> JobCondition:
    return JobCondition(
        phase=job.status.state.phase,
        create_time=job.creation_timestamp,
        running_duration=job.status.running_duration,
        task_status_count=job.status.task_status_count,
    )


def _record(job: Object[Job], previous: JobRecord | None, now: datetime) -> JobRecord:
    history = previous.running_histories if previous else None
    return JobRecord(
        name=job.name,
        state=job.status.state.phase,
        start_timestamp=job.creation_timestamp,
        end_timestamp=_end_time(job),
        restart_count=job.status.retry_count or None,
        running_histories=_continued(history or [], job.status.state.phase, now) or None,
    )


def _continued(history: list[PhaseSpan], phase: str | None, now: datetime) -> list[PhaseSpan]:
    """Return `history` with an open span for `phase` at its end, or with none if that is None."""
    if history and history[-1].end_timestamp is None:
        if history[-1].state == phase:
            return history
        history = [*history[:-1], history[-1].model_copy(update={"end_timestamp": now})]
    return [*history, PhaseSpan(state=phase, start_timestamp=now)] if phase else history


def _end_time(job: Object[Job]) -> datetime | None:
    start, duration = job.creation_timestamp, job.status.running_duration
    if start is None or duration is None:
        return None
    try:
        return (start + Duration(duration)).replace(microsecond=0)
    except (ValueError, OverflowError):
        return None  # The field is free text, and `conditions` still shows what it says.
