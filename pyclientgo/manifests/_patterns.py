r"""Translating a field's regular expression into RE2, the dialect that the API server uses.

There are two source dialects. pydantic runs a pattern that is given as text with Rust's `regex`,
and a compiled pattern with Python's `re`. The translation must match the same strings. For example,
`\d` becomes `\p{Nd}`, because in RE2 `\d` matches only ASCII digits.
"""

import re
import unicodedata

from pyclientgo.manifests._structural import Inexpressible

_MAX_REPEAT = 1000
_TOKEN = re.compile(
    r"""\\[pPxuUNb]\{[^}]*\} | \\[pP]. | \\x.. | \\u.{4} | \\U.{8} | \\[0-7]{3} | \\0[0-7]? | \\.
    | \[:\^?[a-z]+:\] | \[\^?\]? | \(\?P?<\w+> | \(\?[a-zA-Z-]*[:)] | \(\?<?. | \{\d*,?\d*\} | .""",
    re.VERBOSE | re.DOTALL,
)
# In RE2, `\s`, `\w` and their negations know only ASCII. These are their Unicode equivalents,
# written to go between the brackets of a character class.
_SPACE = r"\t-\r\x{85}\p{Z}"
_VISIBLE = (
    r"!-\x{84}\x{86}-\x{9f}\x{a1}-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}"
    r"\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{10ffff}"
)
_SIGNS = r"\p{Z}\p{S}\p{C}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}"
_RUST_CLASSES = {
    r"\s": _SPACE,
    r"\S": r"\x00-\x08\x0e-\x1f" + _VISIBLE,
    r"\w": r"\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}",
    r"\W": _SIGNS + r"\p{No}",
}
_PYTHON_CLASSES = {
    r"\s": _SPACE + r"\x1c-\x1f",
    r"\S": r"\x00-\x08\x0e-\x1b" + _VISIBLE,
    r"\w": r"\p{L}\p{N}_",
    r"\W": _SIGNS + r"\p{M}",
}
_PROPERTY = re.compile(
    r"L[ultmo]?|M[nce]?|N[dlo]?|P[cdseifo]?|S[mcko]?|Z[slp]?|C[cfo]?|Any|Arabic|Armenian|Bengali"
    r"|Cyrillic|Devanagari|Georgian|Greek|Han|Hangul|Hebrew|Hiragana|Katakana|Latin|Tamil|Thai"
)
_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}


def to_re2(pattern: str | re.Pattern[str]) -> str:
    """Translate a pattern. Raises `Inexpressible` for a feature that RE2 lacks, like look-ahead."""
    return _Translation(pattern).run()


def literal(text: str) -> str:
    """A pattern that matches exactly this text."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


class _Translation:
    def __init__(self, pattern: str | re.Pattern[str]) -> None:
        self._python = isinstance(pattern, re.Pattern)
        self._text = pattern.pattern if isinstance(pattern, re.Pattern) else pattern
        self._flags = pattern.flags if isinstance(pattern, re.Pattern) else 0
        self._in_class = False
        self._previous = ""
        # RE2 limits the product of nested repeat counts: `(a{40}){40}` counts as 1,600. This stack
        # holds the largest product so far in each open group.
        self._repeats = [1]
        self._last_repeat = 1

    def run(self) -> str:
        letters = "".join(letter for flag, letter in _FLAGS.items() if self._flags & flag)
        parts = [self._group(f"(?{letters})")] if letters else []
        position = 0
        while match := _TOKEN.match(self._text, position):
            token = match[0]
            is_posix = token.startswith("[:") and self._in_class and not self._python
            if token[0] != "\\" and not is_posix and (self._in_class or token.startswith("[:")):
                token = token[0]
            parts.append(self._inside(token) if self._in_class else self._outside(token))
            self._previous, position = token, position + len(token)
        return "".join(parts)

    def _inside(self, token: str) -> str:
        if token == "]":
            self._in_class = False
        elif token == "[" and self._python:
            return r"\["
        elif token == "[":
            raise self._lacks("a class within a class")
        elif token in ("&", "-", "~") and token == self._previous and not self._python:
            raise self._lacks(f"the class operator {token * 2}")
        return self._escape(token) if token[0] == "\\" else token

    def _outside(self, token: str) -> str:
        if _is_repeat(token):
            return self._repeat(token)
        self._last_repeat = self._repeats.pop() if token == ")" and self._repeats[1:] else 1
        self._repeats[-1] = max(self._repeats[-1], self._last_repeat)
        self._in_class = token[0] == "["
        if token[0] == "(":
            return self._group(token)
        return self._escape(token) if token[0] == "\\" else token

    def _repeat(self, token: str) -> str:
        if token != "?" and _is_repeat(self._previous):
            raise self._lacks(f"a possessive or doubled repeat, {self._previous}{token}")
        self._last_repeat *= max(map(int, re.findall(r"\d+", token)), default=1)
        if self._last_repeat > _MAX_REPEAT:
            raise self._lacks(f"more than {_MAX_REPEAT} repeats")
        self._repeats[-1] = max(self._repeats[-1], self._last_repeat)
        return token.replace("{,", "{0,")

    def _group(self, token: str) -> str:
        self._repeats += [] if token.endswith(")") else [1]
        if token == "(":
            return token
        if re.fullmatch(r"\(\?P?<\w+>", token):
            return "(?:"
        if token.endswith(")") and self._python and "x" not in token:
            token = re.sub("[au]", "", token)  # these two are already in the pattern's `flags`
        if not re.fullmatch(r"\(\?[imsU-]*[:)]", token):
            raise self._lacks(f"the look-around, flag or special group {token}")
        return "" if token == "(?)" else token

    def _escape(self, token: str) -> str:
        letter, rest = token[1], token[2:].strip("{}")
        if letter in "dDsSwW":
            return token if self._flags & re.ASCII else self._unicode_class(token)
        if letter in "xuU":
            return rf"\x{{{rest}}}"
        if letter == "N":
            return rf"\x{{{ord(unicodedata.lookup(rest)):x}}}"
        if letter == "0" or (letter.isdigit() and rest):
            return rf"\x{{{int(token[1:], 8):x}}}"
        if letter in "pP" and _PROPERTY.fullmatch(rest):
            return token
        if token == r"\b" and self._in_class:
            return r"\x08"
        if not letter.isascii():
            return letter
        is_boundary = letter in "<>" and not self._python
        if rest or is_boundary or (letter.isalnum() and letter not in "AZzbBafnrtv"):
            raise self._lacks(f"the back-reference or escape {token}")
        return r"\z" if letter == "Z" else token

    def _unicode_class(self, token: str) -> str:
        if token in (r"\d", r"\D"):
            return r"\p{Nd}" if token == r"\d" else r"\P{Nd}"
        classes = _PYTHON_CLASSES if self._python else _RUST_CLASSES
        if self._in_class:
            return classes[token]
        return f"[{'^' * token.isupper()}{classes[token.lower()]}]"

    def _lacks(self, what: str) -> Inexpressible:
        return Inexpressible(
            f"its pattern {self._text!r} has {what}, which the server's RE2 lacks: "
            "rewrite it, or check it in a validator"
        )


def _is_repeat(token: str) -> bool:
    return token in ("*", "+", "?") or (token.startswith("{") and len(token) > 2)
