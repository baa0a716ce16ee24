"""Unknown fields stay with the value that they were decoded in, even if it is moved or copied."""

import copy
import dataclasses
import gc
import pickle
import weakref
from collections.abc import Sequence
from typing import Annotated, Literal

import pytest
from kubernetes.client import V1Container, V1ObjectMeta, V1Pod, V1PodTemplateSpec
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    Base64Bytes,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    SerializeAsAny,
    WrapSerializer,
    computed_field,
    create_model,
    field_serializer,
    model_serializer,
    model_validator,
)
from typing_extensions import TypedDict

from pyclientgo import Model, Object, Resource
from pyclientgo.objects import _validators
from pyclientgo.objects._origins import origin_of


class Route(Model):
    host: str


class PlainRoute(BaseModel):
    host: str


class FrozenRoute(Model, frozen=True):
    host: str


@dataclasses.dataclass
class RouteData:
    host: str


@dataclasses.dataclass(slots=True)
class SlottedRoute:
    host: str


class RouteDict(TypedDict):
    host: str


def view(stored, base=Model, **fields):
    """Make a view of an object whose spec declares `fields`, and is stored as `stored`."""
    spec = create_model("Spec", __base__=base, **fields)
    model = create_model("Thing", __base__=Model, spec=spec)
    return Object.of(Resource("example.com/v1", "Thing", model=model), {"spec": stored})


def sent(obj):
    return obj.to_dict()["spec"]


A, B = {"host": "a", "secret": "of a"}, {"host": "b", "secret": "of b"}
COPIES = {
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "model_copy": lambda value: value.model_copy(deep=True),
    "pickle": lambda value: pickle.loads(pickle.dumps(value)),
}


@pytest.mark.parametrize("route", [Route, PlainRoute, FrozenRoute])
def test_an_item_that_is_replaced_by_its_copy_keeps_its_fields(route):
    obj = view({"routes": [A, B]}, routes=list[route])
    obj.spec.routes[0] = obj.spec.routes[0].model_copy(update={"host": "c"})
    assert sent(obj) == {"routes": [A | {"host": "c"}, B]}


@pytest.mark.parametrize(
    "route", [Route, PlainRoute, FrozenRoute, RouteData, SlottedRoute, RouteDict]
)
@pytest.mark.parametrize("other", [B, {"host": "b"}, B | {"host": "a"}])
def test_swapped_values_take_their_fields_along(route, other):
    obj = view({"primary": A, "standby": other}, primary=route, standby=route)
    assert obj.spec and not obj.modified
    vars(obj.spec).update(primary=obj.spec.standby, standby=obj.spec.primary)
    assert sent(obj) == {"primary": other, "standby": A}


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, COPIES["model_copy"]])
def test_a_copy_has_the_fields_too_and_is_edited_apart(duplicate):
    obj = view({"routes": [A]}, routes=list[Route])
    obj.spec.routes.append(duplicate(obj.spec.routes[0]))
    obj.spec.routes[1].host = "c"
    assert sent(obj) == {"routes": [A, A | {"host": "c"}]}


def test_a_value_takes_its_fields_into_another_view_and_into_a_body():
    route = view({"routes": [A]}, routes=list[Route]).spec.routes[0]
    other = view({"main": B}, main=Route)
    other.spec.main = route
    assert sent(other) == {"main": A}
    assert Object.of(Resource("example.com/v1", "Other"), {"spec": [route]}).field("spec") == [A]


def test_unknown_fields_are_out_of_sight():
    route = view({"main": A}, main=Route).spec.main
    assert route == Route(host="a") and route.model_dump() == {"host": "a"}
    assert "of a" not in repr([route, route.model_fields_set]) and not hasattr(route, "secret")


def test_a_value_that_is_built_anew_has_none():
    obj = view({"main": A, "routes": [A], "x": 1}, main=Route, routes=list[Route])
    obj.spec.main = obj.spec.routes[0] = Route(host="c")
    assert sent(obj) == {"main": {"host": "c"}, "routes": [{"host": "c"}], "x": 1}


def test_a_new_value_that_is_equal_or_a_namesake_stands_for_the_old_one():
    port = create_model("Port", __base__=Model, name=str, number=int)
    obj = view({"main": A, "port": {"name": "p", "number": 1, "x": 1}}, main=Route, port=port)
    obj.spec.main = Route(host="a")
    assert not obj.modified
    obj.spec.port = port(name="p", number=2)
    assert sent(obj)["port"] == {"name": "p", "number": 2, "x": 1}


def test_a_new_section_keeps_the_fields_of_the_old_one():
    obj = view({"host": "a", "theirs": 1}, host=str)
    obj.spec = type(obj.spec)(host="b")
    assert sent(obj) == {"host": "b", "theirs": 1}


@pytest.mark.parametrize(
    "annotation", [Sequence[Route], tuple[Route, ...], list[SerializeAsAny[Route]], list[RouteData]]
)
def test_fields_follow_their_items_in_a_container_that_pydantic_serializes(annotation):
    obj = view({"routes": [A, B]}, base=BaseModel, routes=annotation)
    assert obj.spec and not obj.modified
    obj.spec.routes[0].host = "c"
    obj.spec.routes = obj.spec.routes[::-1]
    assert sent(obj) == {"routes": [B, A | {"host": "c"}]}


def test_official_models_carry_theirs_too():
    one, two = ({"name": name, "future": name} for name in "ab")
    pod = Object.of(V1Pod, {"spec": {"containers": [one], "initContainers": [two]}})
    pod.spec.containers, pod.spec.init_containers = pod.spec.init_containers, pod.spec.containers
    pod.spec.containers[0].name = "renamed"
    assert sent(pod) == {"containers": [two | {"name": "renamed"}], "initContainers": [one]}

    obj = view({"template": {"spec": {"containers": []}}}, template=V1PodTemplateSpec)
    obj.spec.template.spec.containers += [pod.spec.init_containers[0], V1Container(name="c")]
    assert sent(obj)["template"]["spec"]["containers"] == [one, {"name": "c"}]


class Rolling(Model):
    type: Literal["Rolling"] = "Rolling"
    surge: int = 1


class Recreate(Model):
    type: Literal["Recreate"] = "Recreate"


@pytest.mark.parametrize("marker", [None, Field(discriminator="type")])
def test_another_member_of_a_union_is_written_with_its_tag(marker):
    stored = {"type": "Rolling", "surge": 2, "x": 1}
    obj = view({"strategy": stored}, strategy=Annotated[Rolling | Recreate, marker])
    obj.spec.strategy = Recreate()
    assert sent(obj) == {"strategy": {"type": "Recreate"}}
    obj = view({"strategy": {"type": "Recreate"}}, strategy=Annotated[Rolling | Recreate, marker])
    obj.spec.strategy = Rolling()
    assert sent(obj) == {"strategy": {"type": "Rolling", "surge": 1}}


def test_none_is_a_null_only_where_absence_would_read_as_a_default():
    obj = view(
        {"ttl": 5, "note": "x", "must": 1},
        ttl=(int | None, 60),
        note=(str | None, None),
        must=int | None,
    )
    obj.spec.ttl = obj.spec.note = obj.spec.must = None
    assert sent(obj) == {"ttl": None}
    again = Object.of(obj.resource, obj.to_dict())
    assert again.spec == obj.spec and not again.modified


def test_none_in_a_section_that_is_absent_is_an_edit_only_if_it_replaces_a_default():
    inner = create_model("Inner", __base__=Model, ttl=(int | None, 60), note=(str | None, None))
    obj = view({}, inner=(inner, Field(default_factory=inner)))
    obj.spec.inner.note = None
    assert not obj.modified
    obj.spec.inner.ttl = None
    assert sent(obj) == {"inner": {"ttl": None}}


def public(routes):
    return [route for route in routes if not route.host.startswith("_")]


def public_json(routes):
    return [route for route in routes if not route["host"].startswith("_")]


def public_copies(routes):
    return [dict(route) for route in public_json(routes)]


@pytest.mark.parametrize(
    "validator",
    [AfterValidator(public), BeforeValidator(public_json), BeforeValidator(public_copies)],
)
def test_items_that_a_validator_hides_stay_in_their_places(validator):
    hidden = {"host": "_internal"}
    obj = view({"routes": [A, hidden, B]}, routes=Annotated[list[Route], validator])
    assert len(obj.spec.routes) == 2 and not obj.modified
    obj.spec.routes[1].host = "c"
    assert sent(obj) == {"routes": [A, hidden, B | {"host": "c"}]}
    obj.spec.routes.clear()
    assert sent(obj) == {"routes": [hidden]}


def test_plain_items_and_keys_that_a_validator_hides_stay_too():
    shown = AfterValidator(lambda items: [item for item in items if item != "hidden"])
    keys = AfterValidator(lambda items: {k: v for k, v in items.items() if k != "hidden"})
    obj = view(
        {"names": ["a", "hidden", "b"], "map": {"hidden": 1}, "set": ["a", "b", "a"]},
        names=Annotated[list[str], shown],
        map=Annotated[dict[str, int], keys],
        set=set[str],
    )
    obj.spec.names[1], obj.spec.map["c"] = "c", 2
    obj.spec.set.remove("a")
    assert sent(obj) == {"names": ["a", "hidden", "c"], "map": {"hidden": 1, "c": 2}, "set": ["b"]}


def test_a_list_that_is_sorted_and_respelt_loses_the_right_item():
    tidy = AfterValidator(lambda names: sorted(name.lower() for name in names))
    obj = view({"names": ["B", "A"]}, names=Annotated[list[str], tidy])
    assert obj.spec.names == ["a", "b"] and not obj.modified
    obj.spec.names.remove("a")
    assert sent(obj) == {"names": ["b"]}


def test_where_the_hidden_items_cannot_be_told_the_edit_is_refused():
    tidy = AfterValidator(lambda names: [name.lower() for name in names if name != "hidden"])
    obj = view({"names": ["A", "hidden"]}, names=Annotated[list[str], tidy])
    assert obj.spec.names == ["a"] and not obj.modified
    obj.spec.names.append("b")
    with pytest.raises(ValueError, match=r"drops and changes items of spec\.names"):
        obj.to_dict()


def test_items_that_a_validator_rebuilds_are_not_guessed_at():
    rebuilt = AfterValidator(lambda routes: [Route(host=route.host) for route in routes])
    obj = view({"routes": [A, B]}, routes=Annotated[list[Route], rebuilt])
    del obj.spec.routes[0]
    assert sent(obj) == {"routes": [B]}
    obj.spec.routes[0].host = "c"
    with pytest.raises(ValueError, match="could go to the wrong one"):
        obj.to_dict()


def test_what_a_validator_changes_in_its_input_is_no_edit():
    class Migrating(Model):
        host: str
        port: int = 80

        @model_validator(mode="before")
        @classmethod
        def rename(cls, data):
            if isinstance(data, dict) and "hostname" in data:
                data["host"] = data.pop("hostname")
            return data

    obj = view({"routes": [{"hostname": "a"}]}, routes=list[Migrating])
    assert obj.spec.routes[0].host == "a" and not obj.modified
    obj.spec.routes[0].port = 81
    assert sent(obj) == {"routes": [{"hostname": "a", "port": 81}]}


def test_an_edit_inside_a_free_form_value_is_seen():
    obj = view({"values": {"a": {"b": [1]}}}, values=dict)
    obj.spec.values["a"]["b"].append(True)
    assert sent(obj) == {"values": {"a": {"b": [1, True]}}}


@pytest.mark.parametrize(
    ("name", "key", "old"),
    [
        ("k8s_version", "k8sVersion", "k8SVersion"),
        ("use_v1beta1", "useV1beta1", "useV1Beta1"),
        ("from_", "from", "from_"),
        ("storage_class_", "storageClass", "storageClass_"),
    ],
)
def test_names_are_spelt_as_in_go_and_the_old_spelling_still_works(name, key, old):
    def edited(stored, value):
        obj = view(stored, **{name: (str | None, None)})
        assert getattr(obj.spec, name) == next(iter(stored.values()), None) and not obj.modified
        setattr(obj.spec, name, value)
        return sent(obj)

    assert edited({}, "b") == edited({key: "a"}, "b") == {key: "b"}
    assert edited({old: "a"}, "b") == {old: "b"}
    assert edited({key: "a", old: "stale"}, "b") == {key: "b", old: "stale"}
    assert edited({key: "a", old: "stale"}, None) == {}


@pytest.mark.parametrize("base", [Model, BaseModel])
@pytest.mark.parametrize("alias", ["serverURL", AliasChoices("serverURL", "url")])
def test_a_field_is_written_under_the_key_that_it_is_read_from(base, alias):
    obj = view({}, base=base, server=(str, Field(default="", validation_alias=alias)))
    obj.spec.server = "a"
    assert sent(obj) == {"serverURL": "a"}
    built = type(obj.spec).model_validate({"serverURL": "b"})
    assert Object.of(obj.resource, {"spec": built}).field("spec") == {"serverURL": "b"}


def test_a_field_that_is_read_through_a_path_is_not_written_elsewhere():
    deep = Field(validation_alias=AliasPath("db", "host"))
    obj = view({"db": {"host": "a"}, "n": 1}, host=(str, deep), n=int)
    obj.spec.n = 2
    assert sent(obj) == {"db": {"host": "a"}, "n": 2}
    obj.spec.host = "b"
    with pytest.raises(ValueError, match=r"spec\.host is read through an AliasPath"):
        obj.to_dict()


def test_a_model_that_allows_extra_fields_shows_and_edits_them():
    class Open(Model):
        model_config = ConfigDict(extra="allow")

    obj = view({"host": "a", "one": 1, "two": {"x": 1}, "three": 3}, base=Open, host=str)
    assert obj.spec.model_extra == {"one": 1, "two": {"x": 1}, "three": 3} and not obj.modified
    obj.spec.host, obj.spec.four = "b", 4
    obj.spec.two["x"] = 2
    del obj.spec.model_extra["one"]
    assert sent(obj) == {"host": "b", "two": {"x": 2}, "three": 3, "four": 4}


def test_a_models_own_serializers_are_respected():
    class Address(Model):
        host: str

        @model_validator(mode="before")
        @classmethod
        def parse(cls, data):
            return {"host": data} if isinstance(data, str) else data

        @model_serializer
        def text(self):
            return self.host

    class Base(Model):
        size: int

        @field_serializer("size")
        def in_text(self, size):
            return str(size)

        @computed_field
        def double(self) -> int:
            return 2 * self.size

    stored = {"size": "1", "address": "a", "key": "YQ==", "json": "[1]", "local": 1}
    local = (int, Field(exclude=True))
    obj = view(
        stored, base=Base, address=Address, key=Base64Bytes, local=local, json_=Json[list[int]]
    )
    assert obj.spec.key == b"a" and not obj.modified
    obj.spec.size, obj.spec.address.host, obj.spec.local = 2, "b", 2
    vars(obj.spec)["key"] = b"\xff"
    obj.spec.json_.append(2)
    changes = {"size": "2", "double": 4, "address": "b", "key": "/w==", "json": "[1,2]"}
    assert sent(obj) == stored | changes


def test_a_subclass_is_written_with_its_own_fields():
    secure = create_model("Secure", __base__=Route, tls=bool)
    obj = view({"main": A}, main=Route)
    obj.spec.main = secure(host="a", tls=True)
    assert sent(obj) == {"main": {"host": "a", "tls": True}}


def test_a_serializer_that_sorts_leaves_each_item_its_own_fields():
    in_order = WrapSerializer(lambda routes, dump: sorted(dump(routes), key=lambda r: r["host"]))
    obj = view({"routes": [B, A]}, routes=Annotated[list[Route], in_order])
    assert obj.spec.routes and not obj.modified
    obj.spec.routes.append(Route(host="0"))
    assert sent(obj) == {"routes": [{"host": "0"}, A, B]}


@pytest.mark.parametrize("base", [Model, BaseModel])
def test_a_serialization_alias_is_written_and_read(base):
    url = (str, Field(default="", serialization_alias="serverURL"))
    obj = view({"serverURL": "a"}, base=base, url=url)
    assert obj.spec.url == "a" and not obj.modified
    obj.spec.url = "b"
    assert sent(obj) == {"serverURL": "b"}
    assert sent(Object.of(obj.resource, {"spec": type(obj.spec)(url="c")})) == {"serverURL": "c"}


def test_keys_that_the_model_respells_are_edited_and_removed():
    headers = dict[Annotated[str, AfterValidator(str.lower)], int]
    obj = view({"headers": {"A": 1, "B": 2}}, headers=headers)
    assert obj.spec.headers == {"a": 1, "b": 2} and not obj.modified
    del obj.spec.headers["b"]
    assert sent(obj) == {"headers": {"a": 1}}
    obj.spec.headers["a"] = 3
    assert sent(obj) == {"headers": {"a": 3}}


def test_a_typed_dict_that_a_model_has_validated_again_keeps_its_unknown_fields():
    obj = view({"primary": A, "standby": B}, primary=RouteDict, standby=RouteDict)
    obj.spec.primary = obj.spec.primary | {"host": "c"}
    assert sent(obj) == {"primary": A | {"host": "c"}, "standby": B}
    obj.spec.primary = obj.spec.standby
    assert sent(obj) == {"primary": B, "standby": B}

    obj = view({"routes": [A]}, routes=list[RouteDict])
    obj.spec.routes += [{"host": "c"}]
    assert sent(obj) == {"routes": [A, {"host": "c"}]}
    obj.spec.routes[0]["host"] = "d"
    assert sent(obj) == {"routes": [A | {"host": "d"}, {"host": "c"}]}


def test_a_dataclass_with_slots_keeps_its_fields_in_a_copy_of_the_view():
    obj = view({"routes": [A, B]}, routes=list[SlottedRoute])
    obj.spec.routes[0].host = "c"
    assert sent(copy.deepcopy(obj)) == sent(obj) == {"routes": [A | {"host": "c"}, B]}


@pytest.mark.parametrize("value", ["new", None])
def test_an_edit_that_a_validator_would_override_is_refused(value):
    class Migrating(Model):
        @model_validator(mode="before")
        @classmethod
        def rename(cls, data):
            if isinstance(data, dict) and "img" in data:
                return data | {"image": data["img"]}
            return data

    obj = view({"img": "old"}, base=Migrating, image=(str | None, None))
    obj.spec.image = value
    with pytest.raises(ValueError, match=r"spec\.image would not be read back"):
        obj.to_dict()


def test_a_misspelt_name_in_a_copy_is_refused():
    obj = view({"main": A}, main=Route)
    obj.spec.main = obj.spec.main.model_copy(update={"hostName": "b"})
    with pytest.raises(ValueError, match="Route has no field 'hostName'"):
        obj.to_dict()


class Spec(Model):
    routes: list[Route]


class Site(Model):
    metadata: V1ObjectMeta
    spec: Spec


@pytest.mark.parametrize("model", [Site, None])
@pytest.mark.parametrize("name", ["copy", "deepcopy", "pickle"])
def test_a_view_is_copied_and_pickled_with_its_edits(model, name):
    kind = Resource("example.com/v1", "Site", model=model)
    obj = Object.of(
        kind, {"metadata": {"name": "s", "labels": {"a": "b"}}, "spec": {"routes": [A, B]}}
    )
    assert COPIES[name](obj) == obj
    routes = obj.spec.routes if model else obj.spec["routes"]
    routes.reverse()
    twin = COPIES[name](obj)
    routes.clear()
    assert (sent(twin), twin.labels, twin.resource) == ({"routes": [B, A]}, {"a": "b"}, kind)
    assert sent(twin.original()) == {"routes": [A, B]}


def test_an_edited_view_is_freed_without_the_garbage_collector():
    obj = view({"routes": [A]}, routes=list[Route])
    obj.spec.routes[0].host = "c"
    assert obj.modified
    decoding = weakref.ref(origin_of(obj.spec).decoding)
    gc.disable()
    try:
        del obj
        assert decoding() is None
    finally:
        gc.enable()


def test_a_pydantic_that_would_lose_origins_is_refused(monkeypatch):
    monkeypatch.setattr(_validators, "origin_of", lambda value: None)
    with pytest.raises(RuntimeError, match="lose unknown fields"):
        _validators._check_pydantic.__wrapped__()


def test_a_decoded_typed_dict_keeps_its_unknown_fields_in_a_body_of_plain_json():
    class Pair(TypedDict):
        name: str

    class Holder(Model):
        spec: Pair

    kind = Resource("example.com/v1", "Holder", model=Holder)
    spec = {"name": "a", "theirs": 1}
    pair = Object.of(kind, {"metadata": {"name": "a"}, "spec": spec}).spec
    assert Object.of(kind, {"metadata": {"name": "b"}, "spec": pair}).to_dict()["spec"] == spec


class Trigger(Model):
    type: str
    name: str | None = None
    url: str = ""


@pytest.mark.parametrize(
    ("old", "new", "inherits"),
    [("a", "a", True), (None, None, True), ("a", "b", False), ("a", None, False)],
)
def test_the_same_type_pairs_two_items_only_if_neither_has_a_name(old, new, inherits):
    model = create_model("Scaled", __base__=Model, triggers=list[Trigger])
    stored = {"triggers": [{"type": "http", "name": old, "auth": "secret"}]}
    obj = Object.of(Resource("example.com/v1", "Scaled", model=model), stored)
    obj.model.triggers = [Trigger(type="http", name=new, url="other")]
    assert ("auth" in obj.to_dict()["triggers"][0]) == inherits
