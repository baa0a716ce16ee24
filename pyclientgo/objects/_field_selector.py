"""Field selectors, with the server's grammar."""

import re
from typing import Any, final

from pyclientgo.errors import SelectorError
from pyclientgo.objects._object import Object

_TERM = re.compile(r"(?:\\.|[^,])++", re.DOTALL)
_OPERATOR = re.compile(r"!=|==|=")
_VALUE = re.compile(r"(?:\\[\\,=]|[^\\,=])*+")
# Selectable fields that the server does not read from the path of the same name.
_COMPUTED = {"source", "reportingComponent", "spec.host", "status.podIPs", "status.successful"}


@final
class FieldSelector:
    """Requirements on fields, such as `spec.nodeName=node-7,status.phase!=Failed`.

    In values, a backslash, a comma and `=` need a backslash before them.
    """

    __slots__ = ("_terms",)

    def __init__(self, text: str = "") -> None:
        if not isinstance(text, str):
            raise TypeError(f"a selector is text such as 'a.b=c', not {type(text).__name__}")
        terms = []
        for term in _TERM.findall(text):
            operator = _OPERATOR.search(term)
            if operator is None:
                raise SelectorError(f"field selector {text!r}: {term!r} has no =, == or !=")
            value = term[operator.end() :]
            if not _VALUE.fullmatch(value):
                raise SelectorError(
                    f"field selector {text!r}: in the value {value!r}, backslash, ',' and '=' "
                    "must be escaped with a backslash, and nothing else may be"
                )
            unescaped = re.sub(r"\\(.)", r"\1", value)
            terms.append((term[: operator.start()], operator[0].replace("==", "="), unescaped))
        self._terms = tuple(sorted(set(terms)))

    def matches(self, obj: Object[Any]) -> bool:
        """Test the stored object, reading each field as a dotted path. Absent reads as empty."""
        return all(
            (_as_text(obj.field(*field.split("."), default="")) == value) == (operator == "=")
            for field, operator, value in self._terms
        )

    def _excludes(self, obj: Object[Any]) -> bool:
        """For certain. To the server, an absent field has the zero value of its type."""
        for field, operator, value in self._terms:
            found = obj.field(*field.split("."), default=value if value in ("false", "0") else "")
            if field not in _COMPUTED and (_as_text(found) == value) != (operator == "="):
                return True
        return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FieldSelector) and self._terms == other._terms

    def __hash__(self) -> int:
        return hash(self._terms)

    def __str__(self) -> str:
        return ",".join(f + op + re.sub(r"[\\,=]", r"\\\g<0>", v) for f, op, v in self._terms)

    def __repr__(self) -> str:
        return f"FieldSelector({str(self)!r})"


def as_field_selector(selector: str | FieldSelector | None) -> FieldSelector:
    if isinstance(selector, FieldSelector):
        return selector
    return FieldSelector("" if selector is None else selector)


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
