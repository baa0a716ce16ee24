"""Parsing kubeconfig files, and merging them as kubectl does."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pyclientgo import _yaml
from pyclientgo.client._config._files import log, read_text
from pyclientgo.client._config._schema import S, convert, unknown_field
from pyclientgo.errors import ConfigError


def parse(path: Path) -> dict[str, Any]:
    """Parse one kubeconfig file. An empty file gives an empty dict."""
    text = read_text(path, "kubeconfig", ConfigError)
    try:
        document, *others = [each.value for each in _yaml.parse(text)] or [None]
    except _yaml.YamlError as error:
        raise ConfigError(f"the kubeconfig {path} is not valid YAML: {error}") from None
    if any(others):
        log.warning("only the first YAML document in %s counts, as for kubectl", path)
    return _checked(document, path)


def _checked(document: object, path: Path) -> dict[str, Any]:
    if document is None:
        return {}
    if not isinstance(document, dict):
        raise ConfigError(f"{path} is not a kubeconfig: it has no fields. Is it still base64?")
    for name, expected in (("kind", "Config"), ("apiVersion", "v1")):
        if (document.get(name) or expected) != expected:
            raise ConfigError(f"{path} is not a kubeconfig: its {name} is not {expected}")
    return document


@dataclass(frozen=True)
class KubeconfigEntry:
    """A named cluster, user or context. As in kubectl, only entries in use are validated."""

    kind: str
    name: str
    path: Path
    raw: dict[str, Any] = field(repr=False)

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Put this entry's name and file at the start of any `ConfigError` raised in the block."""
        try:
            yield
        except ConfigError as error:
            error.args = (f"{self.kind} {self.name!r} in {self.path}: {error}",)
            raise

    def body(self, section: type[S]) -> S:
        with self.named_in_errors():
            for name in self.raw:
                if name not in ("name", self.kind):
                    raise ConfigError(unknown_field(name, [self.kind]))
            return convert(self.raw.get(self.kind), section)

    def locate(self, name: str) -> Path:
        """Resolve a path. A relative one starts from the folder of this entry's kubeconfig."""
        return Path(os.path.normpath(self.path.parent / name))


def entries(document: dict[str, Any], kind: str, path: Path) -> dict[str, KubeconfigEntry]:
    """A file's entries of one `kind` ("cluster", "user" or "context"), by name."""
    items = document.get(f"{kind}s") or []
    if not isinstance(items, list):
        raise ConfigError(f"{kind}s in {path} must be a list, each item starting with '- '")
    found: dict[str, KubeconfigEntry] = {}
    for number, item in enumerate(items, 1):
        if item is None:
            continue
        if not isinstance(item, dict) or not isinstance(name := item.get("name", ""), str | None):
            raise ConfigError(f"{kind} {number} in {path} needs a name that is text; quote it")
        if (name := name or "") in found:
            raise ConfigError(f"{path} has two {kind}s named {name!r}")
        found[name] = KubeconfigEntry(kind, name, path, item)
    return found


class MergedKubeconfig:
    """Several kubeconfig files, merged.

    If two files define the same name, or both set `current-context`, the first file wins.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        self.paths = [path.absolute() for path in paths]
        self.current_context = ""
        self._entries: dict[str, dict[str, KubeconfigEntry]] = {
            "context": {},
            "cluster": {},
            "user": {},
        }
        for path in self.paths:
            document = parse(path)
            if not isinstance(current := document.get("current-context"), str | None):
                raise ConfigError(f"current-context in {path} must be text; put it in quotes")
            self.current_context = self.current_context or current or ""
            for kind, known in self._entries.items():
                self._entries[kind] = entries(document, kind, path) | known

    def __str__(self) -> str:
        return ", ".join(map(str, self.paths)) or "any kubeconfig, as there is none"

    def names(self, kind: str) -> str:
        return ", ".join(map(repr, sorted(self._entries[kind]))) or "none"

    def find(self, kind: str, name: str) -> KubeconfigEntry:
        if name not in self._entries[kind]:
            raise ConfigError(f"no {kind} {name!r} in {self} ({kind}s: {self.names(kind)})")
        return self._entries[kind][name]
