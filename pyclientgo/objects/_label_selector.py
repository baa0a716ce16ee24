"""Label selectors, parsed by the same grammar as the API server uses."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, final

from pyclientgo.errors import SelectorError
from pyclientgo.objects._encoder import to_wire
from pyclientgo.objects._names import is_dns_subdomain, is_plain_name

if TYPE_CHECKING:
    from kubernetes.client import V1LabelSelector

_INTEGER = re.compile(r"[+-]?0*[0-9]{1,19}")

_BLANKS = " \t\r\n"
_SPACE = rf"[{_BLANKS}]*+"
_WORD = rf"[^{_BLANKS}=!(),<>]"
_REQUIREMENT = re.compile(
    rf"""{_SPACE} (?:
        ! {_SPACE} (?P<absent>{_WORD}++)
      | (?P<key>{_WORD}++) {_SPACE} (?:
            (?P<comparison>==|!=|=|<|>) {_SPACE} (?P<value>{_WORD}*+)
          | (?P<membership>in|notin) {_SPACE} \( (?P<values>[^()]*+) \)
        )?
    ) {_SPACE} (?P<end>,|\Z)""",
    re.VERBOSE,
)
_SPEC_OPERATORS = {"In": "in", "NotIn": "notin", "Exists": "exists", "DoesNotExist": "absent"}


class _Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...]

    def holds(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "=" | "in":
                return value in self.values
            case "!=" | "notin":
                return value not in self.values
            case "exists":
                return value is not None
            case "absent":
                return value is None
        number = _integer(value or "")
        if number is None:
            return False
        bound = int(self.values[0])
        return number > bound if self.operator == ">" else number < bound

    def __str__(self) -> str:
        match self.operator:
            case "in" | "notin":
                return f"{self.key} {self.operator} ({','.join(self.values)})"
            case "exists":
                return self.key
            case "absent":
                return f"!{self.key}"
        return f"{self.key}{self.operator}{self.values[0]}"


@final
class LabelSelector:
    """Requirements on labels, all of which must hold: `app=web,tier in (a,b),!canary`.

    An empty selector matches everything. `str` returns the selector in a canonical spelling, which
    you can send to the server.
    """

    __slots__ = ("_requirements",)

    def __init__(self, text: str = "") -> None:
        if not isinstance(text, str):
            raise TypeError(f"a selector is text such as 'app=web', not {type(text).__name__}")
        self._requirements = _parse(text)

    @staticmethod
    def from_spec(spec: "V1LabelSelector | Mapping[str, Any] | None") -> "LabelSelector":
        """Build a selector from a workload's `spec.selector`, which may be a model or a dict.

        None gives a selector that matches nothing. An empty `spec` gives one that matches
        everything.
        """
        if spec is None:
            # We use a contradiction, so that the selector also matches nothing on the server.
            return LabelSelector("nothing,!nothing")
        wire = to_wire(spec)
        if unknown := wire.keys() - {"matchLabels", "matchExpressions"}:
            raise SelectorError(
                f"a label selector has matchLabels and matchExpressions, not {min(unknown)!r}; "
                "for a plain map of labels, pass {'matchLabels': labels}"
            )
        pairs = (wire.get("matchLabels") or {}).items()
        requirements = [_requirement(key, "=", [value]) for key, value in pairs]
        requirements += map(_from_expression, wire.get("matchExpressions") or ())
        return LabelSelector(",".join(map(str, requirements)))

    def matches(self, labels: Mapping[str, str]) -> bool:
        for requirement in self._requirements:  # noqa: SIM110 (twice as fast as all())
            if not requirement.holds(labels):
                return False
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LabelSelector) and self._requirements == other._requirements

    def __hash__(self) -> int:
        return hash(self._requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self._requirements))

    def __repr__(self) -> str:
        return f"LabelSelector({str(self)!r})"


def as_label_selector(selector: str | LabelSelector | None) -> LabelSelector:
    if isinstance(selector, LabelSelector):
        return selector
    return LabelSelector("" if selector is None else selector)


@lru_cache(maxsize=256)
def _parse(text: str) -> tuple[_Requirement, ...]:
    requirements = []
    position, more = 0, bool(text.strip(_BLANKS))
    while more:
        match = _REQUIREMENT.match(text, position)
        if match is None:
            raise SelectorError(
                f"label selector {text!r} is malformed from position {position}: expected "
                "key, !key, key=value, key!=value, key in (a,b), key notin (a,b), key>n or key<n"
            )
        try:
            requirements.append(_from_match(match))
        except SelectorError as error:
            raise SelectorError(f"label selector {text!r}: {error}") from None
        position, more = match.end(), bool(match["end"])
    return tuple(sorted(set(requirements)))


def _from_match(match: re.Match[str]) -> _Requirement:
    if match["absent"]:
        return _requirement(match["absent"], "absent", [])
    if match["comparison"]:
        return _requirement(match["key"], match["comparison"].replace("==", "="), [match["value"]])
    if match["membership"]:
        values = [value.strip(_BLANKS) for value in match["values"].split(",")]
        return _requirement(match["key"], match["membership"], values)
    return _requirement(match["key"], "exists", [])


def _from_expression(expression: Mapping[str, Any]) -> _Requirement:
    name, values = expression.get("operator"), expression.get("values") or []
    if name not in _SPEC_OPERATORS:
        raise SelectorError(f"operator {name!r} is not one of {', '.join(_SPEC_OPERATORS)}")
    if bool(values) != (name in ("In", "NotIn")):
        raise SelectorError(f"operator {name} {'takes no' if values else 'needs'} values")
    return _requirement(expression.get("key", ""), _SPEC_OPERATORS[name], values)


def _requirement(key: str, operator: str, values: list[str]) -> _Requirement:
    rule = "1 to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
    prefix, slash, name = key.rpartition("/")
    if slash and not is_dns_subdomain(prefix):
        raise SelectorError(f"the prefix of key {key!r} must be a lower-case DNS name")
    if not is_plain_name(name):
        raise SelectorError(f"the name in key {key!r} must be {rule}")
    for value in values:
        if not isinstance(value, str) or (value and not is_plain_name(value)):
            raise SelectorError(f"value {value!r} must be empty or text of {rule}")
    if operator in ("<", ">") and _integer(values[0]) is None:
        raise SelectorError(f"{operator} needs a 64-bit integer, not {values[0]!r}")
    return _Requirement(key, operator, tuple(sorted(set(values))))


def _integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None


def requirements_of(selector: LabelSelector) -> tuple[_Requirement, ...]:
    """The selector's requirements, each as (key, operator, values)."""
    return selector._requirements
