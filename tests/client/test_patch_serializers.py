"""What a patch sends of a model that a custom serializer writes."""

from typing import Annotated

import pytest
from kubernetes.client import V1Deployment
from pydantic import Field, RootModel, WrapSerializer, computed_field, model_serializer

from pyclientgo import Model


class Server(Model):
    image: str | None = None
    max_replicas: int = 1


class Wrapped(Server):
    @model_serializer(mode="wrap")
    def unchanged(self, dump):
        return dump(self)


class ByHand(Server):
    @model_serializer
    def by_hand(self):
        return {"image": self.image, "maxReplicas": self.max_replicas}


Stamped = Annotated[Server, WrapSerializer(lambda value, dump: dump(value) | {"stamp": 1})]


class Stamping(Model):
    server: Stamped


class StampingEach(RootModel[dict[str, Stamped]]):
    pass


class StampingFromAbove(Model):
    server: Server

    @model_serializer(mode="wrap")
    def stamped(self, dump):
        return {key: value | {"stamp": 1} for key, value in dump(self).items()}


STORED = {"image": "v1", "maxReplicas": 5}


@pytest.mark.parametrize("model", [Wrapped, ByHand])
@pytest.mark.parametrize(
    ("given", "change"),
    [({"image": "v2"}, {"image": "v2"}), ({"max_replicas": 1}, {"maxReplicas": 1})],
)
def test_only_the_fields_that_were_set_are_sent(patched, caplog, model, given, change):
    assert patched(STORED, model(**given)) == STORED | change
    assert caplog.messages == []


@pytest.mark.parametrize("model", [Stamping, StampingEach, StampingFromAbove])
def test_the_same_holds_for_an_inner_model_that_a_serializer_changes(patched, caplog, model):
    spec = model.model_validate({"server": Server(image="v2")})
    assert patched({"server": STORED}, spec) == {"server": STORED | {"image": "v2", "stamp": 1}}
    assert caplog.messages == []


@pytest.mark.parametrize("model", [Stamping, StampingEach, StampingFromAbove])
def test_none_removes_a_field_of_such_an_inner_model(patched, model):
    spec = model.model_validate({"server": Server(image=None)})
    assert patched({"server": STORED}, spec) == {"server": {"maxReplicas": 5, "stamp": 1}}


def test_an_unset_field_does_not_hide_one_whose_key_is_its_name(patched):
    class Crossed(Wrapped):
        host: str = Field(default="default", alias="oldHost")
        new_host: str = Field(serialization_alias="host")
        required: int

    spec = Crossed.model_construct(new_host="b")
    assert patched({"oldHost": "a"}, spec) == {"oldHost": "a", "host": "b"}


def test_the_items_of_a_list_in_a_merge_patch_keep_their_defaults(patched):
    assert patched({}, {"all": [Wrapped(image="v2")]}) == {
        "all": [{"image": "v2", "maxReplicas": 1}]
    }


def test_the_dict_in_a_root_model_is_not_edited(patched):
    servers = RootModel[dict[str, dict[str, int]]]({"a": {"root": 1}})
    assert patched({}, servers) == servers.root == {"a": {"root": 1}}


def test_a_computed_field_that_reads_a_default_is_left_out(patched, caplog):
    class Sized(Wrapped):
        @computed_field
        def surge(self) -> int:
            return self.max_replicas * 2

    assert patched({"surge": 10}, Sized(image="v2")) == {"surge": 10, "image": "v2"}
    assert "spec.surge is not sent" in caplog.text


def test_a_default_under_another_key_is_warned_about(patched, caplog):
    class Renaming(Server):
        @model_serializer
        def renamed(self):
            return {"image": self.image, "size": self.max_replicas}

    assert patched({"size": 5}, Renaming(image="v2")) == {"image": "v2", "size": 1}
    assert "writes size, so this patch may send the default of max_replicas" in caplog.text


def test_a_strategic_patch_leaves_out_the_defaults_of_an_item(kube_client, kube_namespace):
    class Container(Model):
        name: str
        image: str = "default"
        args: list[str] | None = None

        @model_serializer(mode="wrap")
        def unchanged(self, dump):
            return dump(self)

    def template(container):
        return {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}}

    spec = {
        "selector": {"matchLabels": {"a": "b"}},
        "template": template(Container(name="c", image="mine")),
    }
    body = {"metadata": {"name": "d"}, "spec": spec}
    key = kube_client.create(V1Deployment, body, namespace=kube_namespace).key
    change = {"spec": {"template": template(Container(name="c", args=["x"]))}}
    result = kube_client.patch(V1Deployment, key, change, type="strategic")
    [container] = result.spec.template.spec.containers
    assert (container.image, container.args) == ("mine", ["x"])
