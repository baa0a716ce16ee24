"""One kind at one version, with everything that the verbs need to know about it."""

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
    # None means that every verb is allowed
    verbs: tuple[str, ...] | None = None
    is_custom: bool = False
    is_guessed: bool = False  # a custom kind with no CustomResourceDefinition
    same_in_all_versions: bool = False
    # Maps a name in a field selector to the dotted path that is read, and the text that an absent
    # value is compared as.
    selectable: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    scale: Mapping[str, str] = field(default_factory=dict)  # a CRD's `subresources.scale`

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def builtin(self) -> str:
        """The key into the tables of `_builtin`.

        It is empty for a custom kind, so that a custom kind named Job is not treated as a Job.
        """
        return "" if self.is_custom else self.name

    @property
    def collection(self) -> tuple[str, str]:
        """Where the objects are stored. All versions share this, as do both kinds of Event."""
        return "" if self.builtin == "Event" else self.group, self.name

    @property
    def full_plural(self) -> str:
        return f"{self.plural}.{self.group}".rstrip(".")

    def is_at(self, resource: Resource[Any]) -> bool:
        """Whether the URL that a client builds from `resource` is this kind's URL."""
        given = resource.plural, resource.namespaced
        return self.is_guessed or given == (self.plural, self.namespaced)

    def blank(self) -> Json:
        """Return the empty object that a new one is compared with, to see which fields were set."""
        return {"metadata": {}} if self.is_custom else decode({}, self.shape).body

    def ignored(self, subresource: str) -> list[tuple[str, ...]]:
        """Return the paths that a write to `subresource` ("" or "status") cannot change or own."""
        if subresource != "status":
            return [("status",)] if "status" in self.subresources else []
        return [
            ("spec",),
            *(("metadata", n) for n in _builtin.SAFE_FROM_STATUS.get(self.builtin, ())),
        ]

    def convert(self, stored: Json) -> Json:
        """Return a stored object as a client reads it at this version."""
        if self.is_custom:
            kept = {k: v for k, v in stored["metadata"].items() if v not in (None, {}, [])}
            # Reading also fills in defaults: the default for `status`, and any that were added to
            # the CRD after the object was stored.
            stored = with_defaults(stored, self.shape) | {"metadata": kept}
        if stored["apiVersion"] == self.api_version:
            return stored
        if not self.same_in_all_versions:
            what = f"convert a {self.name} from {stored['apiVersion']} to {self.api_version}"
            raise _refusals.unsupported(what, "use one version, or test this with ControlPlane")
        return decode(stored | {"apiVersion": self.api_version}, self.shape).body
