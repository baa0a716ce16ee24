"""Markers for `Annotated` that add constraints to a CRD which pydantic cannot express.

pydantic ignores these markers. Only the server enforces them.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeVar, final

from pydantic import BaseModel

M = TypeVar("M", bound=type[BaseModel])

_CLASS_RULES = "__crd_rules__"


@final
@dataclass(frozen=True)
class Rule:
    """A CEL expression that must be true: `Rule("self.min <= self.max", "min is above max")`.

    Put it into a field's `Annotated`, or use it as a decorator on a model class. The expression
    refers to fields by their wire names, such as `self.minReplicas`. `message_expression` is a CEL
    expression that computes the message. `field_path` is the field that the error is reported on.
    """

    rule: str
    message: str | None = None
    _: KW_ONLY
    message_expression: str | None = None
    field_path: str | None = None
    reason: (
        Literal[
            "FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate"
        ]
        | None
    ) = None
    optional_old_self: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.rule, str):
            raise TypeError(f"a rule is CEL text such as 'self > 0', not {self.rule!r}")
        if not self.rule.strip():
            raise ValueError("a rule must not be empty")
        if "\n" in (self.message or "").strip():
            raise ValueError("the server refuses a rule whose message has several lines")

    def __call__(self, model: M) -> M:
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise TypeError(f"a Rule can decorate only a model class, not {model!r}")
        setattr(model, _CLASS_RULES, (self, *vars(model).get(_CLASS_RULES, ())))
        return model


@final
@dataclass(frozen=True, kw_only=True)
class Immutable:
    """Marks a field that cannot be changed, added or removed once the object has been created.

    With `once_set=True`, a field that is absent can still be added later. Fields inside `status`
    always behave that way.
    """

    once_set: bool = False


@final
@dataclass(frozen=True, init=False)
class Keyed:
    """Marks a list whose items are identified by the given fields: `Keyed("name")`.

    Use the fields' wire names. The server refuses two items with the same key, and server-side
    apply merges the list item by item.
    """

    keys: tuple[str, ...]

    def __init__(self, key: str, /, *more: str) -> None:
        if not all(isinstance(each, str) for each in (key, *more)):
            raise TypeError("Keyed takes the names of fields, as in Keyed('port', 'protocol')")
        object.__setattr__(self, "keys", (key, *more))


def class_rules(model: type) -> list[Rule]:
    """The rules that decorate a class or any of its base classes."""
    return [rule for base in reversed(model.__mro__) for rule in vars(base).get(_CLASS_RULES, ())]


def wire_form(rule: Rule) -> dict[str, Any]:
    # The server requires a message for a rule that has several lines, because it cannot quote such
    # a rule in its default message.
    fallback = f"failed rule: {' '.join(rule.rule.split())}" if "\n" in rule.rule.strip() else None
    members = {
        "rule": rule.rule,
        "message": rule.message or fallback,
        "messageExpression": rule.message_expression,
        "fieldPath": rule.field_path,
        "reason": rule.reason,
        "optionalOldSelf": rule.optional_old_self,
    }
    return {key: value for key, value in members.items() if value}
