"""Reads CustomResourceDefinitions, installs them, and waits until they are served."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote

from pyclientgo import _yaml
from pyclientgo.manifests._internal import find_files, read_text
from pyclientgo.testing._admin import Admin
from pyclientgo.testing._errors import ControlPlaneError

CrdInput: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]

_KIND = "CustomResourceDefinition"
_PATH = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_CACHE_PATIENCE = 10  # seconds


def read(sources: Iterable[CrdInput]) -> list[dict[str, Any]]:
    """Return the CRDs in the sources, skipping other documents.

    Raises `ValueError` if a source contains no CRD.
    """
    crds: list[dict[str, Any]] = []
    for source in sources:
        given = isinstance(source, Mapping)
        documents = [source] if isinstance(source, Mapping) else _documents(Path(source))
        found = [dict(d) for d in documents if isinstance(d, Mapping) and d.get("kind") == _KIND]
        where = "the dict" if given else source
        if not found:
            raise ValueError(f"{where} holds no {_KIND}")
        if not all((crd.get("metadata") or {}).get("name") for crd in found):
            raise ValueError(f"{where} holds a {_KIND} without metadata.name")
        crds += found
    return crds


def _documents(path: Path) -> Iterator[Any]:
    """Unlike `load_manifests`, this allows documents that are not Kubernetes objects."""
    for file in find_files(path):
        try:
            documents = [document.value for document in _yaml.parse(read_text(file))]
        except _yaml.YamlError as error:
            raise ValueError(f"{file} is not valid YAML: {error}") from None
        for document in documents:
            is_list = isinstance(document, dict) and str(document.get("kind")).endswith("List")
            yield from (document.get("items") or []) if is_list else [document]


def install(admin: Admin, crds: list[dict[str, Any]], timeout: float) -> None:
    """Apply the CRDs, then poll until discovery lists each of them. Discovery cannot be watched."""
    paths = [f"{_PATH}/{quote(crd['metadata']['name'], safe='')}" for crd in crds]
    for path, crd in zip(paths, crds, strict=True):
        admin.call("PATCH", f"{path}?fieldManager=pyclientgo-testing&force=true", crd)
    deadline = time.monotonic() + timeout
    for path in paths:
        while not _served(admin, crd := admin.call("GET", path)):
            if time.monotonic() > deadline:
                name = crd["metadata"]["name"]
                raise ControlPlaneError(f"the CRD {name} was not served after {timeout:g} s")
            time.sleep(0.02)
        _wait_for_watch_cache(admin, crd["spec"])


def _wait_for_watch_cache(admin: Admin, spec: dict[str, Any]) -> None:
    """Make the server fill its cache of the kind. Until then, it answers informers with a 429.

    An informer on a `FakeClock` would not retry after that. It is no error if the cache does not
    fill, since a test may have stored objects that the server cannot read.
    """
    if spec.get("conversion", {}).get("strategy") == "Webhook":
        return  # the cache may need the webhook, which is often started after this
    deadline = time.monotonic() + _CACHE_PATIENCE
    for version in (v["name"] for v in spec["versions"] if v["served"]):
        path = f"/apis/{spec['group']}/{version}/{spec['names']['plural']}?resourceVersion=0"
        while not admin.answers(path) and time.monotonic() < deadline:
            time.sleep(0.02)


def _served(admin: Admin, crd: dict[str, Any]) -> bool:
    conditions = {c["type"]: c for c in crd["status"].get("conditions") or []}
    names = conditions.get("NamesAccepted", {})
    if names.get("status") == "False":
        raise ControlPlaneError(f"the CRD {crd['metadata']['name']} clashes: {names['message']}")
    if conditions.get("Established", {}).get("status") != "True":
        return False
    spec = crd["spec"]
    for version in (v["name"] for v in spec["versions"] if v["served"]):
        listing = admin.call("GET", f"/apis/{spec['group']}/{version}", tolerate=404) or {}
        if all(r["name"] != spec["names"]["plural"] for r in listing.get("resources", [])):
            return False
    return True
