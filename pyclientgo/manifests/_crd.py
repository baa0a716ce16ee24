"""Building a CustomResourceDefinition from the models of its versions."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping
from itertools import permutations
from typing import Any, TypeVar

from pyclientgo.manifests._paths import Column, Scale, column_in, scale_in, selectable_in
from pyclientgo.manifests._plurals import plural_of
from pyclientgo.manifests._rules import finish, immutable_paths
from pyclientgo.manifests._schema import schema_of
from pyclientgo.manifests._structural import PRESERVE, Inexpressible, Schema
from pyclientgo.objects import Resource
from pyclientgo.objects._internal import is_dns_label

log = logging.getLogger("pyclientgo.manifests")

T = TypeVar("T")

_ANNOTATION_LIMIT = 256 * 1024  # `kubectl apply` keeps a copy of the object in an annotation
_MAX_SELECTABLE = 8


def crd(
    stored: Resource[Any],
    /,
    *others: Resource[Any],
    columns: Mapping[str, str] | Iterable[Column] = (),
    scale: Scale | Iterable[Scale] = (),
    selectable_fields: Iterable[str] = (),
    short_names: Iterable[str] = (),
    categories: Iterable[str] = (),
) -> dict[str, Any]:
    """Return a CRD, as a dict, that serves these versions of one kind and stores the first.

    No cluster is needed. A model that has a `status` field gets the status subresource. `columns`
    is a list of `Column` objects, or maps headings to paths, as in `{"Size": ".spec.size"}`. Each
    column, scale and selectable field is added to those versions that have the field at its path.
    If a model cannot be expressed in a CRD, `ValueError` is raised, naming the field.
    """
    resources = [stored, *others]
    _check_versions(resources)
    plural = _agreed("plural", [each.plural for each in resources], plural_of(stored.kind))
    namespaced = _agreed("namespaced", [each.namespaced for each in resources], True)
    names = {
        "kind": stored.kind,
        "listKind": f"{stored.kind}List",
        "plural": _label("the plural", plural),
        "singular": _label("the kind, in lower case,", stored.kind.lower()),
    }
    lists = {
        "shortNames": [_label("a short name", n) for n in _all("short_names", short_names, str)],
        "categories": [_label("a category", n) for n in _all("categories", categories, str)],
    }
    if isinstance(columns, Mapping):
        columns = [Column(name, path) for name, path in columns.items()]
    roots = [_root(resource) for resource in resources]
    parts = zip(
        _spread(roots, _all("columns", columns, Column), column_in),
        _spread(
            roots, _all("scale", [scale] if isinstance(scale, Scale) else scale, Scale), scale_in
        ),
        _spread(roots, _all("selectable_fields", selectable_fields, str), selectable_in),
        strict=True,
    )
    versions = [
        _version(resource, resource is stored, root, *part)
        for resource, root, part in zip(resources, roots, parts, strict=True)
    ]
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{stored.group}"},
        "spec": {
            "group": stored.group,
            "names": names | _without_empty(lists),
            "scope": "Namespaced" if namespaced else "Cluster",
            "versions": versions,
        },
    }
    _warn_of_mutable_versions(resources, roots)
    text = json.dumps(definition, separators=(",", ":"))
    if len(text) > _ANNOTATION_LIMIT:
        message = "the CRD of %s has %d KiB, which kubectl can apply only with --server-side"
        log.warning(message, stored.kind, len(text) // 1024)
    return dict(json.loads(text))  # the round trip leaves plain types, with no shared parts


def _check_versions(resources: list[Resource[Any]]) -> None:
    first = resources[0]
    for each in resources:
        if not isinstance(each, Resource):
            raise TypeError(
                f"crd takes Resource('example.com/v1', 'Kind', model=YourModel), not {each!r}"
            )
        if (each.group, each.kind) != (first.group, first.kind):
            raise ValueError(f"{first} and {each} are not versions of one kind: make two CRDs")
        if [other.version for other in resources].count(_label("a version", each.version)) > 1:
            raise ValueError(f"{each} is given twice")
    if "." not in first.group:
        raise ValueError(f"the group of {first} must be a domain, as in 'example.com/v1'")


def _agreed(name: str, values: list[T | None], otherwise: T) -> T:
    """The one value that the versions give for a setting, or `otherwise` if none gives one."""
    given = list(dict.fromkeys(value for value in values if value is not None))
    if given[1:]:
        raise ValueError(f"the versions disagree on {name}: {given[0]!r} or {given[1]!r}")
    return given[0] if given else otherwise


def _label(what: str, name: str) -> str:
    if not (is_dns_label(name) and name[0].isalpha()):
        raise ValueError(
            f"{what} must be up to 63 lower-case letters, digits and '-', starting with a letter, "
            f"not {name!r}"
        )
    return name


def _all(name: str, given: Iterable[T], kind: type[T]) -> list[T]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        items = sorted(given, key=repr) if isinstance(given, set | frozenset) else list(given)
        if all(isinstance(item, kind) for item in items):
            return list(dict.fromkeys(items))
    raise TypeError(f"{name} takes a list of {kind.__name__}, not {given!r}")


def _root(resource: Resource[Any]) -> Schema:
    try:
        root = schema_of(resource.model) if resource.model else {"type": "object", PRESERVE: True}
        if root.get("type") != "object" or root.keys() & {"additionalProperties", "anyOf"}:
            raise Inexpressible("it must be a model with fields, such as spec and status")
        _adapt_root(root)
        finish(root)
    except Inexpressible as error:
        place = ".".join(error.path) or "the model"
        raise ValueError(f"no CRD can express {place} of {resource}: {error}") from None
    return root


def _adapt_root(root: Schema) -> None:
    """Apply the rules for the top level of a schema.

    The server defines `apiVersion`, `kind` and `metadata` itself. `status` must not be required,
    because the server drops it from an object that is being created.
    """
    fields = root.get("properties", {})
    metadata: Schema = {"type": "object"}
    if "x-kubernetes-validations" in (given := fields.get("metadata", {})):
        raise Inexpressible("it cannot have a Rule: put that on the whole model", "metadata")
    for key in ("name", "generateName"):  # a CRD may restrict no other part of the metadata
        field = given.get("properties", {}).get(key, {})
        limits = {k: field[k] for k in ("minLength", "maxLength", "pattern", "enum") if k in field}
        if limits:
            metadata.setdefault("properties", {})[key] = {"type": "string"} | limits
    owned = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": metadata}
    root["properties"] = owned | {key: field for key, field in fields.items() if key not in owned}
    root.pop("allOf", None)  # the server refuses it together with a status subresource
    if required := [key for key in root.pop("required", ()) if key not in (*owned, "status")]:
        root["required"] = required


def _warn_of_mutable_versions(resources: list[Resource[Any]], roots: list[Schema]) -> None:
    """Warn about a field that is `Immutable` in some versions but not in others.

    The server checks a write only against the schema of the version that the write uses.
    """
    fixed = [list(immutable_paths(root)) for root in roots]
    for (marked, paths), (other, held) in permutations(zip(resources, fixed, strict=True), 2):
        for path in paths:
            if not any(path[: len(outer)] == outer for outer in held):
                log.warning(
                    "%s of %s is Immutable in %s but not in %s, so a write in that version may "
                    "change it: mark it there too, or check it in a validator",
                    ".".join(path) or "the whole",
                    marked.kind,
                    marked.version,
                    other.version,
                )


def _spread(
    roots: list[Schema], wanted: list[T], place: Callable[[Schema, T], Schema | None]
) -> list[list[Schema]]:
    """For each version, the wire forms of those items of `wanted` whose fields it has.

    Raises `ValueError` for an item that fits no version.
    """
    placed = [[place(root, each) for each in wanted] for root in roots]
    for at, each in enumerate(wanted):
        if not any(version[at] for version in placed):
            raise ValueError(
                f"{each!r} names a field that no version has; paths use the names on the wire, "
                "such as .status.readyReplicas"
            )
    return [[each for each in version if each] for version in placed]


def _version(
    resource: Resource[Any],
    is_stored: bool,
    root: Schema,
    columns: list[Schema],
    scales: list[Schema],
    selectable: list[Schema],
) -> Schema:
    if len(selectable) > _MAX_SELECTABLE:
        raise ValueError(f"{resource} can have at most {_MAX_SELECTABLE} selectable fields")
    subresources: Schema = {"status": {}} if "status" in root["properties"] else {}
    optional = {
        "subresources": subresources | ({"scale": scales[0]} if scales else {}),
        "additionalPrinterColumns": columns,
        "selectableFields": selectable,
    }
    version = {"name": resource.version, "served": True, "storage": is_stored}
    return version | _without_empty(optional) | {"schema": {"openAPIV3Schema": root}}


def _without_empty(members: Mapping[str, Any]) -> Schema:
    return {key: value for key, value in members.items() if value}
