"""What a flow's spec asks for: its graph of steps, and the vcjob of each. No I/O."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from examples.volcano.models import CREATED_BY_FLOW, CREATED_BY_TEMPLATE, JobFlow, JobTemplate
from pyclientgo import Object

MAX_LABEL_LENGTH = 63

Graph = dict[str, set[str]]


def graph_of(flow: Object[JobFlow]) -> Graph:
    """The targets of each step, in list order. Entries with the same name are one step."""
    graph: Graph = {}
    for step in flow.spec.flows:
        graph.setdefault(step.name, set()).update(step.depends_on.targets)
    return graph


def faults(flow: Object[JobFlow]) -> list[str]:
    """The reasons why the flow could never finish; empty if it is valid."""
    graph = graph_of(flow)
    found = [
        f"step {step} depends on {target}, which is not a step"
        for step, targets in graph.items()
        for target in sorted(targets - graph.keys())
    ]
    found += [f"steps form a cycle: {' -> '.join(cycle)}" for cycle in _cycles(graph)]
    found += [
        f"step {step} needs the label {label}={value}, which is over {MAX_LABEL_LENGTH} characters"
        for step in graph
        for label, value in _origin(flow, step).items()
        if len(value) > MAX_LABEL_LENGTH
    ]
    return found


def unsupported_fields(flow: Object[JobFlow]) -> list[str]:
    """Fields that the CRD accepts but that neither Volcano's controller nor this one applies."""
    return [
        f"{field} of step {step.name}"
        for step in flow.spec.flows
        for field, value in (
            ("patch.jobSpec", step.patch.job_spec),
            ("dependsOn.probe", step.depends_on.probe),
        )
        if value is not None
    ]


def job_name(flow: Object[JobFlow], step: str) -> str:
    """A fixed name, so that the server itself refuses a second copy of a step."""
    return f"{flow.name}-{step}"


def new_job(flow: Object[JobFlow], template: Object[JobTemplate]) -> dict[str, Any]:
    """The vcjob for the step that is named after `template`."""
    name, origin = job_name(flow, template.name), _origin(flow, template.name)
    return {
        "metadata": {"name": name, "labels": origin, "annotations": origin},
        # The stored JSON rather than a model, which would drop the fields that it does not know.
        "spec": template.field("spec", default={}),
    }


def _origin(flow: Object[JobFlow], step: str) -> dict[str, str]:
    return {
        CREATED_BY_TEMPLATE: f"{flow.namespace}.{step}",
        CREATED_BY_FLOW: f"{flow.namespace}.{flow.name}",
    }


def _cycles(graph: Graph) -> Iterator[list[str]]:
    """Cycles that share no step, until the remaining steps have none."""
    remaining = {step: sorted(targets) for step, targets in graph.items()}
    while True:
        try:
            TopologicalSorter(remaining).prepare()
        except CycleError as error:
            cycle: list[str] = error.args[1]
        else:
            return
        yield cycle
        remaining = {step: targets for step, targets in remaining.items() if step not in cycle}
