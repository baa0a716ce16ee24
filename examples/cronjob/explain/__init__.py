"""Says whether a CronJob ran at a given time and, if not, why. It never writes to the cluster.

It assumes Kubernetes' own controller, which is what most clusters run. Events expire and old Jobs
are deleted, so it reasons from the CronJob's spec and status, and uses the rest as confirmation.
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
