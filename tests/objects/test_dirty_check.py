"""Sections that are decoded alone, and the fast check that a section has not been edited."""

import copy
import enum
import pickle
from datetime import datetime
from typing import Annotated, Any

import pytest
from pydantic import AfterValidator, Field, PlainSerializer, create_model, model_validator

from pyclientgo import Model, Object, Resource
from pyclientgo.errors import DecodeError
from pyclientgo.objects._dirty_check import is_unchanged


class Mode(enum.Enum):
    FAST = "fast"
    SLOW = "slow"


class Route(Model):
    name: str
    weight: int | bool | None = None


class Spec(Model):
    routes: list[Route] = Field(default=[])
    tags: list[str] = Field(default_factory=list)
    image: str | None = None
    note: str | None = None
    ttl: int | None = 60
    mode: Mode = Mode.FAST
    since: datetime | None = None
    extra: dict[str, Any] | None = None
    delay: Annotated[int, AfterValidator(lambda n: n), PlainSerializer(lambda n: n * 2)] | None = (
        None
    )


class Status(Model):
    ready: int = 0


class Site(Model):
    spec: Spec
    status: Status | None = None


SPEC = {
    "routes": [{"name": "a", "weight": 1, "tls": "one"}, {"name": "a", "weight": 1, "tls": "two"}],
    "image": "v1",
    "mode": "slow",
    "since": "2026-01-01T00:00:00Z",
    "extra": {"deep": {"list": [1]}},
    "delay": None,
    "theirs": True,
}


def site(model=Site, **sections):
    body = {"metadata": {"name": "shop"}, "spec": SPEC} | sections
    return Object.of(Resource("example.com/v1", "Site", model=model), body)


def test_a_value_that_was_only_read_needs_no_closer_look():
    spec = site().spec
    for same in (spec, copy.deepcopy(spec), pickle.loads(pickle.dumps(spec))):
        assert is_unchanged(same, SPEC)


EDITS = {
    "swap items that look alike": (lambda s: s.routes.reverse(), "routes", SPEC["routes"][::-1]),
    "remove a field": (lambda s: setattr(s, "image", None), "image", "absent"),
    "delete a field": (lambda s: delattr(s, "image"), "image", "absent"),
    "assign the default": (lambda s: setattr(s, "ttl", 60), "ttl", 60),
    "None over a default": (lambda s: setattr(s, "ttl", None), "ttl", None),
    "edit a default in place": (lambda s: s.tags.append("x"), "tags", ["x"]),
    "bypass assignment": (lambda s: object.__setattr__(s, "note", "x"), "note", "x"),
    "change an enum": (lambda s: setattr(s, "mode", "fast"), "mode", "fast"),
    "a field with a serializer": (lambda s: setattr(s, "delay", 2), "delay", 4),
    "edit untyped JSON": (
        lambda s: s.extra["deep"]["list"].append(2),
        "extra",
        {"deep": {"list": [1, 2]}},
    ),
}


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("name", EDITS)
def test_no_edit_passes_for_unchanged(name, whole):
    edit, key, expected = EDITS[name]
    obj = site()
    edit(obj.spec)
    if whole:
        assert obj.model.spec is obj.spec
    assert obj.to_dict()["spec"].get(key, "absent") == expected


def test_true_is_not_one():
    obj = site()
    obj.spec.routes[0].weight = True
    assert obj.to_dict()["spec"]["routes"][0]["weight"] is True


def test_a_new_section_can_hold_parts_of_one_that_was_decoded_alone():
    obj = site(spec={"routes": [{"name": "a", "tls": "one"}], "theirs": True})
    obj.spec = Spec(routes=[Route(name="a", weight=2), *obj.spec.routes])
    routes = [{"name": "a", "weight": 2}, {"name": "a", "tls": "one"}]
    assert obj.to_dict()["spec"] == {"routes": routes, "theirs": True}


def test_a_section_is_read_although_another_does_not_fit():
    obj = site(status={"ready": "many"})
    assert obj.spec.image == "v1"
    with pytest.raises(DecodeError, match=r"status\.ready"):
        _ = obj.status


def test_a_validator_of_the_whole_runs_before_a_section_is_read():
    class Checked(Site):
        @model_validator(mode="after")
        def fill(self):
            self.spec.note = f"{self.status.ready} ready"
            return self

    class Marked(Model):
        spec: (
            Annotated[Spec, AfterValidator(lambda s: s.model_copy(update={"note": "seen"}))] | None
        )

    assert site(Checked, status={"ready": 2}).spec.note == "2 ready"
    assert site(Marked).spec.note == "seen"


@pytest.mark.parametrize("whole", ["never", "first", "last"])
@pytest.mark.parametrize(
    ("stored", "assigned", "expected"),
    [
        (None, Status(), {"ready": 0}),
        (None, {"ready": 2}, {"ready": 2}),
        ({"ready": 1, "theirs": 1}, Status(ready=2), {"ready": 2, "theirs": 1}),
        ({"ready": 1}, None, None),
    ],
)
def test_a_section_is_replaced_alike_with_or_without_the_whole(whole, stored, assigned, expected):
    obj = site(**({"status": stored} if stored else {}))
    if whole == "first":
        assert obj.model.spec.image == "v1"
    obj.status = assigned
    if whole == "last":
        assert obj.model.status is obj.status
    for view in (obj, copy.deepcopy(obj), pickle.loads(pickle.dumps(obj))):
        assert view.to_dict().get("status") == expected
        assert view.to_dict()["spec"] == SPEC


def test_a_section_that_is_assigned_alone_is_validated():
    obj = site()
    with pytest.raises(ValueError, match=r"status\.ready"):
        obj.status = {"ready": "many"}
    assert not obj.modified


def view(spec_model, spec, kind=("example.com/v1", "Site")):
    model = create_model("Root", __base__=Model, metadata=(dict, ...), spec=(spec_model, ...))
    return Object.of(Resource(*kind, model=model), {"metadata": {"name": "x"}, "spec": spec})


def test_an_edit_of_a_default_counts_although_python_calls_it_equal():
    class Defaults(Model):
        options: dict[str, Any] = Field(default={"debug": 0})
        routes: list[Route] = Field(default=[Route(name="a")])

    obj = view(Defaults, {})
    obj.spec.options["debug"] = False
    obj.spec.routes[0] = view(Route, {"name": "a", "tls": "one"}).spec
    spec = obj.to_dict()["spec"]
    assert spec["options"]["debug"] is False
    assert spec["routes"] == [{"name": "a", "tls": "one"}]


class Ports(Model):
    ports: list[int] = Field(default_factory=list)


def add_port(model):
    model.ports.append(80)
    return model


class FillsItself(Ports):
    def model_post_init(self, context):
        add_port(self)


class FillsChild(Model):
    child: Annotated[Ports, AfterValidator(add_port)]


def test_emptying_a_default_that_a_hook_has_filled_is_an_edit():
    own, parent = view(FillsItself, {}), view(FillsChild, {"child": {}})
    own.spec.ports.clear()
    parent.spec.child.ports.clear()
    assert own.to_dict()["spec"] == parent.to_dict()["spec"]["child"] == {"ports": []}


def test_a_validator_of_a_section_sees_the_sections_before_it():
    class Named(Model):
        name: str = ""

        @model_validator(mode="after")
        def fill(self, info):
            vars(self)["name"] = info.data["metadata"]["name"]
            return self

    assert view(Named, {}).spec.name == "x"


def test_adding_to_a_list_leaves_the_spelling_of_the_other_items():
    class Users(Model):
        users: list[Annotated[str, AfterValidator(str.lower)]]

    obj = view(Users, {"users": ["Alice", "Bob"]})
    obj.spec.users.insert(1, "carol")
    assert obj.to_dict()["spec"] == {"users": ["Alice", "carol", "Bob"]}


def test_a_validator_cannot_quote_a_secret():
    class Numeric(Model):
        pin: Annotated[str, AfterValidator(int)]

    with pytest.raises(DecodeError, match=r"spec\.pin: value_error$"):
        _ = view(Numeric, {"pin": "hunter2"}, ("v1", "Secret")).spec
