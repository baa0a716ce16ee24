"""The plural that controller-gen would give a kind. It covers the words that kinds often end in."""

import re

_UNCHANGED = "aircraft|chassis|data|deer|equipment|fish|information|media|money|series|sheep"
_WORDS = {
    "alias": "aliases",
    "appendix": "appendices",
    "axis": "axes",
    "basis": "bases",
    "child": "children",
    "corpus": "corpora",
    "criterion": "criteria",
    "focus": "foci",
    "index": "indices",
    "man": "men",
    "medium": "media",
    "mouse": "mice",
    "person": "people",
    "radius": "radii",
    "vertex": "vertices",
}
# Pairs of an ending and its replacement. Only the first ending that matches is replaced.
_ENDINGS = (
    ("(?<=[aeou])(?<!qu)y", "ys"),
    ("y", "ies"),
    ("(?<=[lr])f|(?<=[eo]a)f|fe", "ves"),
    ("(?<=i)um|(?<=[ae]t)um|(?<=tr)um|(?<=d)um", "a"),
    ("(?<=tri)x", "ces"),
    ("(?<=ys)is|(?<=gnos)is|(?<=thes)is|(?<=ops)is|(?<=kines)is", "es"),
    ("(?<=[ei])z", "zes"),
    ("(?<=[ilto]o)|(?<=ano)", "s"),
    ("(?<=ch|sh|ss|us|tz|zz)|(?<=[oxS])", "es"),
    ("(?<=s)", ""),
)


def plural_of(kind: str) -> str:
    word = re.findall(r"[A-Z]?[^A-Z]+|[A-Z]+(?![a-z])", kind)[-1].lower()
    if re.fullmatch(_UNCHANGED, word):
        return kind.lower()
    if word in _WORDS:
        return kind.lower().removesuffix(word) + _WORDS[word]
    for ending, replacement in _ENDINGS:
        if found := re.search(f"(?:{ending})$", kind):
            return (kind[: found.start()] + replacement).lower()
    return kind.lower() + "s"
