"""Decoding stored JSON into a pydantic model."""

from functools import partial
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from pyclientgo.errors import DecodeError
from pyclientgo.objects import _json
from pyclientgo.objects._model import is_official
from pyclientgo.objects._origins import Decoding
from pyclientgo.objects._record import Record
from pyclientgo.objects._validators import may_edit_models, validate_stored


class Decoded(NamedTuple):
    value: Any
    decoding: Decoding | None  # None if `value` holds exactly what the JSON does


def decode(model: type[BaseModel], json: _json.Json, subject: object, section: str = "") -> Decoded:
    """Decode `json` into `model`. Raises `DecodeError`, which names the fields that do not fit.

    A validator's message may quote the value. So for a Secret, the error gives only the type of
    each problem, such as `string_type`, and not pydantic's message.
    """
    body = _json.decode(json, subject)
    if is_official(model):
        # An official model refuses unknown fields and changes no value. So if it accepts the JSON,
        # there is nothing that an edit could lose, and it needs no origins.
        try:
            return Decoded(model.model_validate(body), None)
        except ValidationError:
            pass
    decoding = Decoding(partial(validate_stored, model), bytes(json), may_edit_models(model))
    try:
        return Decoded(decoding.run(body), decoding)
    except ValidationError as error:
        problems = error.errors(include_input=False, include_url=False)
    # We raise outside the `except` block, so that pydantic's error, which quotes the body, does not
    # become the `__context__` of ours.
    discreet = isinstance(subject, Record) and subject.is_secret
    found = "; ".join(
        f"{_place(section, p['loc'])}: {p['type'] if discreet else p['msg']}" for p in problems[:5]
    )
    raise DecodeError(f"{subject} does not fit {model.__name__}: {found}")


def _place(section: str, location: tuple[str | int, ...]) -> str:
    steps = map(str, (section, *location))
    return ".".join(step for step in steps if step and not step.startswith("function-"))
