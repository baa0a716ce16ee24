"""One kind at one version, with all that the verbs need to know about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pyclientgo.objects import Resource
from pyclientgo.testing._fake import _builtin, _refusals
from pyclientgo.testing._fake._decoding import decode, with_defaults
from pyclientgo.testing._fake._shapes import Json, Shape


@dataclass(frozen=True)
class ServedKind:
    api_version: str
    name: str
    plural: str
    namespaced: bool
    shape: Shape
    subresources: tuple[str, ...] = ()
    verbs: tuple[str, ...] | None = None  # None for all of them
    is_custom: bool = False
    is_guessed: bool = False  # a custom kind with no CustomResourceDefinition
    same_in_all_versions: bool = False
    # By the name in a field selector: a dotted path, and what an absent value reads as.
    selectable: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    scale: Mapping[str, str] = field(default_factory=dict)  # as in a CustomResourceDefinition

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def builtin(self) -> str:
        """The key to the tables of `_builtin`, which a custom kind called Job must not match."""
        return "" if self.is_custom else self.name

    @property
    def collection(self) -> tuple[str, str]:
        """Where its objects are stored. All versions share that, and so do both kinds of Event."""
        return "" if self.builtin == "Event" else self.group, self.name

    @property
    def full_plural(self) -> str:
        return f"{self.plural}.{self.group}".rstrip(".")

    def is_at(self, resource: Resource[Any]) -> bool:
        """Whether the URL that a client makes from `resource` leads here."""
        given = resource.plural, resource.namespaced
        return self.is_guessed or given == (self.plural, self.namespaced)

    def blank(self) -> Json:
        """What a new object is compared with, to see which fields its creator has set."""
        return {"metadata": {}} if self.is_custom else decode({}, self.shape).body

    def ignored(self, subresource: str) -> list[tuple[str, ...]]:
        """The parts that a write to the object, or to its status, cannot change or own."""
        if subresource != "status":
            return [("status",)] if "status" in self.subresources else []
        return [
            ("spec",),
            *(("metadata", n) for n in _builtin.SAFE_FROM_STATUS.get(self.builtin, ())),
        ]

    def convert(self, stored: Json) -> Json:
        """A stored object as it is read, at this version."""
        if self.is_custom:
            kept = {k: v for k, v in stored["metadata"].items() if v not in (None, {}, [])}
            # Reading fills in defaults too: that of `status`, and any that the CRD has gained.
            stored = with_defaults(stored, self.shape) | {"metadata": kept}
        if stored["apiVersion"] == self.api_version:
            return stored
        if not self.same_in_all_versions:
            what = f"convert a {self.name} from {stored['apiVersion']} to {self.api_version}"
            raise _refusals.unsupported(what, "use one version, or test this with ControlPlane")
        return decode(stored | {"apiVersion": self.api_version}, self.shape).body
