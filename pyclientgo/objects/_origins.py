"""Where a decoded value came from, so that its unknown fields can go wherever it goes.

Each model that is decoded gets an `Origin`. It rides on the set of the fields that were given,
because pydantic keeps that set through assignments, copies and pickling, and leaves it out of
`==`, `repr` and `model_dump`. That holds for every model, whether or not it is one of our `Model`s.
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
    decoding: "Decoding"
    number: int  # of the value, among those that the decoding made
    given: Any  # the JSON that it was made from
    known: Collection[str]  # the keys that its class reads

    @property
    def unknown_fields(self) -> dict[str, Any]:
        given = self.given if isinstance(self.given, dict) else {}
        return {key: value for key, value in given.items() if key not in self.known}

    @property
    def key(self) -> tuple[object, int]:
        """Equal for a value, its copies, and its original."""
        return self.decoding.token, self.number

    def is_same(self, other: "Origin | None") -> bool:
        return other is not None and other.key == self.key

    def __deepcopy__(self, memo: object) -> "Origin":
        return self

    def __repr__(self) -> str:
        return f"<Origin {self.number}>"  # error trackers print locals, and it may hold a secret


class Original(NamedTuple):
    """A value as it was before any edit: its stored JSON, and what that decodes to."""

    stored: Any
    value: Any


class Decoding:
    """One decoding of some JSON. It can be repeated, to see what the values were before edits."""

    def __init__(self, validate: Callable[[Any], Any], json: bytes, may_edit: bool = True) -> None:
        self.may_edit = may_edit
        """Whether `validate` may edit a model's defaults in place."""
        self._validate = validate
        self._json = json
        self._originals: list[Original] = []
        self.notes: list[_Note] = []
        self.token = object()

    def run(self, body: Any) -> Any:
        """`body` is a tree of the JSON, which the values or their validators may change."""
        return self._run(self, body, [])

    def _run(self, owner: "Decoding", body: Any, made: list[Any]) -> Any:
        token = _current.set((owner, made))
        try:
            return self._validate(body)
        finally:
            _current.reset(token)

    def original(self, number: int = -1) -> Original:
        """Of the value with that number, or by default of the whole. Nobody may change it."""
        if not self._originals:
            stored, body = msgspec.json.decode(self._json), msgspec.json.decode(self._json)
            made: list[Any] = []
            whole = self._run(proxy(self), body, made)  # no cycle, so it is freed with its view
            if same(body, stored):
                self._originals = [*map(Original._make, made), Original(body, whole)]
            else:
                self._originals = self._originals_beside(stored)
        return self._originals[number]

    def _originals_beside(self, stored: Any) -> list[Original]:
        """For validators that change their input: they get a twin of `stored` to work on."""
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
        """It is shared with the copy of its values, which has been made just before."""
        for note in [note for note in self.notes if id(note.value) in memo]:
            _give_to_dataclass(memo[id(note.value)], note.origin)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_originals": [], "notes": []}


@dataclasses.dataclass
class _Note:
    """The origin of a dataclass with slots, which has no room for one. Its decoding keeps this."""

    value: Any
    origin: Origin


_notes: WeakValueDictionary[int, _Note] = WeakValueDictionary()
_current: ContextVar[tuple[Decoding, list[Any]]] = ContextVar("pyclientgo_decoding")


def _pair_up(left: Any, right: Any, pairs: dict[int, tuple[Any, Any]]) -> None:
    """Note each container of `left` by its id, beside its twin in the equal tree `right`."""
    pairs[id(left)] = left, right
    for step, child in left.items() if type(left) is dict else enumerate(left):
        if type(child) is dict or type(child) is list:
            _pair_up(child, right[step], pairs)


class TracedNames(set[str]):
    """A model's set of given fields, with the parts of its `Origin`: one object less to make."""

    __slots__ = ("decoding", "given", "known", "number")
    decoding: Decoding
    number: int
    given: Any
    known: Collection[str]


class TracedDict(dict[str, Any]):
    """A `TypedDict` that was decoded, or the JSON of such a one or of a dataclass."""

    __slots__ = ("origin",)
    origin: Origin

    def copy(self) -> "TracedDict":
        return traced(self, self.origin)


def traced(members: dict[str, Any], origin: Origin) -> TracedDict:
    result = TracedDict(members)
    result.origin = origin
    return result


def tracer(known: Collection[str], is_model: bool) -> Callable[[Any, Callable[[Any], Any]], Any]:
    """A wrap validator that gives an origin to the model, dataclass or `TypedDict` inside it."""
    current, set_names = _current.get, vars(BaseModel)["__pydantic_fields_set__"].__set__

    def trace(given: Any, validate: Callable[[Any], Any]) -> Any:
        value = validate(given)
        if value is given:  # a validator or a default has supplied the finished value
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
        _notes[id(value)] = note = _Note(value, origin)
        origin.decoding.notes.append(note)


def origin_of(value: object) -> Origin | None:
    """None for a value that was built anew."""
    if isinstance(value, BaseModel):
        if not isinstance(names := value.__pydantic_fields_set__, TracedNames):
            return None
        return Origin(names.decoding, names.number, names.given, names.known)
    if dataclasses.is_dataclass(value):
        note = _notes.get(id(value))
        return note.origin if note else getattr(value, _ATTRIBUTE, None)
    return value.origin if isinstance(value, TracedDict) else None
