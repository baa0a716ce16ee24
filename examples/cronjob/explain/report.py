"""Formats explanations as text, as a table and as JSON."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from examples.cronjob.explain.causes import Cause, Certainty, Finding
from examples.cronjob.explain.verdict import Explanation, Verdict
from examples.cronjob.zones import rfc3339
from pyclientgo.objects import split_key

WIDTH = 100


def as_text(explanation: Explanation) -> str:
    zone = explanation.zone
    time = f"Run of {rfc3339(explanation.time, zone)}" if explanation.time else "Runs"
    lines = [
        f"CronJob {explanation.key}, {explanation.schedule!r} in {zone}",
        f"{time}: {_headline(explanation).upper()}",
        _wrapped("  ", explanation.basis),
    ]
    for title, findings in (("Cause", explanation.causes), ("Risk", explanation.risks)):
        for finding in findings:
            lines += ["", *_section(title, finding)]
    coming = ", ".join(rfc3339(time, zone) for time in explanation.next_times)
    lines += ["", f"Next times: {coming or 'none'}"]
    lines += [_wrapped("Note: ", caveat) for caveat in explanation.caveats]
    return "\n".join(lines)


def as_table(explanations: Sequence[Explanation]) -> str:
    rows = [("NAMESPACE", "NAME", "SCHEDULE", "RUN", "VERDICT", "CAUSES", "RISKS")]
    for each in explanations:
        namespace, name = split_key(each.key)
        time = rfc3339(each.time, each.zone) if each.time else "-"
        causes, risks = _names(each.causes), _names(each.risks)
        rows.append((namespace, name, _printable(each.schedule), time, each.verdict, causes, risks))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def as_json(explanation: Explanation) -> dict[str, Any]:
    zone = explanation.zone
    namespace, name = split_key(explanation.key)
    return {
        "namespace": namespace,
        "name": name,
        "schedule": explanation.schedule,
        "timeZone": str(zone),
        "time": rfc3339(explanation.time, zone) if explanation.time else None,
        "verdict": explanation.verdict,
        "basis": explanation.basis,
        "causes": [_finding_as_json(finding) for finding in explanation.causes],
        "risks": [_finding_as_json(finding) for finding in explanation.risks],
        "nextTimes": [rfc3339(time, zone) for time in explanation.next_times],
        "notes": list(explanation.caveats),
    }


def _finding_as_json(finding: Finding) -> dict[str, Any]:
    return {
        "cause": finding.cause,
        "certainty": finding.certainty,
        "evidence": list(finding.evidence),
        "remedy": finding.remedy,
    }


def _section(title: str, finding: Finding) -> Iterator[str]:
    doubt = "" if finding.certainty is Certainty.CERTAIN else f" ({finding.certainty})"
    yield f"{title}: {finding.cause}{doubt}"
    for fact in finding.evidence:
        yield _wrapped("  - ", fact)
    yield _wrapped("  Remedy: ", finding.remedy)


def _names(findings: Sequence[Finding]) -> str:
    marked = (f.cause if f.certainty is Certainty.CERTAIN else f"{f.cause}?" for f in findings)
    return ",".join(dict.fromkeys(marked)) or "-"


def _headline(explanation: Explanation) -> str:
    """Return the verdict in words. If the Job went wrong, say so: "ran" sounds like success."""
    firm = {f.cause for f in explanation.causes if f.certainty is not Certainty.POSSIBLE}
    if explanation.verdict is Verdict.RAN:
        if Cause.JOB_FAILED in firm:
            return "ran, and failed"
        if firm & {Cause.PODS_NOT_RUNNING, Cause.PODS_FAILING, Cause.SIDECAR_RUNNING}:
            return "started, but is in trouble"
    return explanation.verdict.replace("-", " ")


def _wrapped(lead: str, text: str) -> str:
    return textwrap.fill(
        _printable(text),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
        break_long_words=False,
    )


def _printable(text: str) -> str:
    """Replace control characters, so that an event's message cannot send terminal escape codes."""
    return "".join(character if character.isprintable() else " " for character in text)
