"""Volcano's two metrics, which count the flows that have succeeded and that have failed."""

from importlib.util import find_spec

from examples.volcano.models import FlowPhase

_FLOWS_ENDED = {}

if find_spec("prometheus_client"):  # installed by the `metrics` extra
    from prometheus_client import Gauge

    # These only rise, but a Counter would add `_total` to the names that dashboards expect.
    for _phase in (FlowPhase.SUCCEED, FlowPhase.FAILED):
        _FLOWS_ENDED[_phase.value] = Gauge(
            f"volcano_jobflow_{_phase.lower()}_phase_count",
            f"JobFlows that have reached the phase {_phase}.",
            ["jobflow_namespace"],
        )


def count_if_ended(namespace: str, phase: str | None) -> None:
    if phase in _FLOWS_ENDED:
        _FLOWS_ENDED[phase].labels(namespace).inc()
