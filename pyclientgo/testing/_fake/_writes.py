"""Creates and replaces objects. Every verb that stores an object ends up here."""

import random
import uuid
from dataclasses import dataclass
from datetime import datetime

from pyclientgo import errors
from pyclientgo.testing._fake import _builtin, _refusals, _validation
from pyclientgo.testing._fake._decoding import timestamp
from pyclientgo.testing._fake._fields import canonical, dig
from pyclientgo.testing._fake._kinds import ServedKind
from pyclientgo.testing._fake._ownership import FieldManager, Ownership
from pyclientgo.testing._fake._shapes import Json
from pyclientgo.testing._fake._storage import Storage, key_of
from pyclientgo.testing._fake._validation import DELETION

_random = random.SystemRandom()  # does not disturb a test's seeded generator

_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_MODIFIED = (
    "the object has been modified; please apply your changes to the latest version and retry"
)


@dataclass(frozen=True)
class Write:
    """The context of one request on one object. The lock of `storage` is held throughout."""

    storage: Storage
    kind: ServedKind
    namespace: str
    name: str  # empty for a create
    manager: FieldManager
    now: datetime
    dry_run: bool
    field_validation: str

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}".removeprefix("/")

    def find(self) -> Json | None:
        stored = self.storage.get(self.kind.collection, self.key)
        return stored and self.kind.convert(stored)

    def live(self) -> Json:
        if (live := self.find()) is None:
            raise _refusals.not_found(self.kind.full_plural, self.name)
        return live

    def ownership(self, obj: Json | None) -> Ownership:
        return Ownership(self.kind, dig(obj, "metadata", "managedFields"), timestamp(self.now))

    def conflict(self, why: str) -> errors.Conflict:
        return _refusals.conflict(self.kind.full_plural, self.name, why)

    def create(self, obj: Json, ownership: Ownership) -> Json:
        kind, metadata = self.kind, obj["metadata"]
        self._check_namespace()
        if not metadata.get("name"):
            if not metadata.get("generateName"):
                why = "name or generateName is required"
                raise _refusals.invalid("metadata.name", why, "FieldValueRequired")
            while not metadata.get("name") or self.storage.get(kind.collection, key_of(obj)):
                suffix = "".join(_random.choices(_NAME_LETTERS, k=5))
                metadata["name"] = metadata["generateName"][:58] + suffix
        _validation.check_metadata(kind, metadata, "")
        if metadata.pop("resourceVersion", "0") != "0" and self.manager.operation != "Apply":
            raise _refusals.internal("resourceVersion should not be set on objects to be created")
        if self.storage.get(kind.collection, key_of(obj)) is not None:
            raise _refusals.already_exists(kind.full_plural, metadata["name"])

        if "status" in kind.subresources and kind.builtin != "Node":
            _copy(kind.blank(), obj, "status")
        for name in DELETION:
            metadata.pop(name, None)
        metadata.update(uid=str(uuid.uuid4()), creationTimestamp=timestamp(self.now))
        if kind.is_custom or kind.name in _builtin.GENERATIONS:
            metadata["generation"] = 1
        _set_managers(obj, ownership)
        _builtin.complete(kind.builtin, obj)
        _builtin.prepare(kind.builtin, obj, None)
        return self.store(obj)

    def replace(self, live: Json, obj: Json, ownership: Ownership) -> Json:
        old = live["metadata"]
        if obj["metadata"].get("resourceVersion") not in (None, "0", old["resourceVersion"]):
            raise self.conflict(_MODIFIED)
        if self.kind.is_custom and "resourceVersion" not in obj["metadata"]:
            raise _refusals.invalid("metadata.resourceVersion", "must be specified for an update")
        obj = self._without_ignored_edits(live, obj)
        metadata = obj["metadata"]
        _validation.check_change(old, metadata)
        _validation.check_metadata(self.kind, metadata, self.manager.subresource)
        for name in ("uid", "creationTimestamp", "resourceVersion", "generation", *DELETION):
            _copy(old, metadata, name)
        _builtin.prepare(self.kind.builtin, obj, live)
        if "generation" in old and self._generation_input(obj) != self._generation_input(live):
            metadata["generation"] += 1
        _set_managers(obj, ownership)

        if old.get("deletionGracePeriodSeconds") == 0 and not metadata.get("finalizers"):
            self.remove(live)  # watchers see only the deletion, not the finalizer's removal
            return obj
        return self.store(obj)

    def store(self, obj: Json) -> Json:
        """Store `obj`, and return it as a client would read it.

        A write that changes nothing gets no new resourceVersion.
        """
        kind, key = self.kind, key_of(obj)
        if (stored := self.storage.get(kind.collection, key)) is not None:
            live = kind.convert(stored)
            # Compare with the stored form. If reading added a default or dropped an empty field,
            # writing the object back counts as a change.
            before = stored if stored["apiVersion"] == kind.api_version else live
            if live["metadata"] == stored["metadata"] and _comparable(obj) == _comparable(before):
                return live
        return kind.convert(obj if self.dry_run else self.storage.put(kind.collection, key, obj))

    def remove(self, live: Json) -> Json:
        if self.dry_run:
            return live
        return self.kind.convert(self.storage.remove(self.kind.collection, self.key))

    def _check_namespace(self) -> None:
        namespace = self.storage.get(("", "Namespace"), self.namespace)
        if dig(namespace, "metadata", "deletionTimestamp"):
            message = f"namespace {self.namespace} is being terminated"
            causes = [errors.Cause("NamespaceTerminating", message, "metadata.namespace")]
            raise errors.Forbidden(message, code=403, reason="Forbidden", causes=causes)

    def _without_ignored_edits(self, live: Json, obj: Json) -> Json:
        if self.kind.is_custom and self.manager.subresource == "status":
            result = live | {"metadata": dict(live["metadata"])}
            _copy(obj, result, "status")
            return result
        for *holder, name in self.kind.ignored(self.manager.subresource):
            _copy(dig(live, *holder), dig(obj, *holder), name)
        return obj

    def _generation_input(self, obj: Json) -> str:
        """Return the parts of `obj` in which a change raises `metadata.generation`, as text."""
        kind = self.kind
        if self.manager.subresource == "status":
            return ""
        part = dig(obj, "metadata", _builtin.GENERATIONS.get(kind.builtin, ""))
        status = {"status": None} if "status" in kind.subresources else {}
        return canonical(obj | status | {"metadata": part})


def _copy(source: Json, destination: Json, name: str) -> None:
    """Copy the field `name` to `destination`, or remove it there if `source` lacks it."""
    if name in source:
        destination[name] = source[name]
    else:
        destination.pop(name, None)


def _set_managers(obj: Json, ownership: Ownership) -> None:
    entries = ownership.entries()
    _copy({"managedFields": entries} if entries else {}, obj["metadata"], "managedFields")


def _comparable(obj: Json) -> str:
    """Return `obj` as text, without the times in managedFields.

    A write that would change only those times is not stored.
    """
    entries = obj["metadata"].get("managedFields", ())
    managers = sorted(canonical(entry | {"time": None}) for entry in entries)
    return canonical(obj | {"metadata": obj["metadata"] | {"managedFields": managers}})
