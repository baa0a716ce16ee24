"""Says whether a CronJob ran at a given time and, if not, why. It only reads.

It reasons about Kubernetes' own controller, which is what most clusters run. Events expire and
Jobs are pruned, so it works from spec and status, and uses the rest to confirm.
"""

from examples.cronjob.explain.causes import Cause, Certainty, Finding
from examples.cronjob.explain.evidence import Evidence, gather
from examples.cronjob.explain.report import as_json, as_table, as_text
from examples.cronjob.explain.verdict import Explanation, Verdict, explain, survey

__all__ = [
    "Cause",
    "Certainty",
    "Evidence",
    "Explanation",
    "Finding",
    "Verdict",
    "as_json",
    "as_table",
    "as_text",
    "explain",
    "gather",
    "survey",
]
