"""Loads time zones, and converts local times to UTC across clock changes."""

import os
from datetime import UTC, datetime, tzinfo
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


class UnknownZone(ValueError):
    """This machine's zone database has no such name."""


def load_zone(name: str) -> tzinfo:
    """Return the zone with this IANA name. As in Kubernetes, "" is UTC and "Local" is our own."""
    if name in ("", "UTC"):
        return UTC
    if name == "Local":
        return local_zone()
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise UnknownZone(f"unknown time zone {name!r}") from error


@cache
def local_zone() -> tzinfo:
    """Return the zone that `TZ` names, or else the system's. Returns UTC if it cannot be read."""
    name = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    try:
        if not name.startswith("/"):
            return ZoneInfo(name)
        with Path(name).open("rb") as file:
            return ZoneInfo.from_file(file, key="Local")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return UTC


def instants(wall: datetime, zone: tzinfo) -> list[datetime]:
    """Return, in order, the UTC times at which the zone's clocks show `wall`: none, one or two."""
    before = wall.replace(tzinfo=zone, fold=0).astimezone(UTC)
    after = wall.replace(tzinfo=zone, fold=1).astimezone(UTC)
    if before == after:
        return [before]
    # `fold` picks the offset before or after a clock change. For a skipped time, the order
    # reverses.
    return [before, after] if before < after else []


def rfc3339(time: datetime, zone: tzinfo = UTC) -> str:
    """Format `time` as Kubernetes does, in whole seconds: 2025-01-02T11:00:00Z."""
    return time.astimezone(zone).isoformat(timespec="seconds").replace("+00:00", "Z")
