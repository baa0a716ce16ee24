"""Between pydantic models and the JSON that the server speaks."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeVar, get_args

import msgspec
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from pyclientgo.errors import DecodeError
from pyclientgo.objects._dumps import Dump, unmasked
from pyclientgo.objects._quantity import Quantity

M = TypeVar("M", bound=BaseModel)

# The server parses these fields with exactly six fractional digits, which pydantic omits at zero.
_MICROSECOND_FIELDS = ("acquireTime", "renewTime", "pingTime", "eventTime", "lastObservedTime")
_HAS_MICROSECONDS = re.compile(r"\d(Lease(Candidate)?(Spec)?|Event(Series)?)$")


class Model(BaseModel):
    """A base for the models of custom resources: `ready_replicas` is `readyReplicas` on the wire.

    Declare only the fields that you use; the others survive an update. Assignments are validated.
    """

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        validate_by_alias=True,
        serialize_by_alias=True,
        validate_assignment=True,
        hide_input_in_errors=True,
        extra="forbid",  # a misspelt argument; decoding overrides it
    )


def validate(model: type[M], body: dict[str, Any], subject: object) -> M:
    """Decode `body`, ignoring the fields that the model does not know."""
    try:
        return model.model_validate(body, extra="ignore")
    except ValidationError as error:
        problems = error.errors(include_input=False, include_url=False)
    # Raised out here so that pydantic's error, which quotes the body, is not even the context.
    found = "; ".join(f"{'.'.join(map(str, p['loc']))}: {p['msg']}" for p in problems[:5])
    raise DecodeError(f"{subject} does not fit {model.__name__}: {found}")


@lru_cache(maxsize=512)
def section_model(model: type[BaseModel] | None, name: str) -> type[BaseModel] | None:
    """The class of a field that can be decoded alone. A user's validators may need the whole."""
    if model is None or not is_official(model):
        return None
    annotation = getattr(model.model_fields.get(name), "annotation", None)
    inner = next(iter(get_args(annotation)), annotation)
    return inner if isinstance(inner, type) and issubclass(inner, BaseModel) else None


def validate_metadata(model: type[M], body: dict[str, Any], subject: object) -> M:
    """Decode a metadata-only body, although it lacks the fields that the model requires."""
    required = [name for name, field in model.model_fields.items() if field.is_required()]
    if not required or "metadata" not in model.model_fields:
        return validate(model, body, subject)
    annotation: Any = model.model_fields["metadata"].annotation
    values: dict[str, Any] = dict.fromkeys(required)
    values["metadata"] = TypeAdapter(annotation).validate_python(body["metadata"], extra="ignore")
    return model.model_construct(**values)


def dump(model: BaseModel) -> dict[str, Any]:
    """The wire form of a model: aliases, no nulls, JSON types only."""
    # A dict appended to a list of models is valid JSON, and not worth a warning.
    body = model.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
    if not is_official(type(model)):
        body = unmasked(Dump(body, model))
    if any(is_official(c) and _HAS_MICROSECONDS.search(c.__name__) for c in type(model).__mro__):
        _pad_microseconds(body)
    return body


def is_official(model: type) -> bool:
    return model.__module__.startswith("kubernetes.")


def _pad_microseconds(body: dict[str, Any]) -> None:
    for holder in (body, body.get("spec", {}), body.get("series", {})):
        for name in holder.keys() & _MICROSECOND_FIELDS:
            moment = datetime.fromisoformat(holder[name]).astimezone(UTC)
            holder[name] = moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def to_wire(value: object) -> Any:
    """A deep copy of `value` in JSON types. It may hold models, datetimes and quantities."""
    return msgspec.json.decode(encode(value))


def encode(value: object) -> bytes:
    return _ENCODER.encode(value)


def _encode_other(value: object) -> object:
    if isinstance(value, BaseModel):
        return dump(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Quantity):
        return str(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent as JSON")


_ENCODER = msgspec.json.Encoder(enc_hook=_encode_other)
