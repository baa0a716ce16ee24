"""One object from a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, final

from pyclientgo.objects import Resource


@final
class Manifest(dict[str, Any]):
    """An object in wire form, with the `path` and `line` that it came from.

    It is a dict: edit it, and pass it to the client as a body. Its `repr` never shows more than
    its kind and name, so it is safe to log a Secret's.
    """

    path: Path
    line: int

    def __init__(self, body: Mapping[str, Any], *, path: Path, line: int) -> None:
        super().__init__(body)
        self.path = path
        self.line = line

    @property
    def resource(self) -> Resource[dict[str, Any]]:
        """The kind that its `apiVersion` and `kind` name, with dicts as bodies."""
        return Resource(self["apiVersion"], self["kind"])

    def __repr__(self) -> str:
        metadata = self["metadata"] if isinstance(self.get("metadata"), dict) else {}
        key = "/".join(_texts(metadata, "namespace", "name"))
        words = ["Manifest", *_texts(self, "apiVersion", "kind"), key]
        return f"<{' '.join(filter(None, words))} from {self.path}:{self.line}>"


def _texts(fields: dict[str, Any], *names: str) -> list[str]:
    """With the wrong indentation, a part of the body could be found under one of these names."""
    return [value for name in names if isinstance(value := fields.get(name), str)]
