"""Decides which objects a list or watch includes, and whether it shows only their metadata."""

from collections.abc import Callable, Mapping

from pyclientgo.client._internal import Request
from pyclientgo.objects import FieldSelector, LabelSelector
from pyclientgo.objects._internal import terms_of
from pyclientgo.testing._fake import _refusals
from pyclientgo.testing._fake._fields import dig
from pyclientgo.testing._fake._kinds import ServedKind
from pyclientgo.testing._fake._shapes import Json
from pyclientgo.testing._fake._storage import Collection

_ALWAYS_SELECTABLE = {path: (path, "") for path in ("metadata.name", "metadata.namespace")}


class Selection:
    """The namespace and selectors of one request.

    If `fields` is empty, a field selector can name any dotted path.
    """

    def __init__(
        self,
        request: Request,
        collection: Collection,
        convert: Callable[[Json], Json] = lambda obj: obj,
        fields: Mapping[str, tuple[str, str]] = {},
    ) -> None:
        assert request.target is not None
        self.resource = request.target.resource
        self.collection = collection
        self.terms = terms_of(FieldSelector(request.query.get("fieldSelector", "")))
        self._namespace = request.target.namespace
        self._labels = LabelSelector(request.query.get("labelSelector", ""))
        self._metadata_only = "as=PartialObjectMetadata" in request.accept
        self._convert = convert
        self._fields = fields

    @staticmethod
    def of(request: Request, kind: ServedKind) -> "Selection":
        """Build a selection for `kind`. Raises if the server would refuse the field selector."""
        fields = {**_ALWAYS_SELECTABLE, **kind.selectable}
        selection = Selection(request, kind.collection, kind.convert, fields)
        for name, _, _ in selection.terms:
            if name not in fields and kind.is_guessed:
                advice = "pass a CustomResourceDefinition with selectableFields as crds="
                raise _refusals.unsupported(f"select a {kind.name} by {name}", advice)
            if name == "spec.clusterIP" and kind.builtin == "Service":
                raise _refusals.unsupported("select by an address, which it never allocates,")
            if name not in fields:
                raise _refusals.bad_request(f"field label not supported: {name}")
        return selection

    def matches(self, obj: Json | None) -> bool:
        return (
            obj is not None
            and self._namespace in ("", obj["metadata"].get("namespace"))
            and self._labels.matches(obj["metadata"].get("labels") or {})
            and all(
                (self._read(obj, name) == value) == (operator == "=")
                for name, operator, value in self.terms
            )
        )

    def show(self, obj: Json) -> Json:
        obj = self._convert(obj)
        if not self._metadata_only:
            return obj
        kind = {"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata"}
        return kind | {"metadata": obj["metadata"]}

    def _read(self, obj: Json, name: str) -> str:
        path, absent = self._fields.get(name, (name, ""))
        value = dig(self._convert(obj), *path.split("."))
        if value is None:
            return absent
        return str(value).lower() if isinstance(value, bool) else str(value)
