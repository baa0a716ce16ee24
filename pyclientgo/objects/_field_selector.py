"""Field selectors, parsed by the same grammar as the API server uses."""

import re
from typing import Any, final

from pyclientgo.errors import SelectorError
from pyclientgo.objects._object import Object

_TERM = re.compile(r"(?:\\.|[^,])++", re.DOTALL)
_OPERATOR = re.compile(r"!=|==|=")
_VALUE = re.compile(r"(?:\\[\\,=]|[^\\,=])*+")

# Most selectable fields are simply the text at the path of the same name. These are the exceptions.
# The key is (group, kind, field). The value holds the paths that the server reads, of which it uses
# the first that is present, and then the text that it uses if none is present.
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

    To put a backslash, a comma or `=` into a value, escape it with a backslash.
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
        """Whether the stored object matches, by the server's rules.

        Each field is a dotted path. An absent field counts as the empty string. The few numbers and
        booleans that built-in kinds can be selected by count as `0` and `false` instead.
        """
        return self._may_match(obj, whole=True)

    def _may_match(self, obj: Object[Any], *, whole: bool) -> bool:
        """See `fields_may_match`."""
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
    """The selector's terms, each as (field, operator, value). The operator is `=` or `!=`."""
    return selector._terms


def fields_may_match(selector: FieldSelector, obj: Object[Any], *, whole: bool) -> bool:
    """Like `selector.matches(obj)`, but `whole=False` says that `obj` may be missing some fields.

    An absent field could then have any value on the server, so a term about it counts as met.
    """
    return selector._may_match(obj, whole=whole)
