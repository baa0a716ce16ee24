"""Lists every public name with its signature, one to a line.

After adding to the API, run `python -m tests.release.surface` to record the addition.
"""

import enum
import importlib
import inspect
import pkgutil
import typing
from pathlib import Path

import pyclientgo

RECORD = Path(__file__).with_name("surface.txt")
PROTOCOLS = ("contains", "iter", "len", "enter", "aenter", "call", "add", "sub", "mul", "lt")


def public_modules():
    found = pkgutil.walk_packages(pyclientgo.__path__, "pyclientgo.")
    names = sorted(module.name for module in found if "._" not in module.name)
    return [pyclientgo, *map(importlib.import_module, names)]


def lines():
    for module in public_modules():
        for name in module.__all__:
            path = f"{module.__name__}.{name}"
            if module is pyclientgo:  # each is described where it lives
                yield path
            else:
                yield from describe(path, getattr(module, name))


def describe(path, thing):
    if not inspect.isclass(thing):
        is_function = inspect.isfunction(thing) or inspect.ismethod(thing)
        yield path + (signature(thing) if is_function else "")
        return
    ours = [base for base in thing.__mro__ if base.__module__.startswith("pyclientgo")]
    bases = [b.__name__ for b in thing.__mro__[1:] if b in ours or issubclass(b, Exception)]
    bases = [name for name in bases if not name.startswith("_")]
    yield f"class {path}" + (f"({', '.join(bases)})" if bases else "")
    if issubclass(thing, enum.Enum):
        yield from (f"{path}.{member.name}" for member in thing)
        return
    own = [c for c in ours if c is thing or c.__name__.startswith("_")]
    names = {name for c in own for name in (*vars(c), *inspect.get_annotations(c))}
    dunders = {f"__{name}__" for name in ("init", *PROTOCOLS)}
    for name in sorted(n for n in names if not n.startswith("_") or n in dunders):
        member = getattr(thing, name, None)
        if not (name.startswith("model_") or (name == "__init__" and is_internal(thing, member))):
            yield from describe(f"{path}.{name}", member)


def is_internal(cls, constructor):
    """Users are handed these, and never build them."""
    return cls.__name__ in ("Object", "Registration") or "_no_init" in constructor.__name__


def signature(function):
    """Names, order and defaults. Typed `**options` are spelt out."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            (options,) = typing.get_args(parameter.annotation)
            for name in sorted(options.__annotations__):
                parameters.append(inspect.Parameter(name, parameter.KEYWORD_ONLY, default=...))
        elif parameter.name != "self":
            parameters.append(parameter.replace(annotation=parameter.empty))
    text = str(inspect.Signature(parameters)).replace("=Ellipsis", "=...")
    return text + (" async" if inspect.iscoroutinefunction(function) else "")


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in lines()))
