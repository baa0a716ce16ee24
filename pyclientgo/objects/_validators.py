"""Adapting a model's validator so that it can read whatever the server has stored.

The validator that pydantic builds is meant for values that a program constructs. We build a second
one from a copy of the model's core schema. It differs in these ways:

- It accepts unknown fields, and gives each model an origin through which they are kept.
- It also reads each field from the key that the field is written under.
- If a field allows None and is absent, it reads as None, even without a default.
- An official model accepts everything that the server stores. The generated classes are stricter
  than the server.
"""

import copy
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic_core import SchemaValidator

from pyclientgo.objects import _json
from pyclientgo.objects._fields import fields_of
from pyclientgo.objects._model import is_official
from pyclientgo.objects._origins import Decoding, origin_of, tracer

Schema = dict[str, Any]

_INNER_SCHEMAS = (
    *("schema", "items_schema", "keys_schema", "values_schema", "extras_schema"),
    *("lax_schema", "strict_schema", "python_schema", "steps", "definitions", "choices", "fields"),
)
_CLASS_SCHEMAS = ("model", "dataclass", "typed-dict")
_ZERO_VALUES = {"list": list, "dict": dict, "str": str, "int": int, "bool": bool}


def validate_stored(model: type[BaseModel], body: Any) -> Any:
    """Validate `body`. Call it only through a `Decoding`. Raises pydantic's `ValidationError`."""
    return _validator(model).validate_python(body)


@lru_cache(maxsize=512)
def may_edit_models(model: type[BaseModel]) -> bool:
    """Whether any validator or hook receives a finished model, and so could edit it in place."""
    return any(
        part.get("post_init")
        or part.get("custom_init")
        or part["type"] == "with-info"  # such a validator can reach the earlier fields
        or (
            part["type"] in ("function-after", "function-wrap")
            and any(inner["type"] in (*_CLASS_SCHEMAS, "definition-ref") for inner in _parts(part))
        )
        for part in _parts(model.__pydantic_core_schema__)
    )


def _parts(schema: Any) -> Iterator[Schema]:
    """Yield a schema, and all the schemas and validator functions inside it."""
    if isinstance(schema, dict) and isinstance(schema.get("type"), str):
        yield schema
        schema = [schema.get(key) for key in (*_INNER_SCHEMAS, "function")]
    if isinstance(schema, dict | list | tuple):
        for inner in schema.values() if isinstance(schema, dict) else schema:
            yield from _parts(inner)


@lru_cache(maxsize=512)
def _validator(model: type[BaseModel]) -> SchemaValidator:
    _check_pydantic()
    return _build(model)


def _build(model: type[BaseModel]) -> SchemaValidator:
    model.model_rebuild()  # does nothing unless its definition was deferred
    schema: Any = _adapt(dict(model.__pydantic_core_schema__), model)
    return SchemaValidator(schema, _use_prebuilt=False)


def _adapt(schema: Schema, model: type[BaseModel]) -> Schema:
    """Return an adapted copy of a core schema. `model` is the nearest model that encloses it."""
    kind = schema["type"]
    if kind.startswith("function-") and _is_official_check(schema["function"]["function"]):
        reference = {"ref": schema["ref"]} if "ref" in schema else {}
        return _adapt(schema["schema"] | reference, model)
    if kind == "model":
        model = schema["cls"]
    official = any(map(is_official, model.__mro__))
    schema = schema | {k: _adapt_all(k, schema[k], model) for k in _INNER_SCHEMAS if k in schema}
    if schema.get("extra_behavior") == "forbid":
        schema["extra_behavior"] = "ignore"
    if schema.get("config", {}).get("extra_fields_behavior") == "forbid":
        schema["config"] = schema["config"] | {"extra_fields_behavior": "ignore"}
    if kind == "model-fields":
        for name, field in schema["fields"].items():
            field["schema"] = _when_absent(field["schema"], official)
            key = fields_of(model)[name].key
            if (aliases := _aliases(name, field)) and key not in aliases:
                field["validation_alias"] = [*_alias_paths(name, field), [key]]
    elif kind == "str" and official:  # a custom resource may store a quantity as a number
        schema |= {"strict": False, "coerce_numbers_to_str": True}
    elif kind == "dict" and official and schema.get("values_schema", {}).get("type") == "any":
        return {"type": "any"}  # embedded JSON, which need not be an object
    elif kind in _CLASS_SCHEMAS:
        reference = {"ref": schema.pop("ref")} if "ref" in schema else {}
        trace = {"type": "no-info", "function": tracer(frozenset(_keys(schema)), kind == "model")}
        return {"type": "function-wrap", "function": trace, "schema": schema} | reference
    return schema


def _adapt_all(key: str, inner: Any, model: type[BaseModel]) -> Any:
    if isinstance(inner, list):
        return [_adapt_all("", item, model) for item in inner]
    if isinstance(inner, tuple):  # an alternative of a union, with its label
        return _adapt(inner[0], model), *inner[1:]
    if key in ("fields", "choices"):
        return {name: _adapt_all("", item, model) for name, item in inner.items()}
    return _adapt(inner, model) if isinstance(inner, dict) else inner


def _is_official_check(function: object) -> bool:
    """Whether a validator is one of those that the `kubernetes` package adds to its models.

    We skip them. They are slow, and they only accept other spellings of names and check base64.
    """
    return (getattr(function, "__module__", None) or "").startswith("kubernetes.")


def _when_absent(schema: Schema, official: bool) -> Schema:
    """Adapt a field's schema to accept an absent value, if it is nullable or in an official model.

    Go leaves out an empty value, or writes it as null, even for many fields that the API calls
    required. Such a field reads as its zero value, for example `[]` or "".
    """
    if schema["type"] == "nullable":
        return {"type": "default", "schema": schema, "default": None}
    if schema["type"] == "default" or not official:
        return schema
    zero = _ZERO_VALUES.get(schema["type"], type(None))
    or_zero = {"type": "no-info", "function": lambda value: zero() if value is None else value}
    inner = {"type": "nullable", "schema": schema}
    after = {"type": "function-after", "function": or_zero, "schema": inner}
    return {"type": "default", "schema": after, "default_factory": zero}


def _keys(class_schema: Schema) -> Iterator[str]:
    """Yield every key that a model, dataclass or `TypedDict` reads."""
    holder, config = class_schema, class_schema.get("config", {})
    while "fields" not in holder or holder["type"] == "dataclass":
        if "schema" not in holder or class_schema.get("root_model"):
            return
        holder = holder["schema"]
    fields = holder["fields"]
    named = fields.items() if isinstance(fields, dict) else ((f["name"], f) for f in fields)
    for name, field in named:
        yield from _aliases(name, field)
        if config.get("validate_by_name"):
            yield name


def _alias_paths(name: str, field: Schema) -> list[list[Any]]:
    alias = field.get("validation_alias", name)
    return [[alias]] if isinstance(alias, str) else alias if type(alias[0]) is list else [alias]


def _aliases(name: str, field: Schema) -> list[str]:
    return [path[0] for path in _alias_paths(name, field) if len(path) == 1]


@cache
def _check_pydantic() -> None:
    """Raise `RuntimeError` if origins do not work with the installed version of pydantic.

    Origins rely on pydantic's internals. If those changed, updates would silently lose fields.
    """

    class Inner(BaseModel):
        model_config = ConfigDict(extra="forbid", validate_assignment=True)
        known: int = 0

    class Outer(BaseModel):
        inner: Inner

    try:
        json = b'{"inner": {"unknown": 1}}'
        inner = Decoding(_build(Outer).validate_python, json).run(_json.decode(json, "")).inner
        inner.known = 1
        origins = map(origin_of, (copy.deepcopy(inner), inner.model_copy(update={"known": 2})))
        if all(origin and origin.unknown_fields == {"unknown": 1} for origin in origins):
            return
        cause = None
    except Exception as error:
        cause = error
    raise RuntimeError(
        "this version of pydantic would make pyclientgo lose unknown fields: "
        "upgrade pyclientgo, or go back to an earlier pydantic"
    ) from cause
