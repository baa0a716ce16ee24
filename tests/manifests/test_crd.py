"""The CRDs that `crd` builds, and the models that it refuses. These tests need no server."""

import json
import os
import re
import subprocess
import sys
import uuid
from collections.abc import Callable
from datetime import date
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar

import pytest
from kubernetes.client import V1JSONSchemaProps, V1ObjectMeta, V1PodTemplateSpec
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    Base64Bytes,
    BaseModel,
    Field,
    SecretStr,
    WithJsonSchema,
    computed_field,
    create_model,
    field_serializer,
)

from pyclientgo import Duration, Model, Quantity, Resource
from pyclientgo.manifests import Column, Immutable, Keyed, Rule, Scale, crd
from tests.manifests.field_types import Bucket, Colour, Git, Inline, text

T = TypeVar("T")


def resource(version="v1", **fields):
    spec = create_model("Spec", __base__=Model, **fields)
    model = create_model("Thing", __base__=Model, metadata=V1ObjectMeta, spec=spec)
    return Resource(f"example.com/{version}", "Thing", model=model)


def root_of(definition, version=0):
    return definition["spec"]["versions"][version]["schema"]["openAPIV3Schema"]


def spec_of(**fields):
    return root_of(crd(resource(**fields)))["properties"]["spec"]


def field_of(annotation, default=...):
    return spec_of(value=(annotation, default))["properties"]["value"]


def test_a_small_model_gives_a_whole_definition():
    class Spec(Model):
        """What is wanted."""

        size: int = Field(ge=1, description="How many.")
        from_: str = "a"

    class Database(Model):
        metadata: V1ObjectMeta
        spec: Spec
        status: dict[str, Any]

    spec = {
        "type": "object",
        "description": "What is wanted.",
        "required": ["size"],
        "properties": {
            "size": {"type": "integer", "minimum": 1, "description": "How many."},
            "from": {"type": "string", "default": "a"},
        },
    }
    properties = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
        "spec": spec,
        "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    }
    root = {"type": "object", "required": ["spec"], "properties": properties}
    names = {"kind": "Database", "listKind": "DatabaseList", "singular": "database"}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    assert crd(Resource("example.com/v1", "Database", model=Database), short_names=["db"]) == {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "databases.example.com"},
        "spec": {
            "group": "example.com",
            "names": names | {"plural": "databases", "shortNames": ["db"]},
            "scope": "Namespaced",
            "versions": [version | {"schema": {"openAPIV3Schema": root}}],
        },
    }


@pytest.mark.parametrize(
    "pair",
    [
        *("Policy policies", "Gateway gateways", "Ingress ingresses", "Sandbox sandboxes"),
        *("Redis redis", "Prometheus prometheuses", "DNS dnses", "Settings settings", "DB dbs"),
        *("SearchIndex searchindices", "Human humans", "Repo repoes", "Mesh meshes"),
        *("Analysis analyses", "Shelf shelves", "BareMetalData baremetaldata", "S3 s3s"),
    ],
)
def test_the_plural_is_guessed(pair):
    kind, plural = pair.split()
    assert crd(Resource("example.com/v1", kind))["spec"]["names"]["plural"] == plural


def test_any_version_may_give_the_plural_and_the_scope():
    old = Resource("example.com/v1", "Thing", plural="stuff", namespaced=False)
    spec = crd(resource("v2", size=int), old)["spec"]
    assert (spec["names"]["plural"], spec["scope"]) == ("stuff", "Cluster")
    assert [(v["name"], v["storage"]) for v in spec["versions"]] == [("v2", True), ("v1", False)]
    assert "subresources" not in spec["versions"][0]


class Stamped(Model):
    id: uuid.UUID = Field(default_factory=uuid.uuid4)


class Login(Model):
    password: SecretStr = SecretStr("hunter2")


class Expiring(Model):
    ttl: int | None = 60


@pytest.mark.parametrize(
    ("annotation", "default", "published"),
    [
        (bool, False, False),
        (Colour, Colour.BLUE, "dark blue"),
        (Quantity, Quantity("1024Mi"), "1Gi"),
        (Duration, Field(default="90s", validate_default=True), "1m30s"),
        (Base64Bytes, b"abcd", "YWJjZA=="),
        (set[str], {"b", "c", "a"}, ["a", "b", "c"]),
        (list[str], Field(default_factory=list), []),
        (list[Colour], Field(default_factory=lambda: [Colour.RED]), ["red"]),
        (Expiring, Field(default_factory=Expiring), {"ttl": 60}),
        (Expiring, Field(default_factory=lambda: Expiring(ttl=None)), {"ttl": None}),
        (int | None, None, None),
        (uuid.UUID, Field(default_factory=uuid.uuid4), None),
        (date, Field(default_factory=date.today), None),
        (int, Field(default_factory=lambda: os.getpid()), None),
        (str, Field(default_factory=lambda data: "a"), None),
        (Stamped, Stamped(), None),
        (list[Stamped], Field(default_factory=lambda: [Stamped()]), None),
        (SecretStr, SecretStr("hunter2"), None),
        (Login, Login(), None),
        (str, Field(default="", min_length=1), None),
        (Annotated[str, AfterValidator(str.lower)], "A", None),
        (float, float("inf"), None),
    ],
)
def test_a_default_is_published_only_if_storing_it_changes_nothing(annotation, default, published):
    schema = field_of(annotation, default)
    assert schema.get("default") == published and "hunter2" not in json.dumps(schema)


def test_a_default_is_serialised_without_running_the_hooks_of_its_model():
    class Spec(Model):
        host: str
        scheme: str = "https"

        @field_serializer("scheme")
        def _in_upper_case(self, scheme):
            return scheme.upper()

        def model_post_init(self, context):
            assert self.host

    model = create_model("Thing", __base__=Model, spec=Spec)
    spec = root_of(crd(Resource("example.com/v1", "Thing", model=model)))["properties"]["spec"]
    assert spec["properties"]["scheme"]["default"] == "HTTPS"


def test_a_field_is_nullable_only_where_absence_would_read_as_something_else():
    spec = spec_of(a=(int | None, 60), b=(int | None, None), c=int | None)
    assert [key for key, field in spec["properties"].items() if "nullable" in field] == ["a"]
    assert "required" not in spec


def test_only_the_spellings_that_were_asked_for_are_declared():
    assert spec_of(k8s_version=(str, "1"))["properties"] == {
        "k8sVersion": {"type": "string", "default": "1"}
    }
    both = Field(default="1", validation_alias=AliasChoices("k8sVersion", "k8SVersion"))
    # The default is not published. The server would fill it in under the new spelling, and that
    # would hide a value that is stored under the old one.
    assert spec_of(k8s_version=(str, both))["properties"] == {
        "k8sVersion": {"type": "string"},
        "k8SVersion": {"type": "string"},
    }
    assert list(spec_of(url=(str, Field(alias="serverURL")))["properties"]) == ["serverURL"]


def test_plain_generic_and_computed_fields_are_declared_as_they_are_written():
    class Box(BaseModel, Generic[T]):
        my_item: T

        @computed_field
        def size(self) -> int:
            return 1

    assert field_of(Box[bool])["properties"] == {
        "my_item": {"type": "boolean"},
        "size": {"type": "integer"},
    }


def test_a_schema_can_be_given_or_added_to():
    given = Annotated[str | list[str], WithJsonSchema({})]
    assert field_of(given) == {"x-kubernetes-preserve-unknown-fields": True}
    atomic = Field(json_schema_extra={"x-kubernetes-map-type": "atomic"})
    assert field_of(dict[str, str], atomic)["x-kubernetes-map-type"] == "atomic"


class Tree(Model):
    children: "list[Tree]" = Field(default_factory=list)


class Frozen(Model):
    name: Annotated[str, Immutable(), Field(max_length=63)]
    note: str | None = None


class Pair(NamedTuple):
    a: int
    b: int


class Flag(Model):
    text: bool


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        (Tree, r"spec\.value\.children .*Tree holds itself"),
        (V1JSONSchemaProps, r"spec\.value\.additionalItems "),
        (str | list[str], "array or string"),
        (Inline | Flag, r"spec\.value\.text .*boolean or string"),
        (Inline | dict[str, str], "a map or a model"),
        (Inline | Annotated[Git, Rule("true")], "members of a union differ"),
        (tuple[int, str], "one type"),
        (Pair, "named tuple"),
        (Callable[[], int], "JSON"),
        (None, "only be None"),
        (Annotated[int, Field(validation_alias=AliasPath("a", "b"))], "AliasPath"),
        (Annotated[int, Immutable], "parentheses"),
        (Annotated[Any, Immutable()], "any type"),
        (Annotated[list[Frozen], Field(max_length=9)], r"spec\.value\.name .*Keyed"),
        (Annotated[list[Frozen], Keyed("name")], r"spec\.value\.name .*too costly"),
        (Annotated[list[str], Keyed("name")], "list of models"),
        (Annotated[list[Frozen], Keyed("title")], "no key 'title'.*name, note"),
        (Annotated[list[Frozen], Keyed("note")], "never None"),
        *(
            (text(re.compile(pattern)), "RE2")
            for pattern in (r"(?=a)", r"(?<!a)b", r"(a)\1", r"(?P<n>a)(?P=n)", "a++", "(?>a)")
        ),
        *(
            (text(pattern), "RE2")
            for pattern in ("(?x)a b", "a{1001}", "(a{40}b){40}", "[a-z&&b]", "[a[b]]", r"\<a")
        ),
        (text(r"\p{Alphabetic}"), "RE2"),
    ],
)
def test_what_no_crd_can_express_is_named(annotation, message):
    with pytest.raises(ValueError, match=message) as raised:
        field_of(annotation)
    assert "spec.value" in str(raised.value) and "example.com/v1 Thing" in str(raised.value)


SIZED = resource(size=int, tags=list[str], kind=Literal["a"])


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([Inline], {}, "crd takes Resource"),
        ([SIZED, SIZED], {}, "twice"),
        ([SIZED, Resource("example.com/v2", "Other")], {}, "one kind"),
        ([Resource("apps/v1", "Deployment")], {}, "must be a domain"),
        (
            [Resource("a.b/v1", "A", plural="x"), Resource("a.b/v2", "A", plural="y")],
            {},
            "disagree",
        ),
        ([SIZED], {"short_names": "db"}, "takes a list"),
        ([SIZED], {"short_names": ["DB"]}, "lower-case"),
        ([SIZED], {"columns": {"Size": ".spec.sise"}}, "sise.*no version has"),
        ([SIZED], {"columns": {"Size": "{.spec.size"}}, "no version has"),
        ([SIZED], {"columns": {"Size": ".spec..size["}}, "not a path"),
        ([SIZED], {"columns": [".spec.size"]}, "list of Column"),
        ([SIZED], {"scale": True}, "Scale"),
        ([SIZED], {"scale": Scale(".spec.size")}, "no version has"),
        ([SIZED], {"scale": Scale(".spec.kind")}, "one integer under spec"),
        ([SIZED], {"selectable_fields": [".spec.tags"]}, "cannot be selectable"),
    ],
)
def test_bad_arguments_are_explained(arguments, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        crd(*arguments, **options)


def test_each_version_gets_the_columns_whose_fields_it_has():
    columns = [
        Column("Size", "spec.size", description="How many", wide=True),
        Column("Size", ".spec.count"),
        Column("Age", ".metadata.creationTimestamp"),
    ]
    new, old = crd(SIZED, resource("v0", count=Quantity), columns=columns)["spec"]["versions"]
    age = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}
    size = {"name": "Size", "type": "integer", "jsonPath": ".spec.size"}
    assert new["additionalPrinterColumns"] == [
        size | {"description": "How many", "priority": 1},
        age,
    ]
    assert old["additionalPrinterColumns"] == [
        {"name": "Size", "type": "string", "jsonPath": ".spec.count"},
        age,
    ]


def test_a_definition_too_large_for_kubectl_is_reported(caplog):
    crd(resource(a=V1PodTemplateSpec, b=V1PodTemplateSpec))
    assert not caplog.records
    crd(resource(**dict.fromkeys("abcdefgh", V1PodTemplateSpec)))
    assert "--server-side" in caplog.text


def everything():
    sets = {
        "words": (set[str], set("abcdefg")),
        "amounts": (set[Quantity], {Quantity(f"{n}Gi") for n in (1, 2, 10)}),
        "colours": (frozenset[Colour], frozenset(Colour)),
    }
    kind = resource(pod=V1PodTemplateSpec, source=Git | Bucket, id=(Stamped, Stamped()), **sets)
    return json.dumps(crd(kind, categories={"a", "b", "c", "d"}))


def test_the_output_is_the_same_in_every_process():
    command = [sys.executable, "-c", f"from {__name__} import everything; print(everything())"]
    for seed in ("1", "2"):
        printed = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed})
        assert printed.decode().strip() == everything()


@pytest.mark.parametrize("fields", [{"engine": str}, {"flavour": str}])
def test_a_version_that_lacks_an_immutable_marker_is_warned_of(caplog, fields):
    marked, plain = resource("v2", engine=Annotated[str, Immutable()]), resource(**fields)
    crd(marked, plain)
    crd(plain, marked)
    assert len(caplog.messages) == 2
    assert all(
        "spec.engine of Thing is Immutable in v2 but not in v1" in m for m in caplog.messages
    )


def test_versions_that_agree_on_what_is_immutable_are_not_warned_of(caplog):
    crd(*(resource(version, engine=Annotated[str, Immutable()]) for version in ("v1", "v2")))
    assert not caplog.messages


@pytest.mark.parametrize(
    ("kind", "low", "least", "high"),
    [(Quantity, "1Mi", "1Gi", "2Gi"), (Duration, "1s", "5s", "9s")],
)
def test_bounds_on_quantities_and_durations_hold_in_the_model_alone(kind, low, least, high):
    bounded = Annotated[kind | None, Field(ge=kind(least), lt=kind(high))]
    model = create_model("Spec", __base__=Model, value=bounded)
    for outside in (low, high):
        with pytest.raises(ValueError, match=r"Input should be (greater|less) than"):
            model(value=outside)
    assert model(value=None).value is None
    assert model(value=least).model_dump() == {"value": kind(least)}
    assert model(value=least).model_dump(mode="json") == {"value": least}
    assert field_of(bounded, kind(least)) == field_of(kind | None, kind(least))
