"""How a measured figure is named and shown."""

import math
from typing import NamedTuple

_UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "MiB": 2**20, "/s": 1, "": 1}  # "" is a count


class Figure(NamedTuple):
    title: str
    unit: str

    @property
    def more_is_better(self) -> bool:
        return self.unit == "/s"

    def show(self, value: float) -> str:
        """The value in this figure's unit, without the unit."""
        return number(value / _UNITS[self.unit]) if self.unit else f"{value:,.0f}"

    def with_unit(self, value: float) -> str:
        return f"{self.show(value)} {self.unit}".rstrip()


def number(value: float) -> str:
    """Three significant digits (two below 1), never in scientific notation."""
    if value == 0:
        return "0"
    digits = 3 if abs(value) >= 1 else 2
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.{max(0, digits - 1 - math.floor(math.log10(abs(rounded))))}f}"
