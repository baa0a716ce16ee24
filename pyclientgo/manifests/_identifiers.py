"""Python identifiers for the names in a CRD. They hold only ASCII letters, digits and `_`."""

import keyword
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import count

from pyclientgo.objects import Model
from pyclientgo.objects._internal import wire_name

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z0-9]+")
_PLURAL_ENDINGS = (("ies", "y"), ("(?:(?<=ss|ch|sh|us)|(?<=lias))es", ""), ("(?<![sui])s", ""))
# A field with one of these names would shadow that name in the annotations of later fields.
_TYPE_NAMES = ("bool", "datetime", "dict", "float", "int", "list", "self", "str")
IMPORTED = frozenset(
    ("Annotated", "Any", "AwareDatetime", "ConfigDict", "Field", "Literal", "Model", "Resource")
) | {"V1ObjectMeta", "Config", "True", "False", "None"}


def words(text: str) -> list[str]:
    """Split a name into its words: `podCIDRs` gives `pod` and `CIDRs`."""
    return _WORD.findall(text)


def pascal(text: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in words(text))


def singular(text: str) -> str:
    """A rough singular of `text`, which is good enough to name the class of a list's items."""
    for ending, replacement in _PLURAL_ENDINGS:
        if (shorter := re.sub(f"(?<=..){ending}$", replacement, text)) != text:
            return shorter
    return text


def constant(kind: str, plural: str) -> str:
    """The name of a resource's constant: `HTTPRoute` and `httproutes` give `HTTP_ROUTES`."""
    rest, leading = re.sub("[^a-z0-9]", "", plural.lower()), []
    for word in words(kind)[:-1]:
        if not rest.startswith(word.lower()) or len(word) == len(rest):
            break
        leading.append(word)
        rest = rest[len(word) :]
    return "_".join([*leading, rest]).upper()


def field_names(keys: Collection[str]) -> dict[str, str]:
    """Map each wire key to a Python name for its field.

    A model also reads a field from its Python name, so no name may equal another field's key.
    """
    wanted = {key: _field_name(key) for key in keys}
    names: dict[str, str] = {}
    # Keys that `wire_name` can derive from their Python names choose first.
    for key in sorted(keys, key=lambda key: wire_name(wanted[key]) != key):
        names[key] = first_free([wanted[key]], {*keys} - {key} | {*names.values()}, "_")
    return names


def _field_name(key: str) -> str:
    name = "_".join(words(key)).lower() or "field"
    if name[0].isdigit() or name.startswith(("model_validate", "model_dump")):
        name = f"field_{name}"
    is_reserved = keyword.iskeyword(name) or name in _TYPE_NAMES or hasattr(Model, name)
    return f"{name}_" if is_reserved else name


def first_free(candidates: Iterable[str], taken: Collection[str], separator: str = "") -> str:
    """The first candidate that is not taken. If all are, the last one with a number appended."""

    def names() -> Iterator[str]:
        name = ""
        for name in candidates:
            yield name
        yield from (f"{name.rstrip('_')}{separator}{number}" for number in count(2))

    return next(name for name in names() if name not in taken)
