"""Resource quantities such as `300m` and `1.5Gi`."""

import decimal
import math
import re
from decimal import Decimal
from fractions import Fraction
from functools import total_ordering
from typing import Annotated, Any, Literal, final, overload

import msgspec
from pydantic import GetCoreSchemaHandler, PlainSerializer, PlainValidator
from pydantic_core import SchemaSerializer, core_schema

from pyclientgo.objects._numbers import MAX_DIGITS, Number, exact, quoted, reciprocal

# The quantifiers are possessive, so text that does not match is refused without backtracking.
_SYNTAX = re.compile(r"([+-]?(?:\d++\.?\d*+|\.\d++))(?:[eE]([+-]?\d++)|([a-zA-Z]{0,2}))", re.ASCII)
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_DECIMAL_SUFFIX = {power: suffix for suffix, power in _DECIMAL.items()}
_BINARY = {"Ei": 2**60, "Pi": 2**50, "Ti": 2**40, "Gi": 2**30, "Mi": 2**20, "Ki": 2**10}
_NANO = 10**9
_BINARY_CAP = 2**63 - 1
_NANOS_LIMIT = 10**MAX_DIGITS * _NANO
_EXAMPLES = "a quantity such as '2', '300m', '1.5Gi' or '1e3'"
_SIZE_RULE = f"a quantity must be below 1e{MAX_DIGITS}"

# Unlike `int`, `Decimal` reads digits in linear time. This context never rounds.
_EXACT = decimal.Context(decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[])

_Notation = Literal["decimal", "binary", "exponent"]


class _Amount(msgspec.Struct, gc=False):
    """The result of arithmetic, in a form that the constructor of `Quantity` need not parse."""

    nanos: int
    notation: _Notation


@final
@total_ordering
class Quantity:
    """An exact amount of a resource, such as `Quantity("300m")` or `Quantity("1.5Gi")`.

    Quantities compare and hash by value, so `Quantity("1") == Quantity("1000m")`. You can add,
    subtract, `sum`, multiply and divide them. A factor of 0.1 means exactly one tenth. `str`
    returns the server's canonical spelling. You can use `Quantity` as the type of a field in your
    own model.

    As on the server, anything finer than a billionth is rounded away from zero, and text with a
    binary suffix, such as `Ei`, is capped at `2**63 - 1`.
    """

    __slots__ = ("_nanos", "_notation")
    _nanos: int
    _notation: _Notation

    # Pydantic serialises a bound such as `Field(ge=Quantity("1"))` without using the field's
    # schema, so the class needs a serializer of its own.
    __pydantic_serializer__ = SchemaSerializer(
        core_schema.any_schema(serialization=core_schema.to_string_ser_schema())
    )

    def __init__(self, value: "str | Number | Quantity | _Amount" = 0) -> None:
        if isinstance(value, _Amount):
            self._nanos, self._notation = _checked(value.nanos), value.notation
        elif isinstance(value, Quantity):
            self._nanos, self._notation = value._nanos, value._notation
        elif isinstance(value, bool | dict | list | None):
            raise ValueError(f"a value of type {type(value).__name__} is not {_EXAMPLES}")
        elif isinstance(value, int | Fraction):
            self._nanos, self._notation = _checked(_away_from_zero(value * _NANO)), "decimal"
        else:
            self._nanos, self._notation = _parse(str(value))

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> Any:
        as_text = PlainSerializer(str, when_used="json")
        parse = PlainValidator(_from_field, json_schema_input_type=str | int)
        return handler.generate_schema(Annotated[Any, parse, as_text])

    @property
    def value(self) -> int:
        """The amount in whole units, rounded away from zero: 2 for `1500m`."""
        return _away_from_zero(Fraction(self._nanos, _NANO))

    @property
    def milli_value(self) -> int:
        """The amount in thousandths, rounded away from zero: 1500 for `1.5`."""
        return _away_from_zero(Fraction(self._nanos, _NANO // 1000))

    def __add__(self, other: "Quantity") -> "Quantity":
        if not isinstance(other, Quantity):
            return NotImplemented
        return _from_nanos(self._nanos + other._nanos, (self or other)._notation)

    def __radd__(self, other: Literal[0]) -> "Quantity":
        return self if other == 0 else NotImplemented

    def __sub__(self, other: "Quantity") -> "Quantity":
        return self + other * -1 if isinstance(other, Quantity) else NotImplemented

    def __mul__(self, factor: Number) -> "Quantity":
        if not isinstance(factor, Number):
            return NotImplemented
        return _from_nanos(_away_from_zero(self._nanos * exact(factor)), self._notation)

    __rmul__ = __mul__

    @overload
    def __truediv__(self, divisor: "Quantity") -> float: ...

    @overload
    def __truediv__(self, divisor: Number) -> "Quantity": ...

    def __truediv__(self, divisor: "Quantity | Number") -> "float | Quantity":
        if isinstance(divisor, Quantity):
            return self._nanos / divisor._nanos
        return self * reciprocal(divisor) if isinstance(divisor, Number) else NotImplemented

    def __bool__(self) -> bool:
        return self._nanos != 0

    def __eq__(self, other: object) -> bool:
        return self._nanos == other._nanos if isinstance(other, Quantity) else NotImplemented

    def __lt__(self, other: "Quantity") -> bool:
        return self._nanos < other._nanos if isinstance(other, Quantity) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._nanos)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_nanos, (self._nanos, self._notation)

    def __str__(self) -> str:
        if not self._nanos:
            return "0"
        units, fraction = divmod(self._nanos, _NANO)
        # A sum may exceed the cap. It must not get a binary suffix then, or the server would reduce
        # it to the cap.
        if self._notation == "binary" and not fraction and 1024 <= abs(units) <= _BINARY_CAP:
            suffix = next((s for s, size in _BINARY.items() if units % size == 0), "")
            return f"{units // _BINARY.get(suffix, 1)}{suffix}"
        digits = str(Decimal(self._nanos))  # Python limits the length of `str(int)`
        zeros = (len(digits) - len(digits.rstrip("0"))) // 3 * 3
        digits, power = digits[: len(digits) - zeros], zeros - 9
        # E is the largest suffix, and Kubernetes 1.34 stores "1000E" as "1". So larger amounts get
        # an exponent.
        if power not in _DECIMAL_SUFFIX or (power and self._notation == "exponent"):
            return f"{digits}e{power}"
        return f"{digits}{_DECIMAL_SUFFIX[power]}"

    def __repr__(self) -> str:
        return f"Quantity({str(self)!r})"


def _from_nanos(nanos: int, notation: _Notation) -> Quantity:
    return Quantity(_Amount(nanos, notation))


def _from_field(value: Any) -> Quantity:
    """Parse a field's value. Kubernetes allows spaces around a quantity only when it is in JSON."""
    return Quantity(value.strip() if isinstance(value, str) else value)


def _parse(text: str) -> tuple[int, _Notation]:
    match = _SYNTAX.fullmatch(text)
    number, exponent, suffix = match.groups() if match else ("", None, None)
    notation: _Notation
    if exponent is not None:
        # Clamp the exponent. Beyond this bound, the amount is either too large or less than a
        # billionth, whatever its digits are.
        bound = Decimal(len(text) + MAX_DIGITS)
        power = max(bound.copy_negate(), min(Decimal(exponent), bound))
        amount, notation = _EXACT.scaleb(Decimal(number), power), "exponent"
    elif suffix in _BINARY:
        amount, notation = _EXACT.multiply(Decimal(number), _BINARY[suffix]), "binary"
        if amount.copy_abs() > _BINARY_CAP:
            amount = Decimal(_BINARY_CAP).copy_sign(amount)
    elif suffix in _DECIMAL:
        amount, notation = _EXACT.scaleb(Decimal(number), _DECIMAL[suffix]), "decimal"
    else:
        raise ValueError(f"{quoted(text)} is not {_EXAMPLES}")
    if amount and amount.adjusted() >= MAX_DIGITS:
        raise ValueError(f"{quoted(text)} is not a quantity that can be used: {_SIZE_RULE}")
    nanos = _EXACT.scaleb(amount, 9).to_integral_value(decimal.ROUND_UP, _EXACT)
    return _checked(int(nanos)), notation


def _checked(nanos: int) -> int:
    if abs(nanos) >= _NANOS_LIMIT:
        raise ValueError(f"the amount is too large: {_SIZE_RULE}")
    return nanos


def _away_from_zero(number: Fraction | int) -> int:
    return math.ceil(number) if number > 0 else math.floor(number)
