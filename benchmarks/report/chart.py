"""Draws four of the informer's figures as a bar chart in plain SVG."""

from collections.abc import Iterator, Sequence
from html import escape

from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.results import Run, latest
from benchmarks.informers.figures import FIGURES
from benchmarks.informers.roster import GO_JSON, GO_PROTOBUF, OFFICIAL, OURS, SUBJECTS

_PANELS = {
    "resident": "Process memory",
    "sync_cpu": "CPU to sync",
    "update_cpu": "CPU per update",
    "spec_update_cpu": "CPU per update, handler reads .spec",
}
_COLOURS = {
    OURS: "#d9730d",
    GO_PROTOBUF: "#3d8fb5",
    GO_JSON: "#3d8fb5",
    OFFICIAL: "#9aa4af",
    "kopf": "#9aa4af",
    "lightkube": "#9aa4af",
}
_WIDTH, _LABEL, _BAR, _ROW = 420, 140, 200, 22


def render(runs: Sequence[Run]) -> str:
    """Bars are medians on a linear scale from zero; whiskers span the repeats."""
    shown = [name for name in _COLOURS if any(latest(runs, figure, name) for figure in _PANELS)]
    if not shown:
        raise BenchmarkError(f"nothing to chart: no {', '.join(_PANELS)} in the results")
    panel_height = _ROW * (len(shown) + 2)
    width, height = 2 * _WIDTH, 2 * panel_height + 40
    caption = (
        f"An informer on {runs[-1].plan['pods']:,} replica Pods. Shorter is better. "
        "Bars are medians; whiskers span the repeats."
    )
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{caption}</title>",
        # A white background keeps the chart legible on a dark page.
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
    ]
    for place, figure in enumerate(_PANELS):
        x, y = place % 2 * _WIDTH, place // 2 * panel_height + 10
        parts += [f'<g transform="translate({x} {y})">', *_panel(runs, figure, shown), "</g>"]
    parts += [f'<text x="16" y="{height - 14}" fill="#59636e">{caption}</text>', "</svg>"]
    return "\n".join(parts) + "\n"


def _panel(runs: Sequence[Run], figure: str, subjects: list[str]) -> Iterator[str]:
    summaries = {name: latest(runs, figure, name) for name in subjects}
    longest = max((summary.high for summary in summaries.values() if summary), default=1)
    yield f'<text x="16" y="18" font-size="14" font-weight="bold">{escape(_PANELS[figure])}</text>'
    for row, (name, summary) in enumerate(summaries.items(), start=1):
        top = row * _ROW + 8
        title = escape(SUBJECTS[name].title.replace("`", ""))
        yield f'<text x="{_LABEL - 6}" y="{top + 12}" text-anchor="end">{title}</text>'
        if summary is None:
            yield f'<text x="{_LABEL}" y="{top + 12}" fill="#59636e">not measured</text>'
            continue
        bar, low, high = (_BAR * value / longest for value in summary[:3])
        colour = _COLOURS[name]
        yield f'<rect x="{_LABEL}" y="{top}" width="{bar:.1f}" height="16" fill="{colour}"/>'
        yield f'<path d="M{_LABEL + low:.1f} {top + 8}H{_LABEL + high:.1f}" stroke="#1f2328"/>'
        label = FIGURES[figure].with_unit(summary.median)
        yield f'<text x="{_LABEL + high + 6:.1f}" y="{top + 12}">{label}</text>'
