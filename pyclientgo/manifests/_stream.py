"""Splitting a file into documents as kubectl does.

A file holds either JSON values one after another, or YAML documents separated by `---`.
"""

import json
import re
from typing import Any

from pyclientgo import _yaml
from pyclientgo._yaml import Document, YamlError

_SPACE = re.compile(r"[ \t\r\n]*+")
# If several files were concatenated, a byte-order mark may follow each separator.
_SEPARATOR = re.compile(r"^---([^\r\n]*+)\r?\n\ufeff?", re.MULTILINE)
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")


def _json_int(text: str) -> int | float:
    return int(text) if len(text) <= len(str(-(2**63))) else float(text)


_JSON = json.JSONDecoder(parse_int=_json_int)


def read_documents(text: str) -> list[Document]:
    """Parse `text` as JSON or YAML, judging by its content alone. Raises `YamlError`."""
    if not text.lstrip().startswith("{"):
        return _yaml_documents(text)
    documents, rest, json_error = _json_documents(text)
    if json_error is None:
        return documents
    # The text is not all JSON, but it may be YAML. YAML can start with a brace too, and the first
    # document of a YAML file can be JSON.
    if len(documents) > 1:
        raise json_error
    try:
        return documents + _yaml_documents(rest)
    except YamlError:
        if "\n---" in text:
            raise
    raise json_error


def _yaml_documents(text: str) -> list[Document]:
    def plain_separator(match: re.Match[str]) -> str:
        if match[1].strip()[:1] not in ("", "#"):
            line = text.count("\n", 0, match.start()) + 1
            raise YamlError("only a comment may follow --- on its line", line)
        return "---\n"

    # Kubectl adds a missing final newline. That affects the value of a `|` block at the end of the
    # file.
    ended = text if text.endswith("\n") else f"{text}\n"
    return _yaml.parse(_SEPARATOR.sub(plain_separator, ended))


def _json_documents(text: str) -> tuple[list[Document], str, YamlError | None]:
    """Parse as many JSON values as possible from the start of `text`.

    Returns those documents, the rest of the text, and the error that stopped the parsing, if any.
    The rest is padded with newlines, so that its line numbers stay the same.
    """
    documents: list[Document] = []
    line, start, end = 1, 0, 0
    while (blank := _SPACE.match(text, end)) and blank.end() < len(text):
        line += text.count("\n", start, blank.end())
        start = blank.end()
        try:
            value, end = _JSON.raw_decode(text, start)
        except json.JSONDecodeError as error:
            rest = "\n" * text.count("\n", 0, end) + text[end:]
            problem = f"not valid JSON: {error.msg.removesuffix(' at').removesuffix(' starting')}"
            return documents, rest, YamlError(problem, error.lineno, error.colno)
        except RecursionError:
            raise YamlError(_yaml.TOO_DEEP, line) from None
        try:
            documents.append(Document(line, _checked(value, depth=1)))
        except ValueError as error:
            raise YamlError(f"in the document that starts here, {error}", line) from None
    return documents, "", None


def _checked(value: Any, depth: int) -> Any:
    """Apply the limits and the number conversions of the YAML loader to a JSON value."""
    if isinstance(value, dict | list) and depth > _yaml.MAX_DEPTH:
        raise ValueError(_yaml.TOO_DEEP)
    if isinstance(value, dict):
        return {_checked(key, depth): _checked(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_checked(item, depth + 1) for item in value]
    if isinstance(value, str) and _HALF_CHARACTER.search(value):
        raise ValueError(r"a \u escape is half of a surrogate pair")
    return _yaml.json_number(value) if isinstance(value, int | float) else value
