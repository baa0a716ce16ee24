"""Builds Markdown tables, and puts results between the marker comments of a page."""

from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness.errors import BenchmarkError


def marks(block: str) -> tuple[str, str]:
    return f"<!-- {block}: begin -->", f"<!-- {block}: end -->"


BEGIN, END = marks("results")


def spliced(page: Path, text: str, block: str = "results") -> str:
    """Return the page's content, with `text` between the begin and end markers of `block`."""
    return replace_block(page.read_text(encoding="utf-8"), block, text, page)


def replace_block(content: str, block: str, text: str, page: Path) -> str:
    begin, end = marks(block)
    before, _, rest = content.partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise BenchmarkError(f"{page} lacks the lines {begin} and {end}")
    return f"{before}{begin}\n\n{text}\n{end}{after}"


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(" ".join(c.split()).replace("|", r"\|") for c in cells) + " |"

    return "\n".join([line(head), "|" + "---|" * len(head), *map(line, rows)])


def met_or_missed(is_met: bool) -> str:
    return "met" if is_met else "**missed**"
