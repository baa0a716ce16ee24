"""Counts a subject's requests, using the API server's own metrics."""

import re
from collections import Counter

from benchmarks.harness.cluster import Cluster

_WRITES = {"APPLY", "PATCH", "POST", "PUT", "DELETE"}


def requests_so_far(cluster: Cluster) -> Counter[str]:
    """Return the counts `child_writes`, `status_writes`, `conflicts` and `gets`, for all clients.

    Only successful writes count as writes. Lists and watches are not counted.
    """
    counts = Counter[str]()
    text = cluster.call("GET", "/metrics").decode()
    for listed, value in re.findall(r"^apiserver_request_total\{(.*)\} (\S+)$", text, re.MULTILINE):
        labels = dict(re.findall(r'(\w+)="([^"]*)"', listed))
        if labels["resource"] not in ("configmaps", "deployments"):
            continue
        count = int(float(value))
        if labels["verb"] == "GET":
            counts["gets"] += count
        elif labels["code"] == "409":
            counts["conflicts"] += count
        elif labels["verb"] in _WRITES and labels["code"].startswith("2"):
            counts["child_writes" if labels["resource"] == "configmaps" else "status_writes"] += (
                count
            )
    return counts
