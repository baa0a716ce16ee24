"""Turn saved results into tables and a chart: `python -m benchmarks.report RESULTS.json`."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.pages import spliced
from benchmarks.harness.results import Run
from benchmarks.report import chart, tables


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="later files override earlier ones")
    parser.add_argument("--page", type=Path, help="replace the tables in this page")
    parser.add_argument("--readme", type=Path, help="replace the headline figures in this page")
    parser.add_argument("--chart", type=Path, help="write the SVG chart here; pages then show it")
    options = parser.parse_args(argv)
    try:
        runs = [Run.load(path) for path in options.results]
        if len({run.plan["pods"] for run in runs}) > 1:
            raise BenchmarkError("these runs had different numbers of Pods, so they do not compare")
        files = {options.chart: chart.render(runs)} if options.chart else {}
        for page, render in (
            (options.page, tables.render),
            (options.readme, lambda runs: tables.Tables(runs).headlines()),
        ):
            if page:
                files[page] = spliced(page, _picture(options.chart, page) + render(runs))
        for path, text in files.items():
            path.write_text(text, encoding="utf-8")
        if not files:
            print(tables.render(runs), end="")
    except (BenchmarkError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _picture(svg: Path | None, page: Path) -> str:
    if svg is None:
        return ""
    link = quote(os.path.relpath(svg, page.parent))
    return f"![Memory and CPU of each informer, as bars]({link})\n\n"


if __name__ == "__main__":
    sys.exit(main())
