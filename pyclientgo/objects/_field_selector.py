"""Field selectors, with the server's grammar."""

import re
from typing import Any, final

from pyclientgo.errors import SelectorError
from pyclientgo.objects._object import Object

_TERM = re.compile(r"(?:\\.|[^,])++", re.DOTALL)
_OPERATOR = re.compile(r"!=|==|=")
_VALUE = re.compile(r"(?:\\[\\,=]|[^\\,=])*+")

# The selectable fields that are not simply the text at the path of the same name: the paths that
# the server reads, of which the first that is present counts, and the text if none is.
_SPECIAL: dict[tuple[str, str, str], tuple[tuple[str, ...], str]] = {
    ("", "Event", "source"): (("source.component", "reportingComponent"), ""),
    ("", "Node", "spec.unschedulable"): (("spec.unschedulable",), "false"),
    ("", "Pod", "spec.host"): (("spec.nodeName",), ""),
    ("", "Pod", "spec.hostNetwork"): (("spec.hostNetwork",), "false"),
    ("", "Pod", "status.podIPs"): ((), ""),
    ("", "ReplicationController", "status.replicas"): (("status.replicas",), "0"),
    ("apps", "ReplicaSet", "status.replicas"): (("status.replicas",), "0"),
    ("batch", "Job", "status.successful"): (("status.succeeded",), "0"),
}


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
        """Test the stored object as the server would.

        A field is a dotted path, and an absent one reads as empty. The few numbers and booleans
        that built-in kinds offer read as 0 and false instead.
        """
        return self._may_match(obj, whole=True)

    def _may_match(self, obj: Object[Any], *, whole: bool) -> bool:
        """Unless `obj` is `whole`, a field that it lacks could have any value."""
        resource = obj.resource
        for field, operator, value in self._terms:
            paths, absent = _SPECIAL.get((resource.group, resource.kind, field), ((field,), ""))
            values = (obj.field(*path.split(".")) for path in paths)
            found = next((_as_text(v) for v in values if v is not None and v != ""), None)
            if (whole or found) and ((found or absent) == value) != (operator == "="):
                return False
        return True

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


def terms_of(selector: FieldSelector) -> tuple[tuple[str, str, str], ...]:
    """Each term as its field, its operator (`=` or `!=`) and its value."""
    return selector._terms


def fields_may_match(selector: FieldSelector, obj: Object[Any], *, whole: bool) -> bool:
    """Like `selector.matches`. Unless `obj` is `whole`, a field that it lacks may match."""
    return selector._may_match(obj, whole=whole)
