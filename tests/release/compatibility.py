"""Compares two listings in the format of surface.txt, and finds what would break a caller."""

import ast
import re
from inspect import Parameter

LINE = re.compile(r"(?P<cls>class )?(?P<name>[\w.]+)(\((?P<inside>.*)\))?(?P<coroutine> async)?")
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def breaks(old_lines, new_lines):
    """Map each name of the old listing that no longer works as it did to the reason."""
    old, new = (
        {match["name"]: match for match in map(LINE.fullmatch, lines)}
        for lines in (old_lines, new_lines)
    )
    reasons = {name: "; ".join(compare(entry, new.get(name))) for name, entry in old.items()}
    return {name: reason for name, reason in reasons.items() if reason}


def compare(old, new):
    if new is None:
        yield "it is gone"
    elif sort_of(old) != sort_of(new):
        yield f"it was {sort_of(old)} and is now {sort_of(new)}"
    elif old["cls"]:
        for base in re.findall(r"\w+", old["inside"]):
            if base not in new["inside"].split(", "):
                yield f"it no longer extends {base}"
    elif old["inside"] is not None:
        yield from compare_parameters(parameters(old["inside"]), parameters(new["inside"]))


def sort_of(entry):
    if entry["cls"]:
        return "a class"
    if entry["inside"] is None:
        return "an attribute"
    return "a coroutine function" if entry["coroutine"] else "a function"


def compare_parameters(old, new):
    def counterpart(position, before):
        """The new parameter that receives what callers passed for `before`."""
        if before.kind in VARIADIC:
            return next((p for p in new if p.kind == before.kind), None)
        if before.kind == Parameter.POSITIONAL_ONLY:
            return new[position] if position < len(new) else None
        by_keyword = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        return next((p for p in new if p.name == before.name and p.kind in by_keyword), None)

    added = list(new)
    for position, before in enumerate(old):
        after = counterpart(position, before)
        if after is None:
            yield f"{before.name} is gone"
            continue
        added = [p for p in added if p is not after]
        if before.kind in (*POSITIONAL, Parameter.VAR_POSITIONAL) and (
            after.kind == Parameter.KEYWORD_ONLY or new.index(after) != position
        ):
            yield f"{before.name} has moved"
        if before.default is not Parameter.empty and after.default != before.default:
            yield f"{before.name} no longer defaults to {before.default}"
    for parameter in added:
        if parameter.default is Parameter.empty and parameter.kind not in VARIADIC:
            yield f"{parameter.name} is new and required"


def parameters(text):
    """Parse a parameter list such as `a, *, b=1`. Each default is kept as its source text."""
    text = re.sub(r"<[^<>]*>", lambda match: repr(match[0]), text)  # `<factory>` is not Python
    parsed = ast.parse(f"lambda {text}: None", mode="eval").body.args

    def parameter(node, kind, default=None):
        source = Parameter.empty if default is None else ast.unparse(default)
        return Parameter(node.arg, kind, default=source)

    positional = [(node, Parameter.POSITIONAL_ONLY) for node in parsed.posonlyargs]
    positional += [(node, Parameter.POSITIONAL_OR_KEYWORD) for node in parsed.args]
    defaults = [None] * (len(positional) - len(parsed.defaults)) + parsed.defaults
    found = [parameter(*each, default) for each, default in zip(positional, defaults, strict=True)]
    if parsed.vararg:
        found.append(parameter(parsed.vararg, Parameter.VAR_POSITIONAL))
    for node, default in zip(parsed.kwonlyargs, parsed.kw_defaults, strict=True):
        found.append(parameter(node, Parameter.KEYWORD_ONLY, default))
    if parsed.kwarg:
        found.append(parameter(parsed.kwarg, Parameter.VAR_KEYWORD))
    return found
