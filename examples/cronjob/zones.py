"""Time zones, and what their clock changes do to a wall-clock time."""

import os
from datetime import UTC, datetime, tzinfo
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


class UnknownZone(ValueError):
    """This machine's zone database has no such name."""


def load_zone(name: str) -> tzinfo:
    """The zone with this IANA name. As in Kubernetes, "" is UTC and "Local" is this process's."""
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
    """The zone that `TZ` names, or else the system's. UTC if that cannot be read."""
    name = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    try:
        if not name.startswith("/"):
            return ZoneInfo(name)
        with Path(name).open("rb") as file:
            return ZoneInfo.from_file(file, key="Local")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return UTC


def instants(wall: datetime, zone: tzinfo) -> list[datetime]:
    """When the zone's clocks show the naive time `wall`: never, once or twice. In UTC, in order."""
    before = wall.replace(tzinfo=zone, fold=0).astimezone(UTC)
    after = wall.replace(tzinfo=zone, fold=1).astimezone(UTC)
    if before == after:
        return [before]
    # `fold` picks the offset from before or after a change. In a gap the two come out reversed.
    return [before, after] if before < after else []


def rfc3339(time: datetime, zone: tzinfo = UTC) -> str:
    """`time` in whole seconds, spelt as Kubernetes spells it."""
    return time.astimezone(zone).isoformat(timespec="seconds").replace("+00:00", "Z")
