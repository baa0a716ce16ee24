"""Prints pip constraints that hold each dependency at the lowest version that setup.cfg allows.

That covers the library and the extras that users install. The test tools stay at their newest.
`make test-lowest` runs this before anything is installed, so it uses only the standard library.
"""

import configparser
import re
from pathlib import Path

CONTRIBUTORS_EXTRAS = ("bench", "dev")


def read_setup():
    setup = configparser.ConfigParser()
    setup.read(Path(__file__).parents[2] / "setup.cfg", encoding="utf-8")
    return setup


def users_extras():
    return [
        name for name in read_setup()["options.extras_require"] if name not in CONTRIBUTORS_EXTRAS
    ]


def constraints():
    setup = read_setup()
    lists = [setup["options"]["install_requires"]]
    lists += [setup["options.extras_require"][name] for name in users_extras()]
    for requirement in sorted(set(" ".join(lists).split())):
        match = re.fullmatch(r"([\w.-]+)>=([\d.]+)(,.*)?", requirement)
        if match is None:
            raise SystemExit(f"setup.cfg: write {requirement!r} as NAME>=VERSION")
        yield f"{match[1]}=={match[2]}"


if __name__ == "__main__":
    print("\n".join(constraints()))
