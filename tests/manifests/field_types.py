"""Field types, each with sample values near its limits. The model decides which are valid."""

import dataclasses
import enum
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from ipaddress import IPv4Address, IPv4Network
from typing import Annotated, Any, Literal, NewType, NotRequired
from uuid import UUID

from kubernetes.client import V1Condition, V1HTTPGetAction, V1LabelSelector
from pydantic import (
    AfterValidator,
    Base64Bytes,
    Field,
    JsonValue,
    PositiveInt,
    RootModel,
    SecretStr,
    StringConstraints,
)
from typing_extensions import TypeAliasType, TypedDict

from pyclientgo import Duration, Model, Quantity


class Colour(enum.Enum):
    RED = "red"
    BLUE = "dark blue"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 5


class Git(Model):
    type: Literal["git"] = "git"
    url: str = Field(pattern="^https:")
    depth: int = Field(default=1, ge=1)
    ref: str | None = None


class Bucket(Model):
    type: Literal["s3", "gcs"]
    url: str | None = Field(default=None, max_length=5)
    zones: list[Annotated[str, Field(min_length=2)]]
    ref: int = 0


class Inline(Model):
    text: str


class Open(Model, extra="allow"):
    size: int


@dataclasses.dataclass
class Point:
    x: int
    y: int = 0


class Limits(TypedDict):
    low: int
    high: NotRequired[PositiveInt]


class Names(RootModel[Annotated[list[str], Field(max_length=1)]]):
    pass


def text(pattern):
    return Annotated[str, Field(pattern=pattern)]


NUMBERS = [-3, -1, 0, 1, 2, 3, 5, 6, 10, 11, 2**40, 0.25, 1.5, -2.5, 10.5]
TEXTS = [
    "",
    "a",
    "ab",
    "AB",
    "é",
    "éé😀",
    "a b",
    "a\nb",
    "a\xa0b",
    "12",
    "٣",
    "a_1",
    "a-b",
    "[",
    "²",
]
SOURCES = [
    *({"type": "git", "url": url} for url in ("https:a", "ftp:a")),
    *({"type": "git", "url": "https:a", "depth": depth} for depth in (0, 2)),
    *({"type": "git", "url": "https:a", "ref": ref} for ref in ("main", 1)),
    *({"type": "s3", "zones": ["ab"], "ref": ref} for ref in ("main", 1)),
    *({"type": "gcs", "zones": zones} for zones in ([], ["a"], ["ab"])),
    {"type": "git", "url": "https:a", "zones": []},
    {"type": "s3", "zones": [], "url": "https:a"},
    *({"type": "git"}, {"type": "s3"}, {"type": "svn"}, {"url": "https:a"}),
]
TIMES = ["2024-02-29T10:00:00Z", "2024-01-31T10:00:00.5+02:00", "2023-02-29T10:00:00Z", "noon"]
CONDITION = {"type": "A", "status": "True", "reason": "", "message": ""}

TYPES = [
    (bool, [True, False]),
    (int, NUMBERS),
    (float, NUMBERS),
    (int | float, NUMBERS),
    (Annotated[int, Field(ge=1, le=10)], NUMBERS),
    (Annotated[int, Field(gt=1, lt=10, multiple_of=3)], NUMBERS),
    (Annotated[int, Field(ge=1, gt=2, le=2**63 - 1)], NUMBERS),
    (Annotated[int, AfterValidator(int), Field(gt=2)], NUMBERS),
    (Annotated[float, Field(gt=0, le=10)], NUMBERS),
    (Annotated[float, Field(ge=0.25, lt=10.5)], NUMBERS),
    (Annotated[float, Field(gt=-2.5, le=-0.5)], NUMBERS),
    (Annotated[float, Field(multiple_of=2)], NUMBERS),
    (Annotated[float, Field(multiple_of=0.25)], NUMBERS),
    (Annotated[int, Field(le=0)] | Annotated[int, Field(ge=10)], NUMBERS),
    (NewType("Count", PositiveInt), NUMBERS),
    (TypeAliasType("Small", Annotated[int, Field(lt=3)]), NUMBERS),
    (str, TEXTS),
    (SecretStr, TEXTS),
    (Annotated[str, StringConstraints(min_length=2, max_length=3)], TEXTS),
    *((text(p), TEXTS) for p in (r"^\d+$", r"^\D*$", r"^\w+$", r"\W", r"^\S+$", r"\s", "b")),
    *((text(p), TEXTS) for p in (r"^[\w-]+$", r"^[^\W\d]+$", r"^[\S]+$", r"^[\s\S]{3}$", "^.+$")),
    *((text(p), TEXTS) for p in (r"(?i)^ab$", r"^\p{Lu}", r"\u00e9", "^[[:alpha:]]+$", "(?<n>a)b")),
    *((text(re.compile(p)), TEXTS) for p in (r"^\w{,2}\Z", r"[a[]", r"\N{DIGIT ONE}", r"\061")),
    *((text(re.compile("^a.?b", flag)), TEXTS) for flag in (re.IGNORECASE, re.DOTALL)),
    (text(re.compile(r"(?a)^\w+\Z")), TEXTS),
    (Colour, ["red", "dark blue", "RED"]),
    (Level, NUMBERS),
    (Literal["a", "ab"], TEXTS),
    (Literal["a.", 3], ["a.", "ab", 3, 4]),
    (Literal["a"] | text("^1"), TEXTS),
    (int | str, [1, "a"]),
    (PositiveInt | Literal["auto"], [*NUMBERS, "auto", "other"]),
    (Level | text("%$"), [1, 2, 5, "5%", "five"]),
    (Quantity, [1, -1, "1", "1.5Gi", "300m", "1e3", ".5", "1.", "1K", "1ki", "Gi", "", "1 Gi"]),
    (Duration, ["0", "1h30m", "-1.5s", "1µs", ".5h", "1", "1d", "", "h", "1h 30m", 5]),
    (Decimal, [1, "1.5", "-1e3", "one"]),
    (datetime, TIMES),
    (date, ["2024-02-29", "2023-02-29", "today"]),
    (time, ["10:00:00", "23:59:59.5", "25:00:00", "noon"]),
    (timedelta, ["PT1H30M", "P1D", "-PT0.5S", "P", "1h"]),
    (UUID, ["12345678-1234-5678-1234-567812345678", "1234"]),
    (IPv4Address, ["10.0.0.1", "10.0.0.256", "::1"]),
    (IPv4Network, ["10.0.0.0/8", "10.0.0.0/33"]),
    (Base64Bytes, ["", "YQ==", "YWJj", "Y"]),
    (Any, [1, "a", [None], {"a": {"b": None}}]),
    (JsonValue, [1.5, {"a": [1]}]),
    (dict[str, Any], [{}, {"a": {"b": [1, None]}}]),
    (dict[Colour, int], [{}, {"red": 1}, {"green": 1}, {"red": "a"}]),
    (set[int], [[], [1, 2], ["a"]]),
    (frozenset[Quantity], [[1, "2Gi"], ["a"]]),
    (tuple[int, int], [[1], [1, 2], [1, 2, 3]]),
    (tuple[str, ...], [[], ["a", "a"], [1]]),
    (Names, [[], ["a"], ["a", "b"]]),
    (Annotated[Git | Bucket, Field(discriminator="type")], SOURCES),
    (Git | Inline, [*SOURCES, {"text": "a"}, {"text": "a", "url": "https:a"}]),
    (Open, [{"size": 1, "other": {"a": 1}}, {"other": 1}]),
    (Point, [{"x": 1}, {"x": 1, "y": 2}, {"y": 2}]),
    (Limits, [{"low": 0}, {"low": 0, "high": 0}, {"low": 0, "high": 1}, {"high": 1}]),
    (V1Condition, [CONDITION, *(CONDITION | {"lastTransitionTime": time} for time in TIMES)]),
    (V1HTTPGetAction, [{"port": 80}, {"port": "http"}, {"port": True}, {"path": "/"}]),
    (V1LabelSelector, [{"matchLabels": {"a": "b"}}, {"matchExpressions": [{"key": "a"}]}]),
]
