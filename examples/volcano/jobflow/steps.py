"""Reads a flow's spec: the graph of its steps, and the vcjob to create for each step. No I/O."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from examples.volcano.models import CREATED_BY_FLOW, CREATED_BY_TEMPLATE, JobFlow, JobTemplate
from pyclientgo import Object

MAX_LABEL_LENGTH = 63

Graph = dict[str, set[str]]


def graph_of(flow: Object[JobFlow]) -> Graph:
    """Map each step to the steps that it depends on. Entries with the same name are merged."""
    graph: Graph = {}
    for step in flow.spec.flows:
        graph.setdefault(step.name, set()).update(step.depends_on.targets)
    return graph


def faults(flow: Object[JobFlow]) -> list[str]:
    """Return the reasons why the flow could never finish. The list is empty for a valid flow."""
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
    """List the flow's fields that the CRD accepts, but that this controller and Volcano ignore."""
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
    """Return the name of a step's vcjob. It is fixed, so the server refuses a second copy."""
    return f"{flow.name}-{step}"


def new_job(flow: Object[JobFlow], template: Object[JobTemplate]) -> dict[str, Any]:
    """Return the vcjob for the step that has the same name as `template`."""
    name, origin = job_name(flow, template.name), _origin(flow, template.name)
    return {
        "metadata": {"name": name, "labels": origin, "annotations": origin},
        # Copy the stored JSON, because a model would drop the fields that it does not declare.
        "spec": template.field("spec", default={}),
    }


def _origin(flow: Object[JobFlow], step: str) -> dict[str, str]:
    return {
        CREATED_BY_TEMPLATE: f"{flow.namespace}.{step}",
        CREATED_BY_FLOW: f"{flow.namespace}.{flow.name}",
    }


def _cycles(graph: Graph) -> Iterator[list[str]]:
    """Yield a cycle, remove its steps from the graph, and repeat until no cycle is left."""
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
