"""Volcano's kinds, with only the fields that this example uses. Updates keep the other fields.

Phases are declared as `str`, not as enums, so that a new phase from a later Volcano still decodes.
"""

from datetime import datetime
from enum import StrEnum

from kubernetes.client import V1ObjectMeta
from pydantic import Field

from pyclientgo import Model, Resource

# A custom resource stores `cpu: 1` as a number, whereas a built-in kind stores a string.
ResourceList = dict[str, str | int | float]


# Job, called "vcjob" to tell it from the batch/v1 kind


class JobPhase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    RESTARTING = "Restarting"
    ABORTING = "Aborting"
    ABORTED = "Aborted"
    COMPLETING = "Completing"
    COMPLETED = "Completed"
    TERMINATING = "Terminating"
    TERMINATED = "Terminated"
    FAILED = "Failed"


# Aborted is in neither set, because an aborted vcjob can be resumed.
UNSUCCESSFUL = frozenset({JobPhase.FAILED, JobPhase.TERMINATED})
FINISHED = UNSUCCESSFUL | {JobPhase.COMPLETED}


class Resources(Model):
    requests: ResourceList = Field(default_factory=dict)


class Container(Model):
    resources: Resources = Field(default_factory=Resources)


class PodSpec(Model):
    containers: list[Container] = Field(default_factory=list)


class PodTemplate(Model):
    spec: PodSpec = Field(default_factory=PodSpec)


class Task(Model):
    replicas: int = 0
    template: PodTemplate = Field(default_factory=PodTemplate)


class JobSpec(Model):
    tasks: list[Task] = Field(default_factory=list)
    ttl_seconds_after_finished: int | None = None


class JobState(Model):
    phase: str | None = None
    last_transition_time: datetime | None = None


class TaskState(Model):
    phase: dict[str, int] | None = None


class JobStatus(Model):
    state: JobState = Field(default_factory=JobState)
    retry_count: int | None = None
    running_duration: str | None = None
    task_status_count: dict[str, TaskState] | None = None


class Job(Model):
    metadata: V1ObjectMeta
    spec: JobSpec = Field(default_factory=JobSpec)
    status: JobStatus = Field(default_factory=JobStatus)


# JobTemplate


class JobTemplateStatus(Model):
    job_depends_on_list: list[str] | None = None


class JobTemplate(Model):
    """The spec is not declared, because it is only ever copied whole into a vcjob."""

    metadata: V1ObjectMeta
    status: JobTemplateStatus = Field(default_factory=JobTemplateStatus)


# JobFlow


class FlowPhase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEED = "Succeed"
    FAILED = "Failed"
    TERMINATING = "Terminating"


class DependsOn(Model):
    targets: list[str] = Field(default_factory=list)
    probe: dict[str, object] | None = None


class StepPatch(Model):
    job_spec: dict[str, object] | None = None


class Step(Model):
    name: str
    depends_on: DependsOn = Field(default_factory=DependsOn)
    patch: StepPatch = Field(default_factory=StepPatch)


class JobFlowSpec(Model):
    flows: list[Step] = Field(default_factory=list)
    job_retain_policy: str | None = None


class JobCondition(Model):
    phase: str | None = None
    create_time: datetime | None = None
    running_duration: str | None = None
    task_status_count: dict[str, TaskState] | None = None


class PhaseSpan(Model):
    state: str | None = None
    start_timestamp: datetime | None = None
    end_timestamp: datetime | None = None


class JobRecord(Model):
    name: str = ""
    state: str | None = None
    start_timestamp: datetime | None = None
    end_timestamp: datetime | None = None
    restart_count: int | None = None
    running_histories: list[PhaseSpan] | None = None


class FlowState(Model):
    phase: str | None = None


class JobFlowStatus(Model):
    state: FlowState = Field(default_factory=FlowState)
    pending_jobs: list[str] | None = None
    running_jobs: list[str] | None = None
    completed_jobs: list[str] | None = None
    failed_jobs: list[str] | None = None
    terminated_jobs: list[str] | None = None
    un_know_jobs: list[str] | None = None
    conditions: dict[str, JobCondition] | None = None
    job_status_list: list[JobRecord] | None = None


class JobFlow(Model):
    metadata: V1ObjectMeta
    spec: JobFlowSpec = Field(default_factory=JobFlowSpec)
    status: JobFlowStatus = Field(default_factory=JobFlowStatus)


# PodGroup


class NetworkTopology(Model):
    mode: str | None = None
    highest_tier_allowed: int | None = None


class PodGroupSpec(Model):
    min_member: int | None = None
    min_resources: ResourceList | None = None
    queue: str | None = None
    priority_class_name: str | None = None
    network_topology: NetworkTopology | None = None


class PodGroupStatus(Model):
    phase: str | None = None


class PodGroup(Model):
    metadata: V1ObjectMeta
    spec: PodGroupSpec = Field(default_factory=PodGroupSpec)
    status: PodGroupStatus = Field(default_factory=PodGroupStatus)


JOBS = Resource("batch.volcano.sh/v1alpha1", "Job", plural="jobs", model=Job)
JOB_TEMPLATES = Resource(
    "flow.volcano.sh/v1alpha1", "JobTemplate", plural="jobtemplates", model=JobTemplate
)
JOB_FLOWS = Resource("flow.volcano.sh/v1alpha1", "JobFlow", plural="jobflows", model=JobFlow)
POD_GROUPS = Resource(
    "scheduling.volcano.sh/v1beta1", "PodGroup", plural="podgroups", model=PodGroup
)

# A vcjob has each of these as a label and as an annotation. The values are `<namespace>.<name>`.
CREATED_BY_TEMPLATE = "volcano.sh/createdByJobTemplate"
CREATED_BY_FLOW = "volcano.sh/createdByJobFlow"
