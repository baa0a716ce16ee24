"""Finding manifest files, and reading their text."""

import json
from collections.abc import Iterator
from pathlib import Path

from pyclientgo._yaml import YamlError

EXTENSIONS = (".json", ".yaml", ".yml")


def find_files(path: Path, *, recursive: bool = False) -> Iterator[Path]:
    """Yield the files that `kubectl -f` would read, in the same order.

    If `path` is a file and not a folder, its extension does not matter.
    """
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir(), key=lambda entry: entry.name):
        if not entry.is_dir():
            if entry.name.endswith(EXTENSIONS):
                yield entry
        elif recursive and not entry.is_symlink():
            yield from find_files(entry, recursive=True)


def read_text(path: Path) -> str:
    data = path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
    # We raise outside the `except` block, so as not to chain an error that holds the whole file.
    raise YamlError("this is not UTF-8 or UTF-16 text; save the file as UTF-8", line)
