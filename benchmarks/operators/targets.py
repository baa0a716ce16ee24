"""The operator's performance targets."""

from benchmarks.harness.targets import Target
from benchmarks.operators.roster import CLOUDCOIL, GO_JSON, GO_PROTOBUF, KOPF, OURS, OWN_MODELS

_PYTHON_PEERS = (KOPF, CLOUDCOIL)

TARGETS = (
    Target("CPU, official models", "cpu", 1.5, (GO_JSON,)),
    Target("CPU, own models", "cpu", 1.5, (GO_JSON,), subject=OWN_MODELS),
    Target("CPU, official models", "cpu", 0.5, _PYTHON_PEERS),
    Target("CPU, own models", "cpu", 0.5, _PYTHON_PEERS, subject=OWN_MODELS),
    Target(
        "Typed read of an own model, against the official one",
        "typed_read",
        1.3,
        (OURS,),
        subject=OWN_MODELS,
    ),
    Target("Ten times the parents: CPU", "large_cpu", 12, (OURS,), "small_cpu"),
)
# These comparisons with client-go's fastest configuration are reported, but are not targets.
STRETCH = (
    Target("CPU, official models", "cpu", 1, (GO_PROTOBUF,)),
    Target("CPU, own models", "cpu", 1, (GO_PROTOBUF,), subject=OWN_MODELS),
)
