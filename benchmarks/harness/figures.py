"""The title and unit of a measured figure, and how its value is formatted."""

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
        """Convert the value to this figure's unit and format it, leaving out the unit's name."""
        return number(value / _UNITS[self.unit]) if self.unit else f"{value:,.0f}"

    def with_unit(self, value: float) -> str:
        return f"{self.show(value)} {self.unit}".rstrip()


def number(value: float) -> str:
    """Format with three significant digits (two below 1), and never in scientific notation."""
    if value == 0:
        return "0"
    digits = 3 if abs(value) >= 1 else 2
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.{max(0, digits - 1 - math.floor(math.log10(abs(rounded))))}f}"
