"""`Object.read`, which decodes a few fields into a frozen Struct."""

import dataclasses
import enum
import logging
from datetime import UTC, datetime
from typing import Any, Generic, Literal, TypeVar

import msgspec
import pytest
from kubernetes.client import V1ObjectMeta

from pyclientgo import Duration, Object, Quantity, Resource
from pyclientgo.errors import DecodeError
from pyclientgo.objects._object import plain_object
from pyclientgo.objects._record import Format

WIDGETS = Resource("example.com/v1", "Widget")


class Frozen(msgspec.Struct, frozen=True, rename="camel"):
    pass


def shape_of(spec_type, **options):
    return msgspec.defstruct("Shape", [("spec", spec_type)], frozen=True, **options)


def cached(spec, **options):
    body = msgspec.json.encode({"metadata": {"name": "a"}, "spec": spec})
    return plain_object(Format(WIDGETS, cache_fields=True, **options), body)


class Spec(Frozen):
    ready_replicas: int = 0
    memory: Quantity | None = None
    every: Duration | None = None
    since: datetime | None = None
    ports: tuple[int, ...] = ()


def test_it_reads_the_stored_object_and_not_the_edits():
    spec = {"readyReplicas": 2, "memory": "1Gi", "every": "1h", "since": "2026-01-02T03:04:05Z"}
    obj = Object.of(WIDGETS, {"metadata": {"name": "a"}, "spec": spec | {"other": [1]}})
    obj.spec["readyReplicas"] = 3
    since = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert obj.read(shape_of(Spec)).spec == Spec(2, Quantity("1Gi"), Duration("1h"), since)


def test_views_of_one_record_share_a_frozen_result():
    obj, shape = cached({"ports": [80]}), shape_of(Spec)
    assert obj.read(shape) is obj.original().read(shape)
    assert obj.field("spec", "ports") == [80]


class Loose(msgspec.Struct):
    ports: tuple[int, ...]


class Tree(Frozen):
    ports: list[int]
    child: "Tree | None" = None


@pytest.mark.parametrize(
    "spec_type", [Any, dict[str, tuple[int, ...]], Loose, Tree, Tree | None, Loose | str]
)
def test_a_result_that_could_be_changed_is_never_shared(spec_type):
    obj, shape = cached({"ports": [80]}), shape_of(spec_type)
    assert obj.read(shape).spec is not obj.original().read(shape).spec


def test_a_list_item_has_its_kind():
    class Identity(Frozen):
        api_version: str
        kind: str

    assert cached({}).read(Identity) == Identity("example.com/v1", "Widget")


class Colour(enum.Enum):
    RED = "red"


class Closed(Frozen, forbid_unknown_fields=True):
    pass


@pytest.mark.parametrize(
    ("spec_type", "stored"),
    [
        (int, "hunter2"),
        (Colour, "hunter2"),
        (Literal["a"], "hunter2\n - at `$.hunter2"),
        (Quantity, "hunter2"),
        (Duration, "hunter2"),
        (Duration, 5),
        (Closed, {"hunter2": 1}),
    ],
)
def test_a_misfit_names_the_field_and_not_the_value(spec_type, stored):
    with pytest.raises(DecodeError, match=r"does not fit Shape: .* at `\$\.spec`") as caught:
        cached(stored).read(shape_of(spec_type))
    assert "hunter2" not in str(caught.value)
    assert caught.value.__context__ is None


def test_a_forgotten_rename_raises_and_does_not_give_the_default():
    class Snake(msgspec.Struct, frozen=True):
        ready_replicas: int = 0

    assert cached({"ready_replicas": 2}).read(shape_of(Snake)).spec == Snake(2)
    with pytest.raises(TypeError, match='rename="camel"'):
        cached({"readyReplicas": 2}).read(shape_of(Snake))


@pytest.mark.parametrize("shape", [Loose, dict, V1ObjectMeta, Spec(), shape_of(V1ObjectMeta)])
def test_other_shapes_are_refused(shape):
    with pytest.raises(TypeError, match=r"msgspec\.Struct"):
        cached({}).read(shape)


def test_reading_the_body_of_a_metadata_only_object_warns(caplog):
    shape = msgspec.defstruct("Shape", [("unlisted", int, 0)], frozen=True)
    with caplog.at_level(logging.WARNING):
        cached({}, metadata_only=True).read(shape)
    assert "its unlisted looks empty" in caplog.text


def test_a_default_that_could_be_changed_is_never_shared():
    spec_type = msgspec.defstruct("Spec", [("ports", tuple[int, ...], [])], frozen=True)
    obj, shape = cached({}), shape_of(spec_type)
    assert obj.read(shape).spec.ports is not obj.read(shape).spec.ports


def test_a_generic_struct_is_read_and_a_dataclass_has_its_names_checked():
    T = TypeVar("T")

    class Box(Frozen, Generic[T]):
        item: T

    assert cached({"item": 1}).read(shape_of(Box[int])).spec.item == 1
    snake = dataclasses.make_dataclass("Snake", [("ready_replicas", int, 0)])
    with pytest.raises(TypeError, match='rename="camel"'):
        cached({"readyReplicas": 2}).read(shape_of(snake))


def test_a_check_of_the_shape_cannot_quote_a_secret():
    class Pin(Frozen):
        data: dict[str, bytes]

        def __post_init__(self):
            int(self.data["pin"])

    secret = Object.of(Resource("v1", "Secret"), {"data": {"pin": "aHVudGVyMg=="}})
    with pytest.raises(DecodeError, match=r"raised ValueError$"):
        secret.read(Pin)
