"""Markdown tables, and the marked place in a page where results go."""

from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness.errors import BenchmarkError

BEGIN = "<!-- results: begin -->"
END = "<!-- results: end -->"


def spliced(page: Path, text: str) -> str:
    """The page, with `text` in place of what stands between its two marks."""
    before, _, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise BenchmarkError(f"{page} lacks the lines {BEGIN} and {END}")
    return f"{before}{BEGIN}\n\n{text}\n{END}{after}"


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(" ".join(c.split()).replace("|", r"\|") for c in cells) + " |"

    return "\n".join([line(head), "|" + "---|" * len(head), *map(line, rows)])
