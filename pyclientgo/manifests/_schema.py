"""The structural schema of a model, from its annotations."""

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
from pyclientgo.manifests._leaves import constants, leaf, respelt
from pyclientgo.manifests._markers import Immutable, Keyed, Rule, class_rules, wire_form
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
    Field,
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
    """It still holds the notes for `finish`. Raises `Inexpressible`."""
    return _Walk().of(model)


class _Walk:
    def __init__(self) -> None:
        self._open: list[Any] = []  # the classes and aliases that are being described
        self._config = ConfigDict()  # of the innermost model

    def of(self, annotation: Any, metadata: Sequence[Any] = ()) -> Schema:
        """A new schema, which the caller may edit. `metadata` is what `Annotated` has added."""
        if get_origin(annotation) is Annotated:
            inner, *own = get_args(annotation)
            return self.of(inner, [*own, *metadata])
        notes = [each for each in metadata if isinstance(each, (FieldInfo, *_MARKERS))]
        schema = self._bare(annotation, list(_constraints(metadata)))
        for note in notes:
            _annotate(schema, note)
        return schema

    def _bare(self, annotation: Any, constraints: list[Any]) -> Schema:
        origin = get_origin(annotation) or annotation
        for given in reversed(constraints):
            if isinstance(given, WithJsonSchema) and given.json_schema is not None:
                return respelt(given.json_schema) | _nullability(annotation)
        if annotation in (Any, object, JsonValue):
            return {PRESERVE: True, "nullable": True}
        if origin in (Union, UnionType):
            return self._union(get_args(annotation), constraints)
        if origin is Literal or isinstance(origin, enum.EnumType):
            values = get_args(annotation) or list(annotation)
            wire = [to_wire(value) for value in values if value is not None]
            return constants(wire) | _nullability(annotation)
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
            return leaf(annotation, constraints, self._config)
        least, most = _SIZES[schema["type"]]
        for given in constraints:
            if isinstance(given, annotated_types.MinLen):
                schema[least] = given.min_length
            elif isinstance(given, annotated_types.MaxLen):
                schema[most] = given.max_length
        return schema

    def _is_unconstrained(self, constraints: list[Any]) -> bool:
        """Most fields are, and asking pydantic about each would take a second for a Pod."""
        limited = self._config.keys() & {"str_min_length", "str_max_length"}
        return not limited and all(type(each).__name__ == "Strict" for each in constraints)

    def _union(self, members: Sequence[Any], constraints: list[Any]) -> Schema:
        tags = [each.discriminator for each in constraints if isinstance(each, Discriminator)]
        shared = [each for each in constraints if not isinstance(each, Discriminator)]
        present = [member for member in members if member is not NoneType]
        schemas = [self.of(member, shared) for member in present]
        for member, schema in zip(present, schemas, strict=True):
            for model in filter(is_model, alternatives(member)):
                # pydantic wants the tag, even if it has a default.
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

    def _field(self, field: Field, may_default: bool) -> Schema:
        if field.nested:
            raise Inexpressible("it is read through an AliasPath: declare the model that holds it")
        inherited = [b for b in field.model.__mro__ if field.name in inspect.get_annotations(b)]
        official = bool(inherited) and is_official(inherited[0])
        # The official descriptions of one Pod template are more than `kubectl apply` can take.
        schema = self.of(field.info.annotation, field.info.metadata if official else [field.info])
        if not field.has_default:  # a null is dropped, and an absent field reads as None anyway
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
    try:
        yield
    except Inexpressible as error:
        error.path.insert(0, key)
        raise


def _constraints(metadata: Sequence[Any]) -> Iterator[Any]:
    """What concerns pydantic, with each `Field(...)` taken apart."""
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


def _annotate(schema: Schema, note: FieldInfo | Rule | Immutable | Keyed) -> None:
    if isinstance(note, FieldInfo):
        for inner in note.metadata:
            if isinstance(inner, _MARKERS):
                _annotate(schema, inner)
        if note.description:
            schema["description"] = note.description
        _add_extra(schema, note.json_schema_extra)
    elif isinstance(note, Rule):
        schema[RULES] = [*schema.get(RULES, ()), wire_form(note)]
    elif isinstance(note, Immutable):
        schema[IMMUTABLE] = note
    else:
        _check_keys(schema, note.keys)
        schema |= {LIST_TYPE: "map", LIST_KEYS: list(note.keys)}


def _holds_conditions(key: str, schema: Schema) -> bool:
    """A spec may have `conditions` in another sense, so the items must have a status too."""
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
    """`json_schema_extra` is the way to say anything else, so it is taken as it is."""
    if callable(extra):
        extra(schema)
    elif extra:
        rules = [*schema.get(RULES, ()), *to_wire(extra.get(RULES, []))]
        schema |= to_wire(extra) | ({RULES: rules} if rules else {})


def _keys(field: Field) -> list[str]:
    """Every spelling that the author has asked for, since the server would drop any other."""
    if field.info.alias_priority != 2:  # an alias generator's further spellings are only lenient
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


def _as_model(record: Any) -> type[BaseModel]:
    """A model with the fields of a dataclass or a `TypedDict`."""
    hints = get_type_hints(record, include_extras=True)
    fields: dict[str, Any]
    if is_typeddict(record):
        required = record.__required_keys__
        fields = {n: (_unqualified(t), ... if n in required else None) for n, t in hints.items()}
    else:
        fields = {f.name: (hints[f.name], f) for f in dataclasses.fields(record)}
    return create_model(record.__name__, __config__=ConfigDict(protected_namespaces=()), **fields)


def _unqualified(hint: Any) -> Any:
    while get_origin(hint) in (Required, NotRequired, ReadOnly):
        hint = get_args(hint)[0]
    return hint
