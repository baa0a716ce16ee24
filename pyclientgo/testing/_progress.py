"""Shows a download's progress on standard error."""

import sys


class Progress:
    """On a terminal, redraws one line. Elsewhere, such as in a CI log, prints a line every 25%."""

    def __init__(self, label: str, total: int) -> None:
        self._label = label
        self._total = total
        self._redraw = sys.stderr.isatty()
        self._step = -1

    def show(self, done: int) -> None:
        share = min(done / self._total, 1) if self._total else 0
        step = int(share * (100 if self._redraw else 4))
        if step <= self._step:
            return
        self._step = step
        line = f"{self._label} [{'#' * int(share * 20):<20}] {share:4.0%}"
        if self._total:
            line += f" of {self._total / 1e6:.0f} MB"
        end = "\r" if self._redraw and 0 < self._total > done else "\n"
        print(line, end=end, file=sys.stderr, flush=True)
