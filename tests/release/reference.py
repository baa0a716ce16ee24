"""Builds docs/api.md from the public names and their docstrings.

After changing either, run `python -m tests.release.reference`.
"""

import inspect
from pathlib import Path

import pyclientgo
from tests.release import surface

PAGE = Path(__file__).parents[2] / "docs" / "api.md"
SYNTAX = {
    "__enter__": "`with`",
    "__aenter__": "`async with`",
    "__len__": "`len`",
    "__iter__": "iteration",
    "__contains__": "`in`",
}


def render():
    front = ", ".join(f"`{name}`" for name in pyclientgo.__all__)
    blocks = [
        "# API reference",
        "<!-- Generated from the docstrings by python -m tests.release.reference -->",
        "This page lists the whole public API: any other name is private. Times are in seconds. "
        "The signatures leave out the type annotations, which your editor can show. Where a "
        "default is written as `...`, the description gives its value.",
        f"These names can also be imported from `pyclientgo` itself: {front}.",
    ]
    for module in surface.public_modules()[1:]:
        blocks.append(f"## `{module.__name__}`")
        if module.__name__ == "pyclientgo.errors":
            tree = inspect.getdoc(module).partition("\n\n")[2]
            items = [item(name, getattr(module, name)) for name in module.__all__]
            blocks += [f"```text\n{tree}\n```", "\n".join(items)]
            continue
        things = {name: getattr(module, name) for name in module.__all__}
        classes = {name: thing for name, thing in things.items() if inspect.isclass(thing)}
        blocks.append("\n".join(item(n, t) for n, t in things.items() if n not in classes))
        for name, cls in classes.items():
            blocks += section(name, cls)
    return "\n\n".join(filter(None, blocks)) + "\n"


def section(name, cls):
    members = dict(surface.members(cls))
    constructor = members.pop("__init__", None)
    syntax = ", ".join(text for method, text in SYNTAX.items() if method in members)
    documented = {n: m for n, m in members.items() if n[0] != "_" and (docstring(m) or callable(m))}
    plain = ", ".join(f"`{n}`" for n in members if n[0] != "_" and n not in documented)
    bases = ", ".join(f"`{base}`" for base in surface.bases(cls)[:1])
    facts = {"Extends": bases, "Supports": syntax, "Attributes:": plain}
    return [
        f"### {name}",
        f"`{name}{surface.signature(constructor)}`" if constructor else "",
        inspect.cleandoc(cls.__doc__ or ""),
        " ".join(f"{label} {text}." for label, text in facts.items() if text),
        "\n".join(item(n, member) for n, member in documented.items()),
    ]


def item(name, thing):
    text = " ".join(docstring(thing).split())
    prefix = "await " if inspect.iscoroutinefunction(thing) else ""
    call = surface.signature(thing) if surface.is_function(thing) else ""
    return f"- `{prefix}{name}{call}`" + (f": {text}" if text else "")


def docstring(thing):
    thing = getattr(thing, "__wrapped__", thing)
    has_own = surface.is_function(thing) or isinstance(thing, property)
    is_ours = inspect.isclass(thing) and thing.__module__.startswith("pyclientgo")
    return (thing.__doc__ or "") if has_own or is_ours else ""


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
