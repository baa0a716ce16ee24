"""Which of a model's defaults the server may fill in.

A default is published only if storing it changes nothing: it is the same in every process, it is
valid, and the model reads it back as it was. Any other is left to the model.
"""

import builtins
import dis
import enum
import inspect
import json
from collections.abc import Callable, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo

from pyclientgo.objects import Duration, Quantity, Resource
from pyclientgo.objects._internal import LISTS, SECRETS, Field, field_values, is_model, to_wire

_STEADY_TYPES = (*LISTS, dict, str, int, float, bool, Decimal, timedelta, Duration, Quantity)


def published_default(field: Field) -> Any:
    """The default in JSON, or None if there is none to publish."""
    info = field.info
    if not field.has_default or not _has_steady_default(info):
        return None
    annotation: Any = Annotated[info.annotation, None, *info.metadata]
    try:
        adapter = TypeAdapter(annotation)
        value = info.get_default(call_default_factory=True)
        if info.validate_default or field.model.model_config.get("validate_default"):
            value = adapter.validate_python(value)
        if not _is_steady(value):
            return None
        wire = _written(field, value)
        read_back = adapter.validate_json(json.dumps(wire))
        return wire if _written(field, read_back) == wire else None
    except (ValueError, TypeError):  # pydantic does not check defaults, so it may be invalid
        return None


def _written(field: Field, value: Any) -> Any:
    """As `create` would send it, after any serializer of the model's."""
    holder = field.model.__new__(field.model)
    holder.__setstate__({"__dict__": {field.name: value}, "__pydantic_fields_set__": set()})
    kind = Resource("example.com/v1", "Default", model=field.model)
    return to_wire(field_values(holder).get(field.name), kind)


def _has_steady_default(info: FieldInfo) -> bool:
    if info.default_factory_takes_validated_data:
        return False
    return info.default_factory is None or _is_steady_factory(info.default_factory)


def _is_steady_factory(factory: Callable[..., Any]) -> bool:
    """Calling it twice would not tell: `date.today` and `socket.gethostname` agree with themselves.

    So it must be a plain class, or a function that refers to nothing but such classes.
    """
    if not inspect.isfunction(factory):
        return _is_plain_class(factory)
    code = factory.__code__
    steps = list(dis.get_instructions(code))
    if code.co_argcount or code.co_kwonlyargcount or any(map(inspect.iscode, code.co_consts)):
        return False
    scope = vars(builtins) | factory.__globals__
    used = [scope.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]
    used += [cell.cell_contents for cell in factory.__closure__ or ()]
    members = {
        name for each in used if isinstance(each, enum.EnumType) for name in each.__members__
    }
    others = {step.argval for step in steps if step.opcode in dis.hasname} - members
    others -= {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    return not others and all(map(_is_plain_class, used))


def _is_plain_class(thing: object) -> bool:
    return thing in _STEADY_TYPES or is_model(thing) or isinstance(thing, enum.EnumType)


def _is_steady(value: Any) -> bool:
    """Whether it holds no secret, which anyone could read in the CRD, and no changing default."""
    if isinstance(value, BaseModel):
        unset = [i for n, i in type(value).model_fields.items() if n not in value.model_fields_set]
        return all(map(_has_steady_default, unset)) and _is_steady(vars(value))
    if isinstance(value, Mapping):
        return all(map(_is_steady, value.values()))
    if isinstance(value, LISTS):
        return all(map(_is_steady, value))
    return not isinstance(value, SECRETS) and not hasattr(value, "__dataclass_fields__")
