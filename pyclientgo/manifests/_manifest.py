"""`Manifest`, one object that was loaded from a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, final

from pyclientgo.objects import Resource


@final
class Manifest(dict[str, Any]):
    """An object in wire form, with the `path` and `line` that it was loaded from.

    It is a dict, so you can edit it and pass it to the client as a body. Its `repr` shows only its
    kind, its name and where it came from, so it is safe to log even for a Secret.
    """

    path: Path
    line: int

    def __init__(self, body: Mapping[str, Any], *, path: Path, line: int) -> None:
        super().__init__(body)
        self.path = path
        self.line = line

    @property
    def resource(self) -> Resource[dict[str, Any]]:
        """The `Resource` for this object's `apiVersion` and `kind`. Its bodies are dicts."""
        return Resource(self["apiVersion"], self["kind"])

    def __repr__(self) -> str:
        metadata = self["metadata"] if isinstance(self.get("metadata"), dict) else {}
        key = "/".join(_texts(metadata, "namespace", "name"))
        words = ["Manifest", *_texts(self, "apiVersion", "kind"), key]
        return f"<{' '.join(filter(None, words))} from {self.path}:{self.line}>"


def _texts(fields: dict[str, Any], *names: str) -> list[str]:
    """The values under these names, but only those that are strings.

    In a wrongly indented file, part of the body could end up under one of the names, and `repr`
    must not show it.
    """
    return [value for name in names if isinstance(value := fields.get(name), str)]
