"""Inspecting the fields of a model class: their keys on the wire, their defaults and types."""

import dataclasses
import enum
import inspect
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasGenerator,
    AliasPath,
    BaseModel,
    BeforeValidator,
    Discriminator,
    Tag,
    WrapValidator,
)
from pydantic.fields import FieldInfo

from pyclientgo.objects._model import is_official

_PLAIN_TYPES = (str, int, float, bool, bytes, datetime, NoneType, Any, dict, list, Ellipsis)
_CONTAINERS = (list, dict, set, frozenset, tuple, Union, UnionType)
_SERIALIZER_SETTINGS = ("json_encoders", "ser_json_bytes", "ser_json_temporal", "ser_json_inf_nan")
_VALIDATORS = (AfterValidator, BeforeValidator, WrapValidator, Discriminator, Tag)


@dataclasses.dataclass(frozen=True, slots=True)
class ModelField:
    """One field of a model class: pydantic's `FieldInfo`, and what we have worked out from it."""

    model: type[BaseModel]
    name: str
    info: FieldInfo
    key: str  # the JSON key that the field is written under
    spellings: tuple[str, ...]  # the JSON keys that it is read from, in order of preference
    plain: bool  # the model has no custom serializer for it, so we can encode its value directly
    has_default: bool  # its default is not None, so an absent field does not read as None
    is_tag: bool  # it is a `Literal` with one value, which can tell the models of a union apart
    nested: bool  # it is read from inside another value, through an `AliasPath`

    def key_in(self, stored: Mapping[str, Any]) -> str:
        """The key to write the field under: the one that `stored` already uses, if there is one."""
        for spelling in self.spellings:
            if spelling in stored:
                return spelling
        return self.key

    def __str__(self) -> str:
        return self.key


Path: TypeAlias = tuple[str | int | ModelField, ...]
"""The steps from a body to one of its values: dict keys, list positions and model fields."""


def dotted(path: Path) -> str:
    return ".".join(map(str, path)) or "the body"


@lru_cache(maxsize=2048)
def fields_of(model: type[BaseModel]) -> dict[str, ModelField]:
    """The fields of a model class, by their names in Python."""
    serializers = model.__pydantic_decorators__.field_serializers.values()
    serialized = {name for serializer in serializers for name in serializer.info.fields}
    if any(setting in model.model_config for setting in _SERIALIZER_SETTINGS):
        serialized.add("*")
    return {
        name: _field(model, name, info, bool({name, "*"} & serialized))
        for name, info in model.model_fields.items()
    }


def _field(model: type[BaseModel], name: str, info: FieldInfo, serialized: bool) -> ModelField:
    alias, config = info.validation_alias or name, model.model_config
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    paths = [choice.path if isinstance(choice, AliasPath) else [choice] for choice in choices]
    aliases = [str(path[0]) for path in paths if len(path) == 1]
    by_name = config.get("validate_by_name") or config.get("populate_by_name")
    written = info.serialization_alias or name
    if aliases and written not in aliases and written in (name, _generated_alias(model, name)):
        written = aliases[0]  # the model could not read it back from any other key
    metadata = Annotated[info.annotation, None, *info.metadata]  # type: ignore[name-defined]
    return ModelField(
        model,
        name,
        info,
        written,
        tuple(dict.fromkeys([*aliases, *([name] if by_name else []), written])),
        plain=is_official(model) or (not (serialized or info.exclude_if) and _is_plain(metadata)),
        has_default=not info.is_required() and info.default is not None,
        is_tag=get_origin(info.annotation) is Literal and len(get_args(info.annotation)) == 1,
        nested=not aliases,
    )


def _generated_alias(model: type[BaseModel], name: str) -> str | None:
    generator = model.model_config.get("alias_generator")
    if isinstance(generator, AliasGenerator):
        alias, _, serialization_alias = generator.generate_aliases(name)
        return serialization_alias or alias
    return generator(name) if generator else None


def _is_plain(annotation: Any) -> bool:
    """Whether we can encode values of this type ourselves, without pydantic's serializer."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _is_plain(arguments[0]) and all(map(_only_checks, arguments[1:]))
    if origin in _CONTAINERS:
        return all(map(_is_plain, arguments))
    if origin is Literal or annotation in _PLAIN_TYPES:
        return True
    return isinstance(annotation, type) and issubclass(annotation, BaseModel | enum.Enum)


def _only_checks(marker: object) -> bool:
    """Whether an item of `Annotated` metadata has no effect on how the value is serialised."""
    return isinstance(marker, _VALIDATORS) or not hasattr(marker, "__get_pydantic_core_schema__")


def alternatives(annotation: Any) -> Iterator[Any]:
    """The types in a union, with `Annotated` and type aliases unwrapped.

    For `Annotated[int | None, ...]` these are `int` and `NoneType`. A type that is not a union is
    its own only alternative.
    """
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from alternatives(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for alternative in get_args(annotation):
            yield from alternatives(alternative)
    elif type(annotation).__name__ == "TypeAliasType":
        yield from alternatives(annotation.__value__)
    else:
        yield annotation


def is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


@lru_cache(maxsize=1024)
def field_model(model: type[BaseModel], name: str) -> type[BaseModel] | None:
    """The class of a field such as `spec: Spec | None`, or None unless that is a single model."""
    annotation = getattr(model.model_fields.get(name), "annotation", None)
    found = [alternative for alternative in alternatives(annotation) if alternative is not NoneType]
    return found[0] if len(found) == 1 and is_model(found[0]) else None


@lru_cache(maxsize=1024)
def section_model(model: type[BaseModel], name: str) -> type[BaseModel] | None:
    """Like `field_model`, but None unless it is safe to decode the field without its parent.

    It is not safe if the parent has validators, serializers or other hooks, since they might change
    the field's value.
    """
    if (inner := field_model(model, name)) is None or is_official(model):
        return inner
    decorators, field = model.__pydantic_decorators__, fields_of(model)[name]
    has_hooks = (
        any(getattr(decorators, kind.name) for kind in dataclasses.fields(decorators))
        or model.__pydantic_custom_init__
        or model.__pydantic_post_init__
        or "__get_pydantic_core_schema__" in {n for c in model.__mro__[:-2] for n in vars(c)}
    )
    is_bare = field.info.annotation in (inner, inner | None) and not field.info.metadata
    is_plain = field.plain and not field.info.exclude and field.spellings == (name,)
    return inner if is_bare and is_plain and not (has_hooks or _sees_siblings(inner)) else None


def _sees_siblings(model: type[BaseModel]) -> bool:
    """Whether the model has a validator that takes `info`, and so can read its parent's fields."""
    return any(
        len(inspect.signature(each.func).parameters) > (2 if each.info.mode == "wrap" else 1)
        for each in model.__pydantic_decorators__.model_validators.values()
    )


@lru_cache(maxsize=2048)
def rewrites_input(model: type[BaseModel]) -> bool:
    """Whether a model validator sees the raw JSON, and so could fill any field from any key."""
    validators = model.__pydantic_decorators__.model_validators.values()
    return not is_official(model) and any(each.info.mode != "after" for each in validators)


def letters_of(name: str) -> str:
    """A form of a name that is the same for `max_size`, `maxSize` and `max-size`."""
    return name.lower().replace("_", "").replace("-", "")


def types_at(model: Any, path: Path, *, as_written: bool = True) -> list[Any]:
    """The types that `model` allows at `path`. The list is empty if it has no such path.

    If a field has a custom serializer, its annotation does not say what is written. Its type is
    then `Any`, unless `as_written` is false.
    """
    found = [model]
    for step in path:
        inner = [each for outer in found for each in _inside(outer, str(step), as_written)]
        found = [alternative for annotation in inner for alternative in alternatives(annotation)]
    return found


def _inside(annotation: Any, step: str, as_written: bool) -> list[Any]:
    if is_model(annotation):
        fields = [field for field in fields_of(annotation).values() if step in field.spellings]
        return [field.info.annotation if field.plain or not as_written else Any for field in fields]
    return list(get_args(annotation)[-1:]) if get_origin(annotation) in (list, set, dict) else []
