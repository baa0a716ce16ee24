import base64
import dataclasses
from datetime import UTC, datetime, timedelta
from typing import Annotated
from uuid import UUID, uuid4

import pytest
from kubernetes.client import V1ConfigMap, V1Secret
from pydantic import AfterValidator, Field, SecretStr, create_model
from typing_extensions import TypedDict

from pyclientgo import Duration, Model, Object, Quantity, Resource
from pyclientgo.errors import DecodeError
from tests.manual.pages import code_of

A, B = {"host": "a", "tls": "cert-a"}, {"host": "b", "tls": "cert-b"}


class RouteDict(TypedDict):
    host: str


class NamedRouteDict(RouteDict):
    name: str


class Route(Model):
    host: str


def view(stored, **fields):
    """A view of an object whose spec has these fields."""
    spec = create_model("Spec", __base__=Model, **fields)
    model = create_model("Thing", __base__=Model, spec=spec)
    return Object.of(Resource("example.com/v1", "Thing", model=model), {"spec": stored})


def test_the_examples_store_what_they_say(run, kube_client, kube_namespace):
    run(code_of("docs/objects.md"))
    settings = kube_client.get(V1ConfigMap, f"{kube_namespace}/settings")
    assert (settings.labels, settings.field("data")) == ({"tier": "web"}, None)
    data = kube_client.get(V1Secret, f"{kube_namespace}/db").field("data")
    raw = {key: base64.b64decode(value) for key, value in data.items()}
    assert raw == {"password": b"\xff\x00", "user": b"admin"}


def reverse_in_place(spec):
    spec.routes.reverse()
    return "routes", 0


def append_to_another_list(spec):
    spec.spare.append(spec.routes.pop())
    return "spare", 0


def assign_reversed(spec):
    spec.routes = spec.routes[::-1]
    return "routes", 0


def assign_onto_a_value(spec):
    spec.main = spec.routes.pop()
    return "main", None


def assign_to_an_empty_field(spec):
    spec.backup = spec.routes.pop()
    return "backup", None


def assign_to_another_list(spec):
    spec.spare = [*spec.spare, spec.routes.pop()]
    return "spare", 0


def tls_after(move, item, *, edit):
    """The `tls` that is sent with route B once it has moved, or ValueError if the write raises."""
    a, b = (A | {"name": "a"}, B | {"name": "b"}) if item is NamedRouteDict else (A, B)
    single, many = (item | None, None), (list[item], [])
    obj = view({"main": a, "routes": [a, b]}, main=single, backup=single, routes=many, spare=many)
    name, at = move(obj.spec)
    moved = getattr(obj.spec, name) if at is None else getattr(obj.spec, name)[at]
    if edit:
        (moved if isinstance(moved, dict) else vars(moved))["host"] = "c"
    try:
        sent = obj.to_dict()["spec"][name]
    except ValueError:
        return ValueError
    sent = sent if at is None else sent[at]
    assert sent["host"] == ("c" if edit else "b")
    return sent.get("tls")


@pytest.mark.parametrize("item", [RouteDict, NamedRouteDict, Route])
@pytest.mark.parametrize(
    "move",
    [
        reverse_in_place,
        append_to_another_list,
        assign_reversed,
        assign_onto_a_value,
        assign_to_an_empty_field,
        assign_to_another_list,
    ],
)
def test_a_moved_typed_dict_keeps_its_unknown_fields_as_a_model_does(move, item):
    assert tls_after(move, item, edit=False) == tls_after(move, item, edit=True) == "cert-b"


def test_a_typed_dict_inside_an_assigned_map_keeps_its_unknown_fields():
    obj = view({"routes": [A, B]}, routes=list[RouteDict], groups=(dict[str, list[RouteDict]], {}))
    obj.spec.groups = {"all": obj.spec.routes[::-1]}
    assert obj.to_dict()["spec"]["groups"] == {"all": [B, A]}


def test_a_constructor_copies_a_typed_dict():
    single = (RouteDict | None, None)
    obj = view({"main": A, "other": B}, main=single, other=single, spare=single)
    old = obj.spec
    obj.spec = type(old)(main=old.main, other=old.other, spare=old.other)
    assert obj.to_dict()["spec"] == {"main": A, "other": B, "spare": {"host": "b"}}
    obj.spec = type(old)(main=old.other)
    with pytest.raises(ValueError, match="may have been moved"):
        obj.to_dict()


def test_a_replaced_dataclass_inherits_in_a_field_and_needs_a_name_in_a_list():
    unnamed = dataclasses.make_dataclass("Unnamed", [("host", str)])
    named = dataclasses.make_dataclass("Named", [("host", str), ("name", str)])
    stored = {"main": A, "routes": [B], "named": [B | {"name": "b"}]}
    obj = view(stored, main=unnamed, routes=list[unnamed], named=list[named])

    obj.spec.main = dataclasses.replace(obj.spec.routes[0], host="c")
    obj.spec.named[0] = dataclasses.replace(obj.spec.named[0], host="c")
    sent = obj.to_dict()["spec"]
    assert sent["main"] == {"host": "c", "tls": "cert-a"}
    assert sent["named"] == [{"host": "c", "name": "b", "tls": "cert-b"}]

    obj.spec.routes[0] = dataclasses.replace(obj.spec.routes[0], host="c")
    with pytest.raises(ValueError, match="could go to the wrong one"):
        obj.to_dict()


def test_normalised_items_stay_as_stored_until_one_is_removed():
    tags = list[Annotated[str, AfterValidator(str.lower)]]
    obj = view({"tags": ["WEB", "DB"]}, tags=tags)
    obj.spec.tags.append("new")
    assert obj.to_dict()["spec"]["tags"] == ["WEB", "DB", "new"]
    obj.spec.tags.remove("db")
    assert obj.to_dict()["spec"]["tags"] == ["web", "new"]


def test_a_changing_default_inside_a_list_counts_as_an_edit():
    ids = list[UUID], Field(default_factory=lambda: [uuid4()])
    obj = view({}, ids=ids)
    assert obj.spec.ids and obj.modified


def test_a_strict_field_rejects_a_stored_time():
    obj = view({"at": "2030-01-01T00:00:00Z"}, at=Annotated[datetime, Field(strict=True)])
    with pytest.raises(DecodeError, match=r"spec\.at"):
        _ = obj.spec


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        (datetime(2030, 1, 1, tzinfo=UTC), "2030-01-01T00:00:00Z"),
        (Quantity("1024Mi"), "1Gi"),
        (Duration("90m"), "1h30m0s"),
        (timedelta(minutes=90), "PT1H30M"),
        (SecretStr("real"), "real"),
        ({3, 1, 2}, [1, 2, 3]),
        (b"abcd", "YWJjZA=="),
    ],
)
def test_how_values_are_sent(value, sent):
    assert Object.of(Resource("example.com/v1", "Thing"), {"spec": value}).field("spec") == sent


@pytest.mark.parametrize(
    ("body", "field", "sent"),
    [
        ({"stringData": {"key": b"abcd"}}, "stringData", "abcd"),
        ({"data": {"key": b"abcd"}}, "data", "YWJjZA=="),
        (V1Secret(data={"key": b"abcd"}), "data", "abcd"),
    ],
)
def test_what_bytes_mean(body, field, sent):
    assert Object.of(V1Secret, body).field(field, "key") == sent
