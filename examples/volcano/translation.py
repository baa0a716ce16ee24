"""Volcano and `run_operator` each have flags for the Lease, the servers and the log level.

A setting may be given in both spellings, as in the generated Deployment, but only with one value.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def translate(flags: Namespace, words: Sequence[str]) -> list[str]:
    """`words` for `run_operator`, given Volcano's parsed `flags`. `ValueError` if two disagree."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    for name in ("--lease", "--probes", "--metrics"):
        parser.add_argument(name)
    parser.add_argument("--lease-duration", type=float)
    parser.add_argument("--log-level", type=str.lower)
    theirs, rest = parser.parse_known_args(words)
    named = {word.partition("=")[0] for word in rest}

    def settle(flag: str, other: str, value: T | None) -> T:
        """The value of Volcano's `flag`, where the flag `other` gives the same setting `value`."""
        own: T = getattr(flags, flag.removeprefix("--").replace("-", "_"))
        if value is not None and flag in named and value != own:
            raise ValueError(f"{other} contradicts {flag}: give only one of them")
        return own if value is None else value

    added = []
    if rest[:1] == ["manifests"]:
        # Volcano may live in that namespace too, so the manifests must not make or delete it.
        added += [rest.pop(0), f"--install-namespace={flags.leader_elect_resource_namespace}"]
    deploys = bool(added) and "--local" not in named

    if flags.leader_elect:
        home, slash, name = (theirs.lease or "").rpartition("/")
        home = settle("--leader-elect-resource-namespace", "--lease", home if slash else None)
        name = settle(
            "--leader-elect-resource-name", "--lease", None if theirs.lease is None else name
        )
        seconds = settle("--leader-elect-lease-duration", "--lease-duration", theirs.lease_duration)
        added += [f"--lease={home}/{name}", f"--lease-duration={seconds:.3f}"]
    else:
        for what, elects in (
            ("--lease", theirs.lease is not None),
            ("--lease-duration", theirs.lease_duration is not None),
            ("--shards", "--shards" in named),
            ("manifests --image", deploys),  # a rolling update runs two replicas for a while
        ):
            if elects:
                raise ValueError(f"{what} needs an election, but --leader-elect is false")

    if deploys and theirs.probes is None and named & {"--enable-healthz", "--healthz-address"}:
        settle("--enable-healthz", "manifests --image, whose Pods need probes,", True)
        theirs.probes = flags.healthz_address
    for flag, address, switch, where in (
        ("--probes", theirs.probes, "--enable-healthz", "--healthz-address"),
        ("--metrics", theirs.metrics, "--enable-metrics", "--listen-address"),
    ):
        if settle(switch, flag, None if address is None else True):
            added.append(f"{flag}={settle(where, flag, address)}")

    level = theirs.log_level or ("debug" if flags.v >= 4 else None)
    if flags.v and (flags.v >= 4) != (level == "debug"):
        raise ValueError("--log-level contradicts -v: give only one of them")
    if level:
        added.append(f"--log-level={level}")
    return [*added, *rest]
