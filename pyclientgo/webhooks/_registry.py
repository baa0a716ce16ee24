"""Records the handlers and CRDs that an operator has declared. Does no I/O."""

import copy
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, get_args

from pyclientgo._checks import check_count, check_function, check_name
from pyclientgo.errors import ConfigError, SelectorError
from pyclientgo.objects import Kind, LabelSelector, Object, Resource
from pyclientgo.objects._internal import as_label_selector, requirements_of, to_wire
from pyclientgo.webhooks import _schema
from pyclientgo.webhooks._request import AdmissionRequest, Operation

T = TypeVar("T")
U = TypeVar("U")

Json: TypeAlias = dict[str, Any]
Role: TypeAlias = Literal["validate", "mutate"]
Handler: TypeAlias = Callable[[AdmissionRequest[T]], U]
Convert: TypeAlias = Callable[[Object[T]], U | Mapping[str, Any] | Awaitable[U | Mapping[str, Any]]]

CONVERSION_PATH = "/convert"

_OPERATORS = {"=": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}
_OPERATORS |= {"exists": "Exists", "absent": "DoesNotExist"}


class HookOptions(TypedDict, total=False):
    operations: Iterable[Operation]
    label_selector: str | LabelSelector | None
    namespace_selector: str | LabelSelector | None
    failure_policy: Literal["Fail", "Ignore"]
    timeout: int
    name: str


@dataclass(frozen=True)
class Hook:
    """A validator or a mutator. The selectors are lists of match expressions."""

    role: Role
    resource: Resource[Any]
    name: str
    handler: Handler[Any, object]
    operations: tuple[Operation, ...] = ("CREATE", "UPDATE")
    object_selector: list[Json] = field(default_factory=list)
    namespace_selector: list[Json] | None = None
    failure_policy: str = "Fail"
    timeout: int = 10
    exact: bool = False  # if true, it is not called for writes in the kind's other versions

    @property
    def path(self) -> str:
        return f"/{self.role}/{self.resource.kind.lower()}/{self.name}"

    def __str__(self) -> str:
        role = "validator" if self.role == "validate" else "mutator"
        return f"the {role} {self.name!r} of {self.resource.kind}"


@dataclass(frozen=True)
class Converter:
    source: Resource[Any]
    target: Resource[Any]
    function: Convert[Any, Any]

    def __str__(self) -> str:
        source = self.source
        return f"the converter of {source.kind} from {source.version} to {self.target.version}"


class Definition:
    """A CustomResourceDefinition, and the fields of it that webhooks need."""

    def __init__(self, crd: Mapping[str, Any]) -> None:
        self.crd: Json = copy.deepcopy(to_wire(crd))
        try:
            spec = self.crd["spec"]
            self.name: str = self.crd["metadata"]["name"]
            self.group: str = spec["group"]
            self.kind: str = spec["names"]["kind"]
            self.plural: str = spec["names"]["plural"]
            versions = spec["versions"]
            self.schemas: dict[str, Json] = {
                v["name"]: v.get("schema", {}).get("openAPIV3Schema", _schema.ANY) for v in versions
            }
            self.versions_with_status: set[str] = {
                v["name"] for v in versions if "status" in (v.get("subresources") or {})
            }
            self.stored: str = next((v for v in versions if v.get("storage")), versions[0])["name"]
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(
                "define takes a CustomResourceDefinition as a dict, with its name, group, names "
                f"and versions ({type(error).__name__}: {error})"
            ) from None


class Registry:
    """An operator's validators, mutators, converters and CRDs.

    It has no lock: one thread fills it before the manager runs, and after that it is only read.
    """

    def __init__(self) -> None:
        self.closed = False
        self.definitions: dict[tuple[str, str], Definition] = {}  # by group and kind
        self._hooks: list[Hook] = []
        self._converters: dict[tuple[str, str, str, str], Converter] = {}

    def define(self, crd: Mapping[str, Any]) -> None:
        self._check_open("a CRD")
        new = Definition(crd)
        if self.definitions.setdefault((new.group, new.kind), new).crd != new.crd:
            raise ValueError(f"{new.name} is already defined: put all its versions in one CRD")

    def admission(
        self, role: Role, kind: Kind[T], options: HookOptions
    ) -> Callable[[Handler[T, U]], Handler[T, U]]:
        """Return a decorator that registers a validator or a mutator."""
        resource, settings = Resource.of(kind), _parse(role, options)

        def register(handler: Handler[T, U]) -> Handler[T, U]:
            self._check_open("a webhook")
            check_function("the handler", handler, takes=("request",), allow_async=True)
            name = to_dns_label(check_name(options.get("name", getattr(handler, "__name__", role))))
            hook, count = Hook(role, resource, name, handler, **settings), 1
            while any(other.path == hook.path for other in self._hooks):
                if "name" in options:
                    raise ValueError(f"{hook} is already registered")
                count += 1
                hook = Hook(role, resource, f"{name}-{count}", handler, **settings)
            self._hooks.append(hook)
            return handler

        return register

    def conversion(self, old: Kind[T], new: Kind[U]) -> Callable[[Convert[T, U]], Convert[T, U]]:
        """Return a decorator that registers a converter."""
        source, target = Resource.of(old), Resource.of(new)
        if (source.group, source.kind) != (target.group, target.kind):
            raise ValueError(f"{source} and {target} are not versions of one kind")
        if source.version == target.version:
            raise ValueError(f"a converter needs two versions, and both of these are {source}")

        def register(function: Convert[T, U]) -> Convert[T, U]:
            self._check_open("a converter")
            check_function("the converter", function, takes=("obj",), allow_async=True)
            converter = Converter(source, target, function)
            key = (source.group, source.kind, source.version, target.version)
            if self._converters.setdefault(key, converter) is not converter:
                raise ValueError(f"{converter} is already registered")
            return function

        return register

    @property
    def has_handlers(self) -> bool:
        return bool(self._hooks or self._converters)

    def converts(self, group: str, kind: str) -> bool:
        return any(key[:2] == (group, kind) for key in self._converters)

    def converted(self) -> list[Definition]:
        """Return the definitions of the kinds that have converters."""
        return [d for key, d in self.definitions.items() if self.converts(*key)]

    def hooks(self) -> list[Hook]:
        """Return the registered hooks, followed by some automatic validators.

        There is an automatic validator for each version that has a model and is converted before it
        is stored. It refuses a write that does not fit the model, since the converter could not
        read that object.
        """
        checks = [
            Hook("validate", c.source, f"fits.{c.source.version}", lambda _: None, exact=True)
            for d in self.converted()
            for key, c in self._converters.items()
            if (key[0], key[1], key[3]) == (d.group, d.kind, d.stored) and c.source.model
        ]
        return [*self._hooks, *checks]

    def converters_between(
        self, definition: Definition, source: str, target: str
    ) -> list[Converter]:
        """Return the direct converter, or else the two that lead through the stored version."""
        kind, stored = (definition.group, definition.kind), definition.stored
        if source == target:
            return []
        if direct := self._converters.get((*kind, source, target)):
            return [direct]
        return [self._converters[*kind, source, stored], self._converters[*kind, stored, target]]

    def plural(self, resource: Resource[Any]) -> str | None:
        definition = self.definitions.get((resource.group, resource.kind))
        return definition.plural if definition else resource.plural

    def check(self) -> None:
        """Raise `ConfigError` if a CRD, a version or a converter that is needed is missing."""
        uses = [(str(hook), hook.resource) for hook in self._hooks]
        for converter in self._converters.values():
            if (converter.source.group, converter.source.kind) not in self.definitions:
                raise ConfigError(f"{converter} needs its CRD: pass that to manager.define")
            uses += [(str(converter), converter.source), (str(converter), converter.target)]
        for user, resource in uses:
            definition = self.definitions.get((resource.group, resource.kind))
            if definition and resource.version not in definition.schemas:
                raise ConfigError(f"{user} is for {resource.version}, which its CRD does not have")
        for definition in self.definitions.values():
            if missing := self._missing_converters(definition):
                raise ConfigError(
                    f"{definition.kind} has no converter {', nor '.join(missing)}: each version "
                    f"needs a @manager.converter to and from the stored one, {definition.stored}"
                )

    def _missing_converters(self, definition: Definition) -> list[str]:
        kind = (definition.group, definition.kind)
        stored, schemas = definition.stored, definition.schemas
        if not self.converts(*kind):
            is_settled = definition.crd["spec"].get("conversion") is not None
            if is_settled or all(_schema.alike(s, schemas[stored]) for s in schemas.values()):
                return []
        steps = [step for v in schemas if v != stored for step in ((v, stored), (stored, v))]
        return [f"from {a} to {b}" for a, b in steps if (*kind, a, b) not in self._converters]

    def _check_open(self, what: str) -> None:
        if self.closed:
            raise RuntimeError(f"{what} must be declared before the manager runs")


def to_dns_label(text: str) -> str:
    """Turn `check_size` into `check-size`, cut to 50 characters to leave room for a suffix."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:50].strip("-") or "unnamed"


def _parse(role: Role, options: HookOptions) -> dict[str, Any]:
    for name in options.keys() - HookOptions.__annotations__.keys():
        raise TypeError(f"a webhook has no option {name}=")
    given = options.get("operations", ("CREATE", "UPDATE"))
    if isinstance(given, str):
        raise TypeError(f"operations must be a list, as in operations=[{given!r}]")
    operations = tuple(dict.fromkeys(given))
    if not operations or set(operations) - set(get_args(Operation)):
        raise ValueError(f"operations are 'CREATE', 'UPDATE' and 'DELETE', not {list(operations)}")
    if role == "mutate" and "DELETE" in operations:
        raise ValueError("a DELETE has no object to edit: use a validator")
    if (policy := options.get("failure_policy", "Fail")) not in ("Fail", "Ignore"):
        raise ValueError(f"failure_policy is 'Fail' or 'Ignore', not {policy!r}")
    if (timeout := check_count("timeout", options.get("timeout", 10), 1)) > 30:
        raise ValueError(f"timeout is {timeout}, but the API server waits 30 seconds at most")
    namespaces = options.get("namespace_selector")
    return {
        "operations": operations,
        "object_selector": _expressions(options.get("label_selector")),
        "namespace_selector": None if namespaces is None else _expressions(namespaces),
        "failure_policy": policy,
        "timeout": timeout,
    }


def _expressions(selector: str | LabelSelector | None) -> list[Json]:
    expressions = []
    for key, operator, values in requirements_of(as_label_selector(selector)):
        if operator not in _OPERATORS:
            raise SelectorError(f"a webhook's selector cannot use {operator}")
        expression: Json = {"key": key, "operator": _OPERATORS[operator]}
        expressions.append(expression | {"values": list(values)} if values else expression)
    return expressions
