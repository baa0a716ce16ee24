"""The base class of users' models, and how it names fields on the wire."""

import re

from pydantic import AliasChoices, AliasGenerator, BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

_SNAKE_CASE = re.compile(r"[a-z0-9]++(?:_[a-z0-9]++)*+_?")


def wire_name(name: str) -> str:
    """`k8s_version` is `k8sVersion`, and `from_`, which avoids a Python keyword, is `from`."""
    if not _SNAKE_CASE.fullmatch(name):
        return to_camel(name)
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)


def _spellings(name: str) -> str | AliasChoices:
    """Version 0.1 wrote pydantic's spelling, such as `k8SVersion`, so that is still read."""
    right, old = wire_name(name), to_camel(name)
    return right if right == old else AliasChoices(right, old)


class Model(BaseModel):
    """A base for the models of custom resources: `ready_replicas` is `readyReplicas` on the wire.

    Declare only the fields that you use; the others survive an update. Assignments are validated.
    """

    model_config = ConfigDict(
        alias_generator=AliasGenerator(alias=wire_name, validation_alias=_spellings),
        validate_by_name=True,
        validate_by_alias=True,
        serialize_by_alias=True,
        validate_assignment=True,
        hide_input_in_errors=True,
        extra="forbid",  # a misspelt argument; decoding overrides it
    )


def is_official(model: type) -> bool:
    return model.__module__.startswith("kubernetes.")
