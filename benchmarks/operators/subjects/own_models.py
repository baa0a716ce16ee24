"""Every spec and status field of the benchmark's Deployments, as a CRD's author would model it.

No official model is used. The models declare no `metadata`, because `Object` has properties such as
`name` and `generation` for all that the operator needs.
"""

from datetime import datetime
from typing import Literal

from pydantic import Field

from pyclientgo import Model, Resource


class KeyReference(Model):
    name: str
    key: str


class FieldReference(Model):
    api_version: str = "v1"
    field_path: str


class VariableSource(Model):
    secret_key_ref: KeyReference | None = None
    field_ref: FieldReference | None = None


class Variable(Model):
    name: str
    value: str | None = None
    value_from: VariableSource | None = None


class Port(Model):
    name: str | None = None
    container_port: int = Field(ge=1, le=65535)
    protocol: Literal["TCP", "UDP", "SCTP"] = "TCP"


class Resources(Model):
    limits: dict[str, str] = Field(default_factory=dict)
    requests: dict[str, str] = Field(default_factory=dict)


class HttpGet(Model):
    path: str = "/"
    port: int | str
    scheme: Literal["HTTP", "HTTPS"] = "HTTP"


class Probe(Model):
    http_get: HttpGet | None = None
    initial_delay_seconds: int = 0
    timeout_seconds: int = 1
    period_seconds: int = 10
    success_threshold: int = 1
    failure_threshold: int = 3


class VolumeMount(Model):
    name: str
    mount_path: str
    read_only: bool = False


class Capabilities(Model):
    drop: list[str] = Field(default_factory=list)


class ContainerSecurity(Model):
    allow_privilege_escalation: bool | None = None
    read_only_root_filesystem: bool | None = None
    capabilities: Capabilities | None = None


class Container(Model):
    name: str
    image: str
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    args: list[str] = Field(default_factory=list)
    env: list[Variable] = Field(default_factory=list)
    ports: list[Port] = Field(default_factory=list)
    resources: Resources | None = None
    liveness_probe: Probe | None = None
    readiness_probe: Probe | None = None
    volume_mounts: list[VolumeMount] = Field(default_factory=list)
    security_context: ContainerSecurity | None = None
    termination_message_path: str | None = None
    termination_message_policy: str | None = None


class ConfigMapVolume(Model):
    name: str
    default_mode: int = 0o644


class EmptyDirVolume(Model):
    size_limit: str | None = None


class Volume(Model):
    name: str
    config_map: ConfigMapVolume | None = None
    empty_dir: EmptyDirVolume | None = None


class PodSecurity(Model):
    run_as_non_root: bool | None = None
    run_as_user: int | None = None


class PodSpec(Model):
    containers: list[Container]
    volumes: list[Volume] = Field(default_factory=list)
    restart_policy: str = "Always"
    termination_grace_period_seconds: int = 30
    dns_policy: str = "ClusterFirst"
    scheduler_name: str | None = None
    security_context: PodSecurity | None = None


class TemplateMetadata(Model):
    creation_timestamp: datetime | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)


class PodTemplate(Model):
    metadata: TemplateMetadata | None = None
    spec: PodSpec


class Selector(Model):
    match_labels: dict[str, str]


class RollingUpdate(Model):
    max_unavailable: int | str = "25%"
    max_surge: int | str = "25%"


class Strategy(Model):
    type: Literal["RollingUpdate", "Recreate"] = "RollingUpdate"
    rolling_update: RollingUpdate | None = None


class DeploymentSpec(Model):
    replicas: int = Field(default=1, ge=0)
    selector: Selector
    template: PodTemplate
    strategy: Strategy | None = None
    revision_history_limit: int = 10
    progress_deadline_seconds: int = 600


class Condition(Model):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str = ""
    message: str = ""
    last_update_time: datetime | None = None
    last_transition_time: datetime | None = None


class DeploymentStatus(Model):
    observed_generation: int | None = None
    replicas: int = 0
    updated_replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    conditions: list[Condition] = Field(default_factory=list)


class Deployment(Model):
    spec: DeploymentSpec
    status: DeploymentStatus | None = None


class ConfigMap(Model):
    data: dict[str, str] = Field(default_factory=dict)


DEPLOYMENTS = Resource("apps/v1", "Deployment", model=Deployment)
CONFIG_MAPS = Resource("v1", "ConfigMap", model=ConfigMap)
