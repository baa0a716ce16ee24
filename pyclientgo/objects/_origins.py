"""Recording where each decoded value came from, so that its unknown fields can move with it.

Say that a model `Route` declares only `host`, and that the server holds these routes:

    [{"host": "a", "weight": 1}, {"host": "b", "weight": 9}]

After `obj.spec.routes.reverse()`, the weight 9 must still belong to host "b". So each decoded
`Route` gets an `Origin`, which refers to the JSON that it was made from. The editor reads the
origin to find the route's unknown fields, wherever the route has been moved or copied to. A
`Route(host="c")` that the program builds has no origin.

A model's origin is attached to its `model_fields_set`, which we replace with a subclass of `set`.
pydantic keeps that set through assignments, copies and pickling, and the origin does not show in
`==`, `repr` or `model_dump`. This works for any pydantic model, not only for subclasses of our
`Model`. A `TypedDict` becomes a `TracedDict`, and a dataclass gets an extra attribute.
"""

import dataclasses
from collections.abc import Callable, Collection
from contextvars import ContextVar
from typing import Any, NamedTuple
from weakref import WeakValueDictionary, proxy

import msgspec
from pydantic import BaseModel

from pyclientgo.objects._json import same

_ATTRIBUTE = "_pyclientgo_origin"


class Origin(msgspec.Struct, frozen=True, eq=False):
    """Where one decoded model, dataclass or `TypedDict` came from."""

    decoding: "Decoding"
    number: int  # the value's position among all the values that `decoding` made
    given: Any  # the JSON that the value was made from
    known: Collection[str]  # the keys that the value's class reads; any others are unknown

    @property
    def unknown_fields(self) -> dict[str, Any]:
        given = self.given if isinstance(self.given, dict) else {}
        return {key: value for key, value in given.items() if key not in self.known}

    @property
    def key(self) -> tuple[object, int]:
        """A key that is equal for a value, for its copies, and for its `Original`."""
        return self.decoding.token, self.number

    def is_same(self, other: "Origin | None") -> bool:
        return other is not None and other.key == self.key

    def __deepcopy__(self, memo: object) -> "Origin":
        return self

    def __repr__(self) -> str:
        # Error trackers print local variables, and `given` may hold a secret.
        return f"<Origin {self.number}>"


class Original(NamedTuple):
    """A value as it was before any edit: its stored JSON, and what that JSON decodes to."""

    stored: Any
    value: Any


class Decoding:
    """One decoding of some JSON into a model.

    No snapshot is taken when the values are first decoded, since most are never edited. When the
    editor needs them as they were, `original` decodes the same JSON a second time. Both runs number
    the values in the same order, so an `Origin.number` finds a value's original.
    """

    def __init__(self, validate: Callable[[Any], Any], json: bytes, may_edit: bool = True) -> None:
        self.may_edit = may_edit
        """Whether `validate` has hooks that could edit a model's default values in place."""
        self._validate = validate
        self._json = json
        self._originals: list[Original] = []
        self.external_origins: list[_ExternalOrigin] = []
        self.token = object()

    def run(self, body: Any) -> Any:
        """Decode `body`, the parsed JSON. Validators, and edits to the result, may change it."""
        return self._run(self, body, [])

    def _run(self, owner: "Decoding", body: Any, made: list[Any]) -> Any:
        token = _current.set((owner, made))
        try:
            return self._validate(body)
        finally:
            _current.reset(token)

    def original(self, number: int = -1) -> Original:
        """The original of the value with that number, or by default of the top-level value.

        The result is shared between calls, so the caller must not change it.
        """
        if not self._originals:
            stored, body = msgspec.json.decode(self._json), msgspec.json.decode(self._json)
            made: list[Any] = []
            # The proxy avoids a reference cycle, so that this object is freed as soon as its view
            # is.
            whole = self._run(proxy(self), body, made)
            if same(body, stored):
                self._originals = [*map(Original._make, made), Original(body, whole)]
            else:
                self._originals = self._originals_from_copy(stored)
        return self._originals[number]

    def _originals_from_copy(self, stored: Any) -> list[Original]:
        """Find the originals when a validator changes its input in place.

        The validators run on a copy of `stored`. Each value is then paired with the part of
        `stored` that corresponds to the part of the copy from which it was made.
        """
        body = msgspec.json.decode(self._json)
        twins: dict[int, tuple[Any, Any]] = {}
        _pair_up(body, stored, twins)
        made: list[Any] = []
        whole = self._run(proxy(self), body, made)
        originals = [Original(twins.get(id(g), (g, g))[1], value) for g, value in made]
        return [*originals, Original(stored, whole)]

    def originals(self) -> list[Original]:
        self.original()
        return self._originals[:-1]

    def __deepcopy__(self, memo: dict[int, Any]) -> "Decoding":
        """Return `self`, so that a deep copy of the values shares this decoding.

        Those values have been copied just before, so they are in `memo`. Any that are dataclasses
        with slots have lost their origins in the copy, and get them back here.
        """
        for entry in [entry for entry in self.external_origins if id(entry.value) in memo]:
            _give_to_dataclass(memo[id(entry.value)], entry.origin)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_originals": [], "external_origins": []}


@dataclasses.dataclass
class _ExternalOrigin:
    """The origin of a dataclass with slots, which cannot hold an extra attribute.

    It is found by the value's `id` in `_external_origins`, and its `Decoding` keeps it alive.
    """

    value: Any
    origin: Origin


_external_origins: WeakValueDictionary[int, _ExternalOrigin] = WeakValueDictionary()
_current: ContextVar[tuple[Decoding, list[Any]]] = ContextVar("pyclientgo_decoding")


def _pair_up(left: Any, right: Any, pairs: dict[int, tuple[Any, Any]]) -> None:
    """Walk two equal trees, and map the `id` of each dict and list in `left` to `(left, right)`."""
    pairs[id(left)] = left, right
    for step, child in left.items() if type(left) is dict else enumerate(left):
        if type(child) is dict or type(child) is list:
            _pair_up(child, right[step], pairs)


class TracedNames(set[str]):
    """A model's `model_fields_set`, extended with the attributes of the model's `Origin`.

    The `Origin` itself is built only on request, which saves an allocation per decoded model.
    """

    __slots__ = ("decoding", "given", "known", "number")
    decoding: Decoding
    number: int
    given: Any
    known: Collection[str]


class TracedDict(dict[str, Any]):
    """A dict with an origin: a decoded `TypedDict`, or the serialised form of a decoded value."""

    __slots__ = ("origin",)
    origin: Origin

    def copy(self) -> "TracedDict":
        return traced(self, self.origin)


def traced(members: dict[str, Any], origin: Origin) -> TracedDict:
    result = TracedDict(members)
    result.origin = origin
    return result


def tracer(known: Collection[str], is_model: bool) -> Callable[[Any, Callable[[Any], Any]], Any]:
    """Make a wrap validator that gives an origin to a model, a dataclass or a `TypedDict`."""
    current, set_names = _current.get, vars(BaseModel)["__pydantic_fields_set__"].__set__

    def trace(given: Any, validate: Callable[[Any], Any]) -> Any:
        value = validate(given)
        if value is given:  # a validator or a default supplied a finished value, not JSON
            return value
        decoding, made = current()
        if is_model:
            names = TracedNames(value.__pydantic_fields_set__)
            names.decoding, names.number = decoding, len(made)
            names.given, names.known = given, known
            set_names(value, names)
        elif type(value) is dict:
            value = traced(value, Origin(decoding, len(made), given, known))
        else:
            _give_to_dataclass(value, Origin(decoding, len(made), given, known))
        made.append((given, value))
        return value

    return trace


def _give_to_dataclass(value: Any, origin: Origin) -> None:
    if hasattr(value, "__dict__"):
        vars(value)[_ATTRIBUTE] = origin
    else:
        _external_origins[id(value)] = entry = _ExternalOrigin(value, origin)
        origin.decoding.external_origins.append(entry)


def origin_of(value: object) -> Origin | None:
    """The origin of a decoded value, or None for a value that the program has built itself."""
    if isinstance(value, BaseModel):
        if not isinstance(names := value.__pydantic_fields_set__, TracedNames):
            return None
        return Origin(names.decoding, names.number, names.given, names.known)
    if dataclasses.is_dataclass(value):
        entry = _external_origins.get(id(value))
        return entry.origin if entry else getattr(value, _ATTRIBUTE, None)
    return value.origin if isinstance(value, TracedDict) else None


def restore_origins(given: Any, validated: Any) -> Any:
    """Return `validated`, with the origins of the `TypedDict`s in `given`, its input.

    Validation copies each `TypedDict` into a plain dict. A validator may also have reordered a
    list, so an item gets its origin back only if it is equal to the input at the same position.
    """
    if validated is given:
        return validated
    if isinstance(given, dict) and type(validated) is dict:
        members = {key: restore_origins(given.get(key), value) for key, value in validated.items()}
        return traced(members, given.origin) if isinstance(given, TracedDict) else members
    is_sequence = isinstance(given, list | tuple) and type(validated) in (list, tuple)
    if is_sequence and len(given) == len(validated):
        return type(validated)(
            restore_origins(old, new) if old is not new and old == new else new
            for old, new in zip(given, validated, strict=True)
        )
    return validated
