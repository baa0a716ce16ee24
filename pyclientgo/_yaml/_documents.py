"""Building documents from the YAML parser's events, with limits on nesting and aliases."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from pyclientgo._yaml import _scalars

MAX_DEPTH = 200
"""The limit on nesting. It is several times what real schemas need, and `deepcopy` can
handle it.
"""

TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"

# Limits on how much aliases may add to one text. Without them, a few lines of nested aliases could
# expand to gigabytes.
_MAX_COPIED_VALUES = 500_000
_MAX_COPIED_CHARACTERS = 32_000_000

# Like Go's parser, libyaml accepts JSON that is indented with tabs.
_Parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class YamlError(ValueError):
    """An error at a line and column of the text.

    The text may hold secrets. So the message never quotes it, and no error that quotes it is
    chained to this one.
    """

    def __init__(self, problem: str, line: int, column: int | None = None) -> None:
        super().__init__(problem, line, column)

    def __str__(self) -> str:
        problem, line, column = self.args
        return f"line {line}, column {column}: {problem}" if column else f"line {line}: {problem}"


@dataclass(repr=False)
class Document:
    line: int
    value: Any = None
    repeated_keys: list[int] = field(default_factory=list)
    """The numbers of the lines on which a key repeats an earlier key of the same mapping."""
    mapping_lines: dict[int, int] = field(default_factory=dict)
    """The line on which each dict in `value` starts, by the dict's `id`."""


def parse(text: str) -> list[Document]:
    """Return every document, including empty ones. Raises `YamlError`.

    Aliases are expanded into copies, so no dict or list appears in two places.
    """
    return list(_Reader(text).documents())


def load(text: str) -> Any:
    """The value of the first document, or None if there is none."""
    return next((document.value for document in parse(text)), None)


@dataclass(slots=True, repr=False)
class _Node:
    """A parsed scalar, list, mapping or alias.

    The children of a mapping alternate between keys and values. The only child of an alias is the
    node that it refers to.
    """

    event: Any
    children: list["_Node"]
    complete: bool = False


class _Reader:
    """Reads each document in two passes.

    The first builds nodes, in which an alias is only a link. The second builds the values, and
    expands the aliases.
    """

    def __init__(self, text: str) -> None:
        self._events: Iterator[Any] = _events(text)
        self._anchors: dict[str, _Node] = {}
        self._document = Document(1)
        self._alias: _Node | None = None  # the outermost alias that is being expanded
        self._copied_values = self._copied_characters = 0

    def documents(self) -> Iterator[Document]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors = {}
                root = self._node(next(self._events), depth=1)
                self._document = Document(_line(root))
                self._document.value = self._value(root, depth=1)
                yield self._document

    def _node(self, event: Any, depth: int) -> _Node:
        node = _Node(event, [])
        if isinstance(event, yaml.AliasEvent):
            target = self._anchors.get(event.anchor or "")
            if target is None:
                raise self._error(node, "the alias has no anchor; quote text that starts with *")
            if not target.complete:
                raise self._error(node, "the alias refers to a value that contains it")
            return _Node(event, [target])
        if event.anchor:
            self._anchors[event.anchor] = node
        if isinstance(event, yaml.CollectionStartEvent):
            if depth > MAX_DEPTH:
                raise self._error(node, TOO_DEEP)
            while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
                node.children.append(self._node(child, depth + 1))
        node.complete = True
        return node

    def _value(self, node: _Node, depth: int, *, is_key: bool = False) -> Any:
        outer = self._alias
        if isinstance(node.event, yaml.AliasEvent):
            self._alias, node = outer or node, node.children[0]
        if self._alias:
            self._count_copy(node)
        value: Any
        if isinstance(node.event, yaml.ScalarEvent):
            value = self._scalar(node, is_key)
        elif is_key:
            raise self._error(node, "a key cannot be a mapping or a list; is {{ }} left in it?")
        elif depth > MAX_DEPTH:
            raise self._error(node, TOO_DEEP)
        elif isinstance(node.event, yaml.SequenceStartEvent):
            value = [self._value(child, depth + 1) for child in node.children]
        else:
            value = self._mapping(node, depth)
        self._alias = outer
        return value

    def _scalar(self, node: _Node, is_key: bool) -> _scalars.Scalar:
        event = node.event
        try:
            if event.tag:
                value = _scalars.tagged(event.value, event.tag)
            else:
                value = event.value if event.style else _scalars.unquoted(event.value)
            if is_key:
                return _scalars.json_key(value)
            return _scalars.json_number(value) if isinstance(value, int | float) else value
        except ValueError as error:
            raise self._error(node, str(error)) from None

    def _mapping(self, node: _Node, depth: int) -> dict[str, Any]:
        """Build a dict, in which a later key replaces an earlier one.

        As in kubectl, and unlike in the YAML standard, keys that are merged in with `<<` replace
        earlier keys too.
        """
        mapping: dict[str, Any] = {}
        written = set()
        for key_node, value_node in zip(node.children[::2], node.children[1::2], strict=True):
            value = self._value(value_node, depth + 1)
            if _is_merge_key(key_node.event):
                is_list = isinstance(value_node.event, yaml.SequenceStartEvent)
                for source in reversed(value) if is_list else [value]:
                    if not isinstance(source, dict):
                        raise self._error(value_node, "<< takes a mapping, or a list of them")
                    mapping.update(source)
                continue
            key = self._value(key_node, depth + 1, is_key=True)
            if key in written and not self._alias:
                self._document.repeated_keys.append(_line(key_node))
            written.add(key)
            mapping[key] = value
        self._document.mapping_lines[id(mapping)] = _line(node)
        return mapping

    def _count_copy(self, node: _Node) -> None:
        self._copied_values += 1
        self._copied_characters += len(getattr(node.event, "value", ""))
        if (
            self._copied_values > _MAX_COPIED_VALUES
            or self._copied_characters > _MAX_COPIED_CHARACTERS
        ):
            limits = f"{_MAX_COPIED_VALUES:,} values or {_MAX_COPIED_CHARACTERS:,} characters"
            raise self._error(node, f"aliases expand to more than the limit of {limits}")

    def _error(self, node: _Node, problem: str) -> YamlError:
        node = self._alias or node
        return YamlError(problem, _line(node), node.event.start_mark.column + 1)


def _line(node: _Node) -> int:
    return int(node.event.start_mark.line) + 1


def _is_merge_key(event: Any) -> bool:
    is_arrows = isinstance(event, yaml.ScalarEvent) and event.value == "<<"
    return is_arrows and (event.implicit[0] or event.tag == f"{_scalars.STANDARD_TAG}merge")


def _events(text: str) -> Iterator[Any]:
    """Yield the parser's events. Raises `YamlError`.

    We use events because the parser produces them without recursion. Its own code for building
    nodes is recursive, and deep nesting can crash the process.
    """
    line = 1
    try:
        for event in yaml.parse(text, _Parser):
            line = event.end_mark.line + 1 if event.end_mark else line
            yield event
        return
    except yaml.YAMLError as error:
        problem = _syntax_error(error, text)
    except (ValueError, OverflowError):
        problem = YamlError("the next tag or value has an escape that is no character", line)
    raise problem  # raised here so as not to chain the parser's error, which may quote the line


def _syntax_error(error: yaml.YAMLError, text: str) -> YamlError:
    if isinstance(error, yaml.reader.ReaderError):
        line = text.count("\n", 0, text.find(chr(int(error.character)))) + 1
        return YamlError("a control character", line)
    assert isinstance(error, yaml.MarkedYAMLError) and error.problem_mark
    mark, start = error.problem_mark, error.context_mark
    # Libyaml reads ahead, and may hit its own limit before ours.
    if "nesting depth" in str(error.problem):
        return YamlError(TOO_DEEP, mark.line + 1)
    # Without libyaml, PyYAML's message quotes the text that it found, so we remove the quote.
    problem = re.sub(r""" (['"])[^'"]{2,}+\1""", "", error.problem or "")
    if start and start.line != mark.line:
        problem += f" ({error.context} that starts on line {start.line + 1})"
    nearby = "".join(text.split("\n")[max(mark.line - 1, 0) : mark.line + 1])
    if "\t" in nearby:
        problem += "; indent with spaces, not tabs"
    if "\N{NO-BREAK SPACE}" in nearby:
        problem += "; this line or the one before has a no-break space"
    return YamlError(problem, mark.line + 1, mark.column + 1)
