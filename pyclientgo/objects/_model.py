"""The base class for users' models, and the rule for their fields' names on the wire."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, get_args, get_origin

from pydantic import AliasChoices, AliasGenerator, BaseModel, ConfigDict, EncodedBytes, EncodedStr
from pydantic.alias_generators import to_camel

from pyclientgo.objects._json import LISTS
from pyclientgo.objects._origins import restore_origins

_SNAKE_CASE = re.compile(r"[a-z0-9]++(?:_[a-z0-9]++)*+_?")


def wire_name(name: str) -> str:
    """A field's name on the wire.

    `k8s_version` becomes `k8sVersion`. `from_`, which avoids a Python keyword, becomes `from`.
    """
    if not _SNAKE_CASE.fullmatch(name):
        return to_camel(name)
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)


def _spellings(name: str) -> str | AliasChoices:
    """The keys that a field is read from.

    Version 0.1 of this library wrote pydantic's spelling, such as `k8SVersion`. Objects may still
    hold such keys, so they are read too.
    """
    right, old = wire_name(name), to_camel(name)
    return right if right == old else AliasChoices(right, old)


class Model(BaseModel):
    """The base class for models of custom resources.

    A field such as `ready_replicas` is `readyReplicas` on the wire. Declare only the fields that
    you use: an update keeps the others. Assignments to fields are validated.
    """

    model_config = ConfigDict(
        alias_generator=AliasGenerator(alias=wire_name, validation_alias=_spellings),
        validate_by_name=True,
        validate_by_alias=True,
        serialize_by_alias=True,
        validate_assignment=True,
        hide_input_in_errors=True,
        extra="forbid",  # this catches a misspelt argument; decoding allows unknown fields
    )

    if not TYPE_CHECKING:  # with this method, a type checker would accept a misspelt attribute

        def __setattr__(self, name: str, value: Any) -> None:
            if codec := _base64_codec(type(self), name):
                held = {id(leaf) for leaf in _leaves(self.__dict__.get(name))}
                super().__setattr__(name, _encoded_again(codec, value, held))
            else:
                super().__setattr__(name, value)
            if isinstance(value, dict | list | tuple) and name in (fields := self.__dict__):
                fields[name] = restore_origins(value, fields[name])


@lru_cache(maxsize=4096)
def _base64_codec(model: type[BaseModel], name: str) -> EncodedBytes | EncodedStr | None:
    """The codec of a field such as `Base64Bytes`, or of the items of a list or a dict of those."""
    info = model.model_fields.get(name)
    parts = [info.annotation, *info.metadata] if info else []
    for part in parts:
        if isinstance(part, EncodedBytes | EncodedStr):
            return part
        arguments = get_args(part)
        parts += arguments[-1:] if get_origin(part) is dict else arguments
    return None


def _encoded_again(codec: EncodedBytes | EncodedStr, value: Any, held: set[int]) -> Any:
    """What to assign to a field so that it keeps those parts of `value` that it holds now.

    A field such as `Base64Bytes` decodes whatever is assigned, even a value that it has decoded.
    `held` has the `id` of each such value.
    """
    if isinstance(value, dict):
        return {key: _encoded_again(codec, member, held) for key, member in value.items()}
    if type(value) in LISTS:
        return type(value)(_encoded_again(codec, item, held) for item in value)
    if id(value) not in held:
        return value
    if isinstance(codec, EncodedBytes):
        return codec.encode(value) if isinstance(value, bytes) else value
    return codec.encode_str(value) if isinstance(value, str) else value


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (dict, *LISTS)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _leaves(member)
    else:
        yield value


def is_official(model: type) -> bool:
    """Whether a class comes from the `kubernetes` package, as `V1Pod` does."""
    return model.__module__.startswith("kubernetes.")
