"""Deciding which of a model's defaults go into its CRD, for the server to fill in.

A default is published only if storing it makes no difference to the program. It must be the same in
every process, it must be valid, and the model must read it back unchanged. So `replicas: int = 1`
is published, but `default_factory=uuid4` is not. The model still applies an unpublished default
when it reads an object.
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
from pyclientgo.objects._internal import LISTS, SECRETS, ModelField, field_values, is_model, to_wire

_CONSTANT_TYPES = (*LISTS, dict, str, int, float, bool, Decimal, timedelta, Duration, Quantity)


def published_default(field: ModelField) -> Any:
    """The field's default as JSON, or None if it has no default that can be published."""
    info = field.info
    if not field.has_default or not _has_constant_default(info):
        return None
    annotation: Any = Annotated[info.annotation, None, *info.metadata]
    try:
        adapter = TypeAdapter(annotation)
        value = info.get_default(call_default_factory=True)
        if info.validate_default or field.model.model_config.get("validate_default"):
            value = adapter.validate_python(value)
        if not _is_constant(value):
            return None
        wire = _written(field, value)
        read_back = adapter.validate_json(json.dumps(wire))
        return wire if _written(field, read_back) == wire else None
    except (ValueError, TypeError):  # pydantic does not check defaults, so this one may be invalid
        return None


def _written(field: ModelField, value: Any) -> Any:
    """The JSON that `create` would send for `value`, after any custom serializer has run."""
    # A field serializer is a method, so it needs an instance, and we have a value for only this
    # field. The constructor would demand the required fields. `model_construct` would call the
    # user's other default factories and `model_post_init`, on a model that lacks those fields.
    instance = field.model.__new__(field.model)
    instance.__setstate__({"__dict__": {field.name: value}, "__pydantic_fields_set__": set()})
    kind = Resource("example.com/v1", "Default", model=field.model)
    return to_wire(field_values(instance).get(field.name), kind)


def _has_constant_default(info: FieldInfo) -> bool:
    if info.default_factory_takes_validated_data:
        return False
    return info.default_factory is None or _is_constant_factory(info.default_factory)


def _is_constant_factory(factory: Callable[..., Any]) -> bool:
    """Whether a default factory gives the same value in every process.

    Calling it twice would not tell us: `date.today` and `socket.gethostname` would both pass. So we
    accept only a plain class such as `list` or a model, or a function whose bytecode refers to
    nothing but such classes, as in `lambda: [Port(number=80)]`.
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
    return thing in _CONSTANT_TYPES or is_model(thing) or isinstance(thing, enum.EnumType)


def _is_constant(value: Any) -> bool:
    """Whether `value` holds no nested default that varies, and no secret.

    A secret must not be published, because anyone could read it in the CRD.
    """
    if isinstance(value, BaseModel):
        unset = [i for n, i in type(value).model_fields.items() if n not in value.model_fields_set]
        return all(map(_has_constant_default, unset)) and _is_constant(vars(value))
    if isinstance(value, Mapping):
        return all(map(_is_constant, value.values()))
    if isinstance(value, LISTS):
        return all(map(_is_constant, value))
    return not isinstance(value, SECRETS) and not hasattr(value, "__dataclass_fields__")
