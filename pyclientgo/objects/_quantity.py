"""Resource quantities such as `300m` and `1.5Gi`."""

import math
import re
from fractions import Fraction
from functools import total_ordering
from typing import Annotated, Any, Literal, final

from pydantic import GetCoreSchemaHandler, PlainSerializer, PlainValidator

_SYNTAX = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:[eE]([+-]?\d{1,3})|([a-zA-Z]*))", re.ASCII)
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_DECIMAL_SUFFIX = {power: suffix for suffix, power in _DECIMAL.items()}
_BINARY = {"Ei": 2**60, "Pi": 2**50, "Ti": 2**40, "Gi": 2**30, "Mi": 2**20, "Ki": 2**10}
_NANO = 10**9

_Notation = Literal["decimal", "binary", "exponent"]


@final
@total_ordering
class Quantity:
    """An exact amount. Quantities compare and hash by value: `Quantity("1") == Quantity("1000m")`.

    They add, subtract, `sum`, and multiply by integers. `str` gives the server's canonical
    spelling. As on the server, anything finer than a billionth is rounded away from zero.
    A field of your own model can have this type.
    """

    __slots__ = ("_nanos", "_notation")
    _nanos: int
    _notation: _Notation

    def __init__(self, value: str | int | float = 0) -> None:
        match = _SYNTAX.fullmatch(str(value))
        number, exponent, suffix = match.groups() if match else (None, None, None)
        scale: Fraction
        if exponent is not None:
            scale, self._notation = Fraction(10) ** int(exponent), "exponent"
        elif suffix in _BINARY:
            scale, self._notation = Fraction(_BINARY[suffix]), "binary"
        elif suffix in _DECIMAL:
            scale, self._notation = Fraction(10) ** _DECIMAL[suffix], "decimal"
        else:
            raise ValueError(f"{value!r} is not a quantity such as '2', '300m', '1.5Gi' or '1e3'")
        self._nanos = _away_from_zero(Fraction(str(number)) * scale * _NANO)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> Any:
        as_text = PlainSerializer(str, when_used="json")
        parse = PlainValidator(lambda value: cls(value), json_schema_input_type=str | int)
        return handler.generate_schema(Annotated[Any, parse, as_text])

    @property
    def value(self) -> int:
        """In whole units, rounded away from zero."""
        return _away_from_zero(Fraction(self._nanos, _NANO))

    @property
    def milli_value(self) -> int:
        """In thousandths, rounded away from zero."""
        return _away_from_zero(Fraction(self._nanos, _NANO // 1000))

    def _with(self, nanos: int) -> "Quantity":
        result = Quantity.__new__(Quantity)
        result._nanos, result._notation = nanos, self._notation
        return result

    def __add__(self, other: "Quantity") -> "Quantity":
        if not isinstance(other, Quantity):
            return NotImplemented
        return (self or other)._with(self._nanos + other._nanos)

    def __radd__(self, other: Literal[0]) -> "Quantity":
        return self if other == 0 else NotImplemented

    def __sub__(self, other: "Quantity") -> "Quantity":
        return self + other * -1 if isinstance(other, Quantity) else NotImplemented

    def __mul__(self, factor: int) -> "Quantity":
        return self._with(self._nanos * factor) if isinstance(factor, int) else NotImplemented

    __rmul__ = __mul__

    def __bool__(self) -> bool:
        return self._nanos != 0

    def __eq__(self, other: object) -> bool:
        return self._nanos == other._nanos if isinstance(other, Quantity) else NotImplemented

    def __lt__(self, other: "Quantity") -> bool:
        return self._nanos < other._nanos if isinstance(other, Quantity) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._nanos)

    def __str__(self) -> str:
        if not self._nanos:
            return "0"
        units, fraction = divmod(self._nanos, _NANO)
        if self._notation == "binary" and not fraction and abs(units) >= 1024:
            suffix = next((s for s, size in _BINARY.items() if units % size == 0), "")
            return f"{units // _BINARY.get(suffix, 1)}{suffix}"
        digits, power = self._nanos, -9
        while digits % 1000 == 0 and (self._notation == "exponent" or power < 18):
            digits, power = digits // 1000, power + 3
        if self._notation == "exponent" and power:
            return f"{digits}e{power}"
        return f"{digits}{_DECIMAL_SUFFIX[power]}"

    def __repr__(self) -> str:
        return f"Quantity({str(self)!r})"


def _away_from_zero(number: Fraction) -> int:
    return math.ceil(number) if number > 0 else math.floor(number)
