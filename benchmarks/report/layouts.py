"""Which tables and figures the report shows for the operator and informer benchmarks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchmarks.harness.figures import Figure
from benchmarks.harness.targets import Target
from benchmarks.informers import figures as informer_figures
from benchmarks.informers import plan as informer_plan
from benchmarks.informers import roster as informer_roster
from benchmarks.informers import targets as informer_targets
from benchmarks.operators import figures as operator_figures
from benchmarks.operators import plan as operator_plan
from benchmarks.operators import roster as operator_roster
from benchmarks.operators import targets as operator_targets


@dataclass(frozen=True)
class Layout:
    what: str  # the thing that is measured, such as "An operator"
    objects: str
    size_key: str  # the key in a run's plan that holds the number of objects
    full_size: int  # the number for which the targets are set
    subjects: Mapping[str, str]  # titles, by name
    sections: Mapping[str, Mapping[str, Figure]]
    targets: Sequence[Target]
    # Extra tables of ratios, by title; their limits are not checked.
    ratios: Mapping[str, Sequence[Target]]
    headlines: Mapping[str, str]  # titles, by figure
    headline_subjects: Sequence[str]

    def figure(self, name: str) -> Figure:
        return next(section[name] for section in self.sections.values() if name in section)


LAYOUTS = {
    "operators": Layout(
        what="An operator",
        objects="Deployments",
        size_key="parents",
        full_size=operator_plan.FULL_SIZE,
        subjects={name: subject.title for name, subject in operator_roster.SUBJECTS.items()},
        sections=operator_figures.SECTIONS,
        targets=operator_targets.TARGETS,
        ratios={"The operator beside client-go at its best": operator_targets.STRETCH},
        headlines={"cpu": "CPU", "start_cpu": "Of which start-up", "peak": "Peak memory"},
        headline_subjects=tuple(operator_roster.SUBJECTS),
    ),
    "informers": Layout(
        what="An informer",
        objects="Pods",
        size_key="pods",
        full_size=informer_plan.FULL_SIZE,
        subjects={name: subject.title for name, subject in informer_roster.SUBJECTS.items()},
        sections=informer_figures.SECTIONS,
        targets=informer_targets.TARGETS,
        ratios={
            "The informer beside client-go at its best": informer_targets.STRETCH,
            "`streaming=True` beside the default": informer_targets.STREAMED,
        },
        headlines={
            "resident": "Process memory",
            "relist_peak": "Peak memory, relist included",
            "sync_cpu": "CPU to sync",
            "update_cpu": "CPU per update",
            "read_typed": "Typed read of `.spec`",
        },
        headline_subjects=[
            name for name, s in informer_roster.SUBJECTS.items() if "updates" in s.measures
        ],
    ),
}
