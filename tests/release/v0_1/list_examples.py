"""Prints the public functions and classes of the examples, in the format of surface.txt.

It is run by its path, and describes the `examples` package that is first on PYTHONPATH. With
`--imported`, a module's list includes what it imports from another module of the examples.
"""

import importlib
import inspect
import pkgutil
import re
import sys

import examples


def is_from_examples(thing):
    return getattr(thing, "__module__", "").startswith("examples")


def describe(path, thing):
    if inspect.isclass(thing):
        yield f"class {path}()"
        if thing.__init__ is object.__init__:
            yield f"{path}.__init__()"
        for cls in filter(is_from_examples, reversed(thing.__mro__)):
            for name in (*inspect.get_annotations(cls), *vars(cls)):
                if name == "__init__" or not name.startswith(("_", "model_")):
                    member = getattr(thing, name, None)
                    yield from describe(
                        f"{path}.{name}", None if inspect.isclass(member) else member
                    )
    elif inspect.isfunction(thing) or inspect.ismethod(thing):
        found = inspect.signature(thing).parameters.values()
        bare = inspect.Signature([p.replace(annotation=p.empty) for p in found if p.name != "self"])
        text = re.sub(r" at 0x\w+", "", str(bare))
        yield path + text + " async" * inspect.iscoroutinefunction(thing)
    else:
        yield path


def lines(*, imported):
    for found in pkgutil.walk_packages(examples.__path__, "examples."):
        if found.name == "examples.volcano.__main__":  # in version 0.1, importing it runs it
            continue
        for name, thing in vars(importlib.import_module(found.name)).items():
            if name.startswith("_") or not (inspect.isclass(thing) or inspect.isfunction(thing)):
                continue
            if thing.__module__ == found.name or (imported and is_from_examples(thing)):
                yield from describe(f"{found.name}.{name}", thing)


if __name__ == "__main__":
    print("\n".join(lines(imported="--imported" in sys.argv)))
