"""Lists every public name with its signature, one per line.

After adding to the API, run `python -m tests.release.surface` to record the addition.
"""

import enum
import functools
import importlib
import inspect
import pkgutil
import typing
from pathlib import Path

import pyclientgo
from pyclientgo.objects._misuse import Misplaced

RECORD = Path(__file__).with_name("surface.txt")
PROTOCOLS = ("contains", "iter", "len", "enter", "aenter", "call", "add", "sub", "mul", "lt")


@functools.cache
def public_modules():
    found = pkgutil.walk_packages(pyclientgo.__path__, "pyclientgo.")
    names = sorted(module.name for module in found if "._" not in module.name)
    return [pyclientgo, *map(importlib.import_module, names)]


def lines():
    for module in public_modules():
        for name in module.__all__:
            path = f"{module.__name__}.{name}"
            if module is pyclientgo:  # these are described under the subpackage that defines them
                yield path
            else:
                yield from describe(path, getattr(module, name))


def describe(path, thing):
    if inspect.isclass(thing):
        yield f"class {path}({', '.join(bases(thing))})"
        for name, member in members(thing):
            yield from describe(f"{path}.{name}", member)
    elif is_function(thing):
        yield path + signature(thing) + " async" * inspect.iscoroutinefunction(thing)
    else:
        yield path


def is_function(thing):
    return inspect.isfunction(thing) or inspect.ismethod(thing)


def is_ours(cls):
    return cls.__module__.startswith("pyclientgo")


def is_private(cls):
    exported = any(cls.__name__ in module.__all__ for module in public_modules())
    return is_ours(cls) and not exported


def bases(cls):
    found = [base for base in cls.__mro__[1:] if is_ours(base) or issubclass(base, Exception)]
    return [base.__name__ for base in found if not is_private(base)]


def members(cls):
    """Return the members that the class adds to its public bases, in source order."""
    if issubclass(cls, enum.Enum):
        return [(name, None) for name in cls.__members__]
    own = [c for c in cls.__mro__ if c is cls or is_private(c)]
    names = dict.fromkeys(name for c in own for name in (*inspect.get_annotations(c), *vars(c)))
    dunders = {f"__{name}__" for name in ("init", *PROTOCOLS)}
    return [
        (name, getattr(cls, name, None))
        for name in names
        if name in dunders or not name.startswith(("_", "model_"))
        if not isinstance(getattr(cls, name, None), Misplaced)  # these only raise
        if name != "__init__" or not is_internal(cls, cls.__init__)
    ]


def is_internal(cls, constructor):
    """Whether only the library constructs this class, so that its constructor is not public."""
    handed_out = ("AsyncClient", "AsyncSubresource", "Object", "Registration", "Subresource")
    handed_out += ("AsyncLogLines", "LogLines")
    return cls.__name__ in handed_out or "_no_init" in constructor.__name__


def signature(function):
    """Return the parameters and their defaults, with each key of a typed `**options` listed."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            (options,) = typing.get_args(parameter.annotation)
            for name in sorted(options.__annotations__):
                parameters.append(inspect.Parameter(name, parameter.KEYWORD_ONLY, default=...))
        elif parameter.name != "self":
            parameters.append(parameter.replace(annotation=parameter.empty))
    return str(inspect.Signature(parameters)).replace("=Ellipsis", "=...")


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(lines())))
