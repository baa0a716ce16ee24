"""Loading Kubernetes objects from files and folders."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyclientgo._yaml import Document, YamlError
from pyclientgo.errors import DecodeError
from pyclientgo.manifests._files import EXTENSIONS, find_files, read_text
from pyclientgo.manifests._manifest import Manifest
from pyclientgo.manifests._stream import read_documents
from pyclientgo.objects import Resource

log = logging.getLogger("pyclientgo.manifests")


def load_manifests(path: str | os.PathLike[str], *, recursive: bool = False) -> list[Manifest]:
    """Load the objects in a YAML or JSON file, or in a folder, as `kubectl -f` would read them.

    In a folder, the `.json`, `.yaml` and `.yml` files are read in the order of their names.
    Subfolders are read only if `recursive` is true. A `List` is replaced by its items, and empty
    documents are skipped. A malformed file raises `DecodeError`, which names the file and the line.
    A missing file raises `OSError`.
    """
    if not os.fspath(path):
        raise ValueError("path is empty; the current folder is '.'")
    files = list(find_files(Path(path), recursive=recursive))
    if not files:
        hint = "" if recursive else "; recursive=True looks into its subfolders"
        raise FileNotFoundError(f"the folder {path} has no {', '.join(EXTENSIONS)} file{hint}")
    return [manifest for file in files for manifest in _load_file(file)]


def _load_file(path: Path) -> list[Manifest]:
    try:
        documents = [each for each in read_documents(read_text(path)) if each.value is not None]
        manifests = [manifest for each in documents for manifest in _manifests(each, path)]
    except YamlError as error:
        raise DecodeError(f"{path}, {error}") from None
    for document in documents:
        if document.repeated_keys:
            line = min(document.repeated_keys)
            log.warning("%s, line %d: a repeated key replaces the earlier one", path, line)
    return manifests


def _manifests(document: Document, path: Path) -> Iterator[Manifest]:
    body = document.value
    _check(body, "the document", document.line)
    if not _is_list(body):
        yield Manifest(body, path=path, line=document.line)
        return
    if not isinstance(body["items"], list | None):
        raise YamlError("items must be a list, each item starting with '- '", document.line)
    for number, item in enumerate(body["items"] or (), 1):
        subject, line = f"item {number} of the list", document.line
        if isinstance(item, dict):
            line = document.mapping_lines.get(id(item), line)
            # In a typed list such as a PodList, the server leaves these two fields out of the
            # items.
            if not item.get("kind") and not item.get("apiVersion"):
                item.update(apiVersion=body["apiVersion"], kind=body["kind"].removesuffix("List"))
        _check(item, subject, line)
        if _is_list(item):
            raise YamlError(f"{subject} is a list itself, which kubectl does not allow", line)
        yield Manifest(item, path=path, line=line)


def _is_list(body: dict[str, Any]) -> bool:
    """Whether a document is a list of objects.

    kubectl treats anything that has `items` as a list, and so it loses a custom resource that has a
    field of that name. We also require a kind that ends in `List`, or an item with an `apiVersion`.
    """
    items = body.get("items")
    if isinstance(items, list) and any(isinstance(i, dict) and "apiVersion" in i for i in items):
        return True
    return "items" in body and body["kind"].endswith("List")


def _check(body: Any, subject: str, line: int) -> None:
    if not isinstance(body, dict):
        raise YamlError(f"{subject} is not an object with an apiVersion and a kind", line)
    for name in ("kind", "apiVersion"):
        if not body.get(name):
            raise YamlError(f"{subject} has no {name}", line)
    if not _names_a_resource(body["apiVersion"], "Pod"):
        raise YamlError(f"{subject} needs an apiVersion such as v1 or apps/v1", line)
    if not _names_a_resource("v1", body["kind"]):
        raise YamlError(f"{subject} needs a kind such as Pod", line)


def _names_a_resource(api_version: Any, kind: Any) -> bool:
    try:
        Resource(api_version, kind)
    except (ValueError, TypeError):
        return False  # the caller raises its own error, since this one quotes the value
    return True
