"""The parts of a CRD that refer to fields by path: columns, scale and selectable fields."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Literal, final

from pyclientgo.manifests._structural import PRESERVE, Schema, type_of

_STEP = re.compile(r"""\.((?:\\.|[^.\[\\])+)|\[['"]([^'"]*)['"]\]|\[(?:\?\(.*?\)|[-\d:,*]+)\]""")
_COLUMN_TYPES = ("integer", "number", "string", "boolean", "date")
_ANYTHING: Schema = {PRESERVE: True}
# The fields of the metadata that are not plain text. A column shows any other field as text.
_METADATA: Schema = _ANYTHING | {
    "properties": {
        "creationTimestamp": {"type": "string", "format": "date-time"},
        "deletionTimestamp": {"type": "string", "format": "date-time"},
        "deletionGracePeriodSeconds": {"type": "integer"},
        "generation": {"type": "integer"},
    }
}


@final
@dataclass(frozen=True)
class Column:
    """A column in the output of `kubectl get`: `Column("Size", ".spec.size")`.

    `path` is a JSONPath that uses wire names. If you give no `type`, it is derived from the field.
    A `wide` column is shown only with `-o wide`.
    """

    name: str
    path: str
    _: KW_ONLY
    type: Literal["integer", "number", "string", "boolean", "date"] | None = None
    description: str | None = None
    wide: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ValueError(f"a column needs a name, not {self.name!r}")
        if self.type not in (None, *_COLUMN_TYPES):
            raise ValueError(f"a column's type is one of {_COLUMN_TYPES}, not {self.type!r}")


@final
@dataclass(frozen=True)
class Scale:
    """The paths of the fields that `kubectl scale` and autoscalers use.

    `spec` is the path of the desired number of replicas, and `status` is the path of the current
    number. `selector` is the path of a string that holds the Pods' label selector. A
    HorizontalPodAutoscaler needs that selector.
    """

    spec: str = ".spec.replicas"
    status: str = ".status.replicas"
    selector: str | None = None


def dotted(path: str) -> str:
    """Check the syntax of a path, and return it with the leading dot that the server requires."""
    if not isinstance(path, str):
        raise TypeError(f"a path is text such as '.spec.size', not {path!r}")
    path = "." + path.removeprefix(".")
    if _STEP.sub("", path):
        raise ValueError(f"{path!r} is not a path such as '.spec.size' or '.spec.items[0].name'")
    return path


def field_at(root: Schema, path: str) -> Schema | None:
    """The schema of the field at `path`, or None if there is no such field."""
    found = root | {"properties": root["properties"] | {"metadata": _METADATA}}
    for step in _STEP.finditer(dotted(path)):
        if (key := step[1] or step[2]) is None:
            inner = found.get("items")
        else:
            inner = found.get("properties", {}).get(re.sub(r"\\(.)", r"\1", key))
        inner = inner or found.get("additionalProperties")
        if not inner and not found.get(PRESERVE):
            return None
        found = inner or _ANYTHING
    return found


def column_in(root: Schema, column: Column) -> Schema | None:
    """The column in wire form, or None if this version lacks its field."""
    if (field := field_at(root, column.path)) is None:
        return None
    kind = "date" if field.get("format") == "date-time" else type_of(field)
    members = {
        "name": column.name,
        "type": column.type or (kind if kind in _COLUMN_TYPES else "string"),
        "jsonPath": dotted(column.path),
        "description": column.description,
        "priority": int(column.wide),
    }
    return {key: value for key, value in members.items() if value}


def scale_in(root: Schema, scale: Scale) -> Schema | None:
    """The scale subresource in wire form, or None if this version lacks one of its fields."""
    wanted = [
        ("specReplicasPath", scale.spec, (".spec.",), "integer"),
        ("statusReplicasPath", scale.status, (".status.",), "integer"),
        ("labelSelectorPath", scale.selector, (".spec.", ".status."), "string"),
    ]
    wire = {}
    for key, path, sections, kind in wanted:
        if path is None:
            continue
        if (field := field_at(root, path)) is None:
            return None
        wire[key] = dotted(path)
        if not wire[key].startswith(sections) or "[" in path or type_of(field) not in (kind, "any"):
            under = " or ".join(section.strip(".") for section in sections)
            raise ValueError(f"to scale, {path} must be one {kind} under {under}")
    return wire


def selectable_in(root: Schema, path: str) -> Schema | None:
    """The selectable field in wire form, or None if this version lacks the field."""
    if (field := field_at(root, path)) is None or (field is _ANYTHING and PRESERVE in root):
        return None
    is_simple = "[" not in path and not dotted(path).startswith(".metadata")
    if not is_simple or type_of(field) not in ("string", "integer", "boolean"):
        raise ValueError(
            f"{path} cannot be selectable: it must be a text, an integer or a bool, "
            "outside of metadata and of any list"
        )
    return {"jsonPath": dotted(path)}
