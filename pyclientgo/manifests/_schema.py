"""Building the schema for a CRD from the annotations of a model.

Kubernetes requires a *structural* schema: every field has one declared type, and there are no
references. So nested models are written out in full, and a model cannot be recursive.
"""

import dataclasses
import enum
import inspect
from collections import abc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    TypeVar,
    Union,
    get_args,
    get_origin,
)

import annotated_types
from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    JsonValue,
    PydanticUndefinedAnnotation,
    RootModel,
    WithJsonSchema,
    create_model,
)
from pydantic.fields import FieldInfo
from typing_extensions import ReadOnly, get_type_hints, is_typeddict

from pyclientgo.manifests import _official_fields
from pyclientgo.manifests._defaults import published_default
from pyclientgo.manifests._markers import Immutable, Keyed, Rule, class_rules, wire_form
from pyclientgo.manifests._scalar_schemas import enum_schema, from_json_schema, scalar_schema
from pyclientgo.manifests._structural import (
    IMMUTABLE,
    KEY_PATTERN,
    LIST_KEYS,
    LIST_TYPE,
    PRESERVE,
    RULES,
    Inexpressible,
    Schema,
    is_scalar,
    type_of,
)
from pyclientgo.manifests._unions import union
from pyclientgo.objects._internal import (
    ModelField,
    alternatives,
    fields_of,
    is_model,
    is_official,
    to_wire,
)

_MARKERS = (Rule, Immutable, Keyed)
_SIMPLE = {str: "string", int: "integer", bool: "boolean", float: "number"}
_SIZES = {"array": ("minItems", "maxItems"), "object": ("minProperties", "maxProperties")}


def schema_of(model: type[BaseModel]) -> Schema:
    """Return the schema of a model, or raise `Inexpressible`.

    The result still has temporary keys, which `_rules.finish` turns into rules.
    """
    return _SchemaBuilder().of(model)


class _SchemaBuilder:
    def __init__(self) -> None:
        self._open: list[Any] = []  # the enclosing classes and aliases, to detect recursion
        self._config = ConfigDict()  # the configuration of the innermost model

    def of(self, annotation: Any, metadata: Sequence[Any] = ()) -> Schema:
        """Return a new schema, which the caller may edit. `metadata` comes from `Annotated`."""
        if get_origin(annotation) is Annotated:
            inner, *own = get_args(annotation)
            return self.of(inner, [*own, *metadata])
        markers = [each for each in metadata if isinstance(each, (FieldInfo, *_MARKERS))]
        schema = self._bare(annotation, list(_constraints(metadata)))
        for marker in markers:
            _annotate(schema, marker)
        return schema

    def _bare(self, annotation: Any, constraints: list[Any]) -> Schema:
        """The schema of a type with pydantic's constraints, before our own markers are applied."""
        origin = get_origin(annotation) or annotation
        for given in reversed(constraints):
            if isinstance(given, WithJsonSchema) and given.json_schema is not None:
                return from_json_schema(given.json_schema) | _nullability(annotation)
        if annotation in (Any, object, JsonValue):
            return {PRESERVE: True, "nullable": True}
        if origin in (Union, UnionType):
            return self._union(get_args(annotation), constraints)
        if origin is Literal or isinstance(origin, enum.EnumType):
            values = get_args(annotation) or list(annotation)
            wire = [to_wire(value) for value in values if value is not None]
            return enum_schema(wire) | _nullability(annotation)
        if isinstance(origin, type):
            return self._class(annotation, origin, constraints)
        if isinstance(annotation, TypeVar):
            return self.of(annotation.__bound__ or Any, constraints)
        if hasattr(annotation, "__supertype__"):  # a NewType
            return self.of(annotation.__supertype__, constraints)
        if hasattr(origin, "__value__"):  # an alias
            with self._inside(origin):
                arguments = get_args(annotation)
                value = origin.__value__[arguments] if arguments else origin.__value__
                return self.of(value, constraints)
        raise Inexpressible(f"its type {annotation!r} is recursive, or is not one that JSON has")

    def _class(self, annotation: Any, origin: type, constraints: list[Any]) -> Schema:
        if origin in _SIMPLE and self._is_unconstrained(constraints):
            return {"type": _SIMPLE[origin]}
        if is_model(origin) or is_typeddict(origin) or dataclasses.is_dataclass(origin):
            with self._inside(origin):
                return self._model(origin if is_model(origin) else _as_model(origin))
        if origin is NoneType:
            raise Inexpressible("it can only be None")
        is_text = issubclass(origin, str | bytes | bytearray)
        if issubclass(origin, abc.Mapping):
            schema = self._map(*(get_args(annotation) or (str, Any)))
        elif issubclass(origin, abc.Collection) and not is_text and not hasattr(origin, "_fields"):
            schema = self._list(origin, get_args(annotation))
        else:
            return scalar_schema(annotation, constraints, self._config)
        least, most = _SIZES[schema["type"]]
        for given in constraints:
            if isinstance(given, annotated_types.MinLen):
                schema[least] = given.min_length
            elif isinstance(given, annotated_types.MaxLen):
                schema[most] = given.max_length
        return schema

    def _is_unconstrained(self, constraints: list[Any]) -> bool:
        """Whether we can skip asking pydantic for a simple type's schema.

        Most fields have no constraints, and asking about each field of a Pod would take a second.
        """
        limited = self._config.keys() & {"str_min_length", "str_max_length"}
        return not limited and all(type(each).__name__ == "Strict" for each in constraints)

    def _union(self, members: Sequence[Any], constraints: list[Any]) -> Schema:
        tags = [each.discriminator for each in constraints if isinstance(each, Discriminator)]
        shared = [each for each in constraints if not isinstance(each, Discriminator)]
        present = [member for member in members if member is not NoneType]
        schemas = [self.of(member, shared) for member in present]
        for member, schema in zip(present, schemas, strict=True):
            for model in filter(is_model, alternatives(member)):
                # Pydantic requires the discriminator field to be present, even if it has a default.
                for key in (f.key for f in fields_of(model).values() if f.name in tags):
                    schema["properties"][key].pop("default", None)
                    schema["required"] = list(dict.fromkeys([key, *schema.get("required", ())]))
        return union(schemas) | ({"nullable": True} if len(present) < len(members) else {})

    def _list(self, origin: type, arguments: Sequence[Any]) -> Schema:
        types = [each for each in arguments if each is not Ellipsis] or [Any]
        schema: Schema = {"type": "array", "items": self.of(types[0])}
        if issubclass(origin, tuple) and arguments and Ellipsis not in arguments:
            if any(self.of(other) != schema["items"] for other in types[1:]):
                raise Inexpressible("the items of a list have one type in a CRD: use a model")
            schema |= {"minItems": len(types), "maxItems": len(types)}
        items = schema["items"]
        if issubclass(origin, abc.Set) and is_scalar(items) and not items.get("nullable"):
            schema[LIST_TYPE] = "set"
        return schema

    def _map(self, key: Any, value: Any = int) -> Schema:
        keys, values = self.of(key), self.of(value)
        if not is_scalar(keys):
            keys = {}
        if "enum" in keys:
            return {"type": "object", "properties": {str(k): self.of(value) for k in keys["enum"]}}
        schema: Schema = {"type": "object"}
        if type_of(values) == "any" and values.keys() <= {PRESERVE, "nullable"}:
            return schema | {PRESERVE: True}
        if pattern := "^[+-]?[0-9]+$" if type_of(keys) == "integer" else keys.get("pattern"):
            schema[KEY_PATTERN] = pattern
        return schema | {"additionalProperties": values}

    def _model(self, model: type[BaseModel]) -> Schema:
        try:
            model.model_rebuild()  # does nothing unless its definition was deferred
        except PydanticUndefinedAnnotation as error:
            problem = f"{model.__name__} refers to {error.name}, which is not defined"
            raise Inexpressible(problem) from None
        outer, self._config = self._config, model.model_config
        if issubclass(model, RootModel):
            root = model.model_fields["root"]
            schema = self.of(root.annotation, [root])
        else:
            schema = self._fields(model)
        self._config = outer
        if model.__doc__ and not is_official(model):
            schema["description"] = inspect.cleandoc(model.__doc__)
        for base in filter(is_official, model.__mro__):
            _official_fields.refine(_official_fields.short_name(base.__name__), schema)
        for rule in class_rules(model):
            _annotate(schema, rule)
        _add_extra(schema, model.model_config.get("json_schema_extra"))
        return schema

    def _fields(self, model: type[BaseModel]) -> Schema:
        properties: dict[str, Schema] = {}
        required, either = [], []
        for field in fields_of(model).values():
            keys = _keys(field)
            with _at(field.key):
                properties |= {key: self._field(field, len(keys) == 1) for key in keys}
            if field.info.is_required() and not _nullability(field.info.annotation):
                required += keys if len(keys) == 1 else []
                either += [{"anyOf": [{"required": [key]} for key in keys]}] if keys[1:] else []
        for name, computed in model.model_computed_fields.items():
            with _at(key := computed.alias or name):
                properties[key] = self.of(_result_type(computed))
        schema = {"type": "object", "properties": properties, "required": required, "allOf": either}
        return {key: value for key, value in schema.items() if value} | (
            {PRESERVE: True} if model.model_config.get("extra") == "allow" else {}
        )

    def _field(self, field: ModelField, may_default: bool) -> Schema:
        if field.nested:
            raise Inexpressible("it is read through an AliasPath: declare the model that holds it")
        inherited = [b for b in field.model.__mro__ if field.name in inspect.get_annotations(b)]
        official = bool(inherited) and is_official(inherited[0])
        # We leave out the descriptions of official fields. Those of a single Pod template would
        # make the CRD too large for `kubectl apply`.
        schema = self.of(field.info.annotation, field.info.metadata if official else [field.info])
        # The server may drop a null, since an absent field reads as None too.
        if not field.has_default:
            schema.pop("nullable", None)
        if may_default and (default := published_default(field)) is not None:
            schema["default"] = default
        if LIST_TYPE not in schema and _holds_conditions(field.key, schema):
            _annotate(schema, Keyed("type"))
        return schema

    @contextmanager
    def _inside(self, named: Any) -> Iterator[None]:
        if named in self._open:
            raise Inexpressible(
                f"{named.__name__} holds itself, and a CRD cannot be recursive: "
                "use dict[str, Any] here"
            )
        self._open.append(named)
        yield
        self._open.pop()


@contextmanager
def _at(key: str) -> Iterator[None]:
    """Add `key` to the path of an `Inexpressible` that is raised inside the block."""
    try:
        yield
    except Inexpressible as error:
        error.path.insert(0, key)
        raise


def _constraints(metadata: Sequence[Any]) -> Iterator[Any]:
    """Yield the metadata that is meant for pydantic, splitting each `Field(...)` into parts."""
    for each in metadata:
        if isinstance(each, FieldInfo):
            yield from _constraints(each.metadata)
            if isinstance(tag := each.discriminator, str | Discriminator):
                yield Discriminator(tag) if isinstance(tag, str) else tag
        elif isinstance(each, type) and each in _MARKERS:
            raise Inexpressible(f"its marker lacks parentheses: write {each.__name__}(...)")
        elif isinstance(each, annotated_types.Len):
            yield from each
        elif not isinstance(each, _MARKERS) and type(each).__name__ != "SkipJsonSchema":
            yield each


def _annotate(schema: Schema, marker: FieldInfo | Rule | Immutable | Keyed) -> None:
    if isinstance(marker, FieldInfo):
        for inner in marker.metadata:
            if isinstance(inner, _MARKERS):
                _annotate(schema, inner)
        if marker.description:
            schema["description"] = marker.description
        _add_extra(schema, marker.json_schema_extra)
    elif isinstance(marker, Rule):
        schema[RULES] = [*schema.get(RULES, ()), wire_form(marker)]
    elif isinstance(marker, Immutable):
        schema[IMMUTABLE] = marker
    else:
        _check_keys(schema, marker.keys)
        schema |= {LIST_TYPE: "map", LIST_KEYS: list(marker.keys)}


def _holds_conditions(key: str, schema: Schema) -> bool:
    """Whether a field is a list of status conditions, which is then keyed by `type`.

    The name is not enough, because a spec may use `conditions` for something else. The items must
    also have a `type` and a `status`.
    """
    items = schema.get("items", {})
    fits = "type" in items.get("required", ()) and "status" in items.get("properties", ())
    return fits and not items.get("nullable") and key.lower().endswith("conditions")


def _check_keys(schema: Schema, keys: Sequence[str]) -> None:
    items = schema.get("items", {})
    if "properties" not in items or items.get("nullable"):
        raise Inexpressible("only a list of models can be Keyed")
    for key in keys:
        if (field := items["properties"].get(key)) is None:
            known = ", ".join(items["properties"])
            raise Inexpressible(f"its items have no key {key!r}; on the wire they have {known}")
        always_there = key in items.get("required", ()) or "default" in field
        if not is_scalar(field) or not always_there or field.get("nullable"):
            raise Inexpressible(
                f"its key {key!r} must be a text, number or bool that is never None, and that "
                "is required or has a fixed default"
            )


def _add_extra(schema: Schema, extra: Any) -> None:
    """Apply `json_schema_extra` unchecked, since it is the user's way to add any other keyword."""
    if callable(extra):
        extra(schema)
    elif extra:
        rules = [*schema.get(RULES, ()), *to_wire(extra.get(RULES, []))]
        schema |= to_wire(extra) | ({RULES: rules} if rules else {})


def _keys(field: ModelField) -> list[str]:
    """The keys to declare for a field.

    These include every alias that the model's author gave explicitly, because the server drops any
    key that the schema does not declare.
    """
    # The aliases are generated, and their extra spellings are only for reading.
    if field.info.alias_priority != 2:
        return [field.key]
    return [field.key, *(key for key in field.spellings if key not in (field.key, field.name))]


def _nullability(annotation: Any) -> Schema:
    for member in alternatives(annotation):
        if member is NoneType or (get_origin(member) is Literal and None in get_args(member)):
            return {"nullable": True}
    return {}


def _result_type(computed: Any) -> Any:
    getter = getattr(computed.wrapped_property, "fget", None) or computed.wrapped_property.func
    return get_type_hints(getter, include_extras=True).get("return", computed.return_type)


def _as_model(cls: Any) -> type[BaseModel]:
    """Build a model that has the same fields as a dataclass or a `TypedDict`."""
    hints = get_type_hints(cls, include_extras=True)
    fields: dict[str, Any]
    if is_typeddict(cls):
        required = cls.__required_keys__
        fields = {n: (_unqualified(t), ... if n in required else None) for n, t in hints.items()}
    else:
        fields = {f.name: (hints[f.name], f) for f in dataclasses.fields(cls)}
    return create_model(cls.__name__, __config__=ConfigDict(protected_namespaces=()), **fields)


def _unqualified(hint: Any) -> Any:
    while get_origin(hint) in (Required, NotRequired, ReadOnly):
        hint = get_args(hint)[0]
    return hint
