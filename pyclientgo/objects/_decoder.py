"""From stored JSON to a model."""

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
    decoding: Decoding | None  # None if `value` says exactly what the JSON does


def decode(model: type[BaseModel], json: _json.Json, subject: object, section: str = "") -> Decoded:
    """Raises `DecodeError`, which names the fields that do not fit.

    A validator's message may quote the value, so for a Secret it gives only the kind of problem.
    """
    body = _json.decode(json, subject)
    if is_official(model):
        # It refuses unknown fields and changes no value, so if it fits there is nothing to trace.
        try:
            return Decoded(model.model_validate(body), None)
        except ValidationError:
            pass
    decoding = Decoding(partial(validate_stored, model), bytes(json), may_edit_models(model))
    try:
        return Decoded(decoding.run(body), decoding)
    except ValidationError as error:
        problems = error.errors(include_input=False, include_url=False)
    # Raised out here so that pydantic's error, which quotes the body, is not even the context.
    discreet = isinstance(subject, Record) and subject.is_secret
    found = "; ".join(
        f"{_place(section, p['loc'])}: {p['type'] if discreet else p['msg']}" for p in problems[:5]
    )
    raise DecodeError(f"{subject} does not fit {model.__name__}: {found}")


def _place(section: str, location: tuple[str | int, ...]) -> str:
    steps = map(str, (section, *location))
    return ".".join(step for step in steps if step and not step.startswith("function-"))
