"""A value is stored the same way by every verb and form of body, or else the write raises."""

import asyncio
import base64
import dataclasses
import logging
import math
import os
import random
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any, Literal

import msgspec
import pytest
from kubernetes.client import (
    V1ConfigMap,
    V1Container,
    V1Deployment,
    V1EphemeralContainer,
    V1Lease,
    V1LeaseSpec,
    V1ObjectMeta,
    V1Pod,
    V1Secret,
)
from pydantic import BaseModel, Field, SecretStr, create_model, model_serializer

from pyclientgo import (
    Duration,
    Model,
    Object,
    Quantity,
    Resource,
    encode_secret_data,
    errors,
)
from tests.support.crds import crd

GROUP = "values.example.com"
SEEDS = int(os.environ.get("PYCLIENTGO_SEEDS", 25))
NOON = datetime(2025, 1, 1, 12, tzinfo=UTC)


class Rolling(Model):
    type: Literal["Rolling"] = "Rolling"


class Recreate(Model):
    type: Literal["Recreate"] = "Recreate"


class Spec(Model):
    image: str | None = None
    ttl: int | None = 60
    value: Any = None
    when: datetime | None = None
    ratio: float | None = None
    k8s_version: str | None = None
    strategy: Rolling | Recreate | None = None


class Thing(Model):
    metadata: V1ObjectMeta | None = None
    spec: Spec


class OwnConfigMap(BaseModel):
    metadata: V1ObjectMeta | None = None
    data: dict[str, Any] | None = None


THINGS = Resource(f"{GROUP}/v1", "Thing", model=Thing)
DICT_THINGS = Resource(f"{GROUP}/v1", "Thing")
STRICT = Resource(f"{GROUP}/v1", "Strict", model=Thing)
DICT_MAPS = Resource("v1", "ConfigMap")
OWN_MAPS = Resource("v1", "ConfigMap", model=OwnConfigMap)


@pytest.fixture(scope="module", autouse=True)
def kinds(control_plane):
    strict = crd("Strict", GROUP)
    fields = {"image": {"type": "string"}, "ttl": {"type": "integer"}}
    fields["items"] = {"type": "array", "items": {"type": "object", "properties": dict(fields)}}
    strict["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {
        "type": "object",
        "properties": {"spec": {"type": "object", "properties": fields}},
    }
    control_plane.install_crds(crd("Thing", GROUP), strict)


@pytest.fixture
def client(control_plane, kube_namespace):
    with control_plane.client(namespace=kube_namespace) as client:
        yield client


def named(name, **rest):
    return {"metadata": {"name": name}, **rest}


def assign(holder, key, value):
    if isinstance(holder, dict):
        holder[key] = value
    else:
        # Bypass validation, as a model without `validate_assignment` would.
        vars(holder)[key] = value
        holder.model_fields_set.add(key)


def outcomes(client, name, section, key, value, forms):
    """Write `section.key` in every way, and return what each way stored or that it raised.

    `forms` holds the functions that build the bodies.
    """
    found, count = {}, 0
    for form, (kind, build) in forms.items():
        builtin = kind.api_version == "v1"
        for verb in ("create", "apply", "merge", "json", "update", *["strategic"] * builtin):
            own, count = f"{name}-{count}", count + 1
            if verb not in ("create", "apply"):
                obj = client.create(kind, named(own, **{section: {key: "old"}}))
            try:
                if verb == "create":
                    obj = client.create(kind, build(own))
                elif verb == "apply":
                    obj = client.apply(kind, build(own), field_manager="test")
                elif verb == "update":
                    assign(
                        obj.model[section] if form == "dict" else getattr(obj.model, section),
                        key,
                        value,
                    )
                    obj = client.update(obj)
                elif verb == "json":
                    body = build(own)
                    part = body[section] if form == "dict" else getattr(body, section)
                    operation = {"op": "replace", "path": f"/{section}", "value": part}
                    obj = client.patch(kind, own, [operation], type="json")
                else:
                    obj = client.patch(kind, own, build(own), type=verb)
                found[form, verb] = obj.field(section, key)
            except (ValueError, TypeError) as error:
                assert f"{section}.{key}" in str(error)
                found[form, verb] = "raises"
    return found


def as_text(client, name, value):
    def model(cls):
        return lambda own: cls.model_construct(metadata=V1ObjectMeta(name=own), data={"k": value})

    forms = {
        "dict": (DICT_MAPS, lambda own: named(own, data={"k": value})),
        "official": (Resource.of(V1ConfigMap), model(V1ConfigMap)),
        "own": (OWN_MAPS, model(OwnConfigMap)),
    }
    return outcomes(client, name, "data", "k", value, forms)


def as_json(client, name, value):
    forms = {
        "dict": (DICT_THINGS, lambda own: named(own, spec={"value": value})),
        "own": (THINGS, lambda own: Thing(metadata=V1ObjectMeta(name=own), spec=Spec(value=value))),
    }
    return outcomes(client, name, "spec", "value", value, forms)


def assert_all(found, expected):
    wrong = {path: v for path, v in found.items() if repr(v) != repr(expected)}
    assert wrong == {}, f"expected {expected!r}"


AWKWARD = [
    *"\x00\x07\t\n\r\x1b\x7f\x80\x85\x9f\xa0\u2028\u2029\ufeff\ufffd\ufffe\uffff\U0001f600\U0010ffff",
    *(
        "  ",
        "\\",
        '"',
        "'",
        "#",
        ": ",
        "- ",
        "---",
        "<<",
        "&a",
        "*a",
        "!!",
        "%",
        "\\u0041",
        "<",
        "é",
    ),
    *("null", "~", "yes", "0o7", "1e3", "2025-01-01"),
]


def awkward_text(generator):
    return "".join(generator.choices(AWKWARD, k=generator.randrange(6)))


def awkward_json(generator, depth=2):
    """Return a random value, and the JSON that should be stored for it."""
    match generator.randrange(6 if depth else 4):
        case 0 | 1:
            return (awkward_text(generator),) * 2
        case 2:
            numbers = [0, -1, 2**53 + 1, 2**63 - 1, -(2**63), 0.1, 1e-7, 1.5e300, 5e-324, True]
            return (generator.choice(numbers),) * 2
        case 3:
            return generator.choice(MEANINGS)
        case 4:
            pairs = [awkward_json(generator, depth - 1) for _ in range(generator.randrange(3))]
            return tuple(value for value, _ in pairs), [meant for _, meant in pairs]
    members = {awkward_text(generator): awkward_json(generator, depth - 1) for _ in range(2)}
    ordered = sorted(members.items(), key=lambda item: item[0])
    return {k: pair[0] for k, pair in members.items()}, {k: pair[1] for k, pair in ordered}


MEANINGS = [
    (NOON, "2025-01-01T12:00:00Z"),
    (NOON.replace(microsecond=5), "2025-01-01T12:00:00.000005Z"),
    (NOON.astimezone(timezone(timedelta(hours=2))), "2025-01-01T14:00:00+02:00"),
    (NOON.astimezone(timezone(timedelta(seconds=30))), "2025-01-01T12:00:00Z"),
    (Quantity("1024Mi"), "1Gi"),
    (Duration("90m"), "1h30m0s"),
    (Decimal("0.10"), "0.10"),
    (SecretStr("hunter2"), "hunter2"),
]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_awkward_values_are_stored_alike_by_every_path(client, seed):
    generator = random.Random(seed)
    text = awkward_text(generator)
    given, meant = generator.choice(
        [(text, text), (text.encode(), text), generator.choice(MEANINGS)]
    )
    assert_all(as_text(client, "text", given), meant)
    given, meant = awkward_json(generator)
    assert_all(as_json(client, "json", given), meant)


def test_every_awkward_character_survives(client):
    text = " ".join(["a \u2028 b", "a\x7fb", *AWKWARD])
    assert_all(as_text(client, "text", text), text)
    assert_all(as_json(client, "json", {text: [text]}), {text: [text]})


@pytest.mark.parametrize(
    "value",
    [
        math.nan,
        [-math.inf],
        2**63,
        NOON.replace(tzinfo=None),
        "\ud800",
        {1: 1, "1": 2},
        {None: 1},
        object(),
    ],
    ids=["nan", "infinity", "huge", "naive", "surrogate", "same-key", "null-key", "object"],
)
def test_what_cannot_be_stored_is_refused_by_every_path(client, value):
    assert_all(as_json(client, "json", value), "raises")


def test_bytes_that_are_no_text_are_refused_in_a_text_field(client):
    assert_all(as_text(client, "text", b"\xff"), "raises")


def test_none_means_absent_by_every_path(client):
    assert_all(as_text(client, "text", None), None)
    assert_all(as_json(client, "json", None), None)


@pytest.mark.parametrize("field", [{"when": NOON.replace(tzinfo=None)}, {"ratio": math.nan}])
def test_a_typed_field_is_held_to_the_same_rules(client, field):
    with pytest.raises(ValueError, match=f"spec.{next(iter(field))} is"):
        client.create(THINGS, named("a", spec=Spec(**field)))


def test_a_body_that_holds_itself_is_refused(client):
    body = named("a")
    body["spec"] = body
    with pytest.raises(ValueError, match="holds itself"):
        client.create(DICT_THINGS, body)


def test_a_time_that_was_stored_with_no_zone_does_not_stop_other_edits(client):
    thing = client.create(THINGS, named("a", spec={"when": "2025-01-01T12:00:00"}))
    thing.spec.image = "b"
    assert client.update(thing).field("spec") == {"when": "2025-01-01T12:00:00", "image": "b"}


# None


def test_none_in_a_patch_removes_the_field_under_any_spelling(client):
    client.create(THINGS, named("a", spec={"image": "a", "ttl": 5, "k8SVersion": "1"}))
    patched = client.patch(THINGS, "a", {"spec": Spec(image=None, k8s_version=None)})
    assert patched.field("spec") == {"ttl": 5}


def test_a_patch_removes_what_a_model_leaves_out_by_itself(client):
    class Sparse(Model):
        args: list[str] = Field(exclude_if=lambda args: not args)

    class Tidy(Model):
        image: str | None

        @model_serializer(mode="wrap")
        def without_nones(self, dump):
            return {key: value for key, value in dump(self).items() if value is not None}

    client.create(DICT_THINGS, named("a", spec={"args": ["x"], "image": "a"}))
    assert client.patch(DICT_THINGS, "a", {"spec": Sparse(args=[])}).spec == {"image": "a"}
    assert client.patch(DICT_THINGS, "a", {"spec": Tidy(image=None)}).spec == {}


def test_none_in_place_of_a_default_is_checked_inside_a_list_too(client):
    model = create_model("Listed", __base__=Model, spec=dict[str, list[Spec]])
    kind = Resource(f"{GROUP}/v1", "Strict", model=model)
    client.create(kind, named("a", spec={}))
    with pytest.raises(ValueError, match=r"spec\.items\.0\.ttl is None"):
        client.patch(kind, "a", {"spec": {"items": [Spec(ttl=None)]}})


def test_a_patch_gives_the_tag_of_a_union(client):
    client.create(THINGS, named("a", spec={"strategy": {"type": "Rolling"}}))
    patched = client.patch(THINGS, "a", {"spec": Spec(strategy=Recreate())})
    assert patched.spec.strategy == Recreate()


def test_none_in_a_strategic_patch_clears_a_field_of_a_list_item(client):
    container = {"name": "a", "image": "a", "args": ["x"]}
    pod = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": pod}
    client.create(V1Deployment, named("a", spec=spec))
    body = {"spec": {"template": {"spec": {"containers": [V1Container(name="a", args=None)]}}}}
    [patched] = client.patch(
        V1Deployment, "a", body, type="strategic"
    ).spec.template.spec.containers
    assert (patched.image, patched.args) == ("a", None)

    partial = create_model("Partial", __base__=Model, name=str, image=(str, "default"))
    body["spec"]["template"]["spec"]["containers"] = [partial(name="a")]
    patched = client.patch(V1Deployment, "a", body, type="strategic")
    assert patched.spec.template.spec.containers[0].image == "a"


def test_the_nones_that_from_dict_fills_in_remove_nothing(client, caplog):
    client.create(V1ConfigMap, {"metadata": {"name": "a", "labels": {"a": "b"}}})
    patched = client.patch(V1ConfigMap, "a", V1ConfigMap.from_dict({"data": {"k": "v"}}))
    assert (patched.labels, patched.model.data) == ({"a": "b"}, {"k": "v"})
    assert "as by from_dict" in caplog.text


def test_none_in_place_of_a_default_is_read_back_where_the_server_keeps_nulls(client):
    thing = client.create(THINGS, named("a", spec={"ttl": 5}))
    thing.spec.ttl = None
    assert client.update(thing).spec.ttl is None
    assert client.create(THINGS, named("b", spec=Spec(ttl=None))).spec.ttl is None
    with pytest.raises(ValueError, match=r"spec\.ttl is None, but would be read back"):
        client.patch(THINGS, "a", {"spec": Spec(ttl=None)})


def test_none_in_place_of_a_default_is_refused_where_it_does_not(client):
    thing = client.create(STRICT, named("a", spec={"ttl": 5}))
    thing.spec.ttl, thing.spec.image = None, "b"
    for write in (
        lambda: client.update(thing),
        lambda: client.create(STRICT, named("b", spec=Spec(ttl=None))),
    ):
        with pytest.raises(ValueError, match=r"spec\.ttl is None, but would be read back"):
            write()
    assert [obj.field("spec") for obj in client.list(STRICT, namespace=client.namespace)] == [
        {"ttl": 5}
    ]


def test_a_null_in_free_form_json_is_kept_and_one_among_labels_is_left_out(client):
    body = {"metadata": {"name": "a", "labels": {"a": None}}, "spec": {"value": {"x": None}}}
    thing = client.create(THINGS, body)
    assert (thing.labels, thing.spec.value) == ({}, {"x": None})
    with pytest.raises(ValueError, match=r"metadata\.finalizers\.0 is None"):
        client.create(THINGS, {"metadata": {"name": "b", "finalizers": [None]}})
    with pytest.raises(ValueError, match="use the operation 'remove'"):
        client.patch(
            THINGS, "a", [{"op": "add", "path": "/metadata/labels/a", "value": None}], type="json"
        )


# Times and bytes


@pytest.mark.parametrize("spec", [{"renewTime": NOON}, V1LeaseSpec(renew_time=NOON)])
def test_a_whole_second_is_a_valid_renew_time(client, spec):
    operation = {"op": "replace", "path": "/spec/renewTime", "value": NOON}
    for lease in (
        client.create(V1Lease, named("a", spec=spec)),
        client.apply(V1Lease, named("b", spec=spec), field_manager="test"),
        client.patch(V1Lease, "a", {"spec": spec}),
        client.patch(V1Lease, "a", [operation], type="json"),
    ):
        assert lease.spec.renew_time == NOON


def secret(name, **fields):
    return V1Secret(metadata=V1ObjectMeta(name=name), **fields)


def test_raw_bytes_in_a_dict_and_base64_in_a_model_keep_their_meanings(client, caplog):
    plain = client.create(V1Secret, named("a", data={"k": b"abcd1234", "raw": b"\xff"}))
    assert dict(plain.secret_data) == {"k": b"abcd1234", "raw": b"\xff"} and not caplog.records
    encoded = client.create(V1Secret, secret("b", data={"k": base64.b64encode(b"hunter2")}))
    assert encoded.secret_data["k"] == b"hunter2"


@pytest.mark.parametrize(
    "body",
    [
        secret("one", data={"k": b"abcd1234"}),
        named("two", data={"k": base64.b64encode(b"abcd1234")}),
    ],
)
def test_the_doubtful_forms_warn_without_quoting_the_secret(client, caplog, body):
    client.create(V1Secret, body)
    [record] = caplog.records
    assert record.levelno == logging.WARNING and "data.k" in record.message
    assert "encode_secret_data" in record.message
    assert "abcd1234" not in record.message and "YWJjZDEyMzQ" not in record.message


def test_raw_bytes_in_a_model_are_refused_without_being_quoted(client):
    with pytest.raises(ValueError, match=r"data\.k must be base64") as caught:
        client.create(V1Secret, secret("a", data={"k": b"hunter2!"}))
    assert "hunter2" not in str(caught.value)


def test_the_plain_way_with_secrets_needs_no_guess(client, caplog):
    values = {"password": b"abcd1234", "looks": b"YQ==", "raw": b"\xff\x00", "empty": b""}
    for body in (
        named("a", data=encode_secret_data(values)),
        secret("b", data=encode_secret_data(values)),
    ):
        assert dict(client.create(V1Secret, body).secret_data) == values
    for kind in (V1Secret, Resource("v1", "Secret")):
        view = client.create(kind, {"metadata": {"generateName": "s-"}})
        view.secret_data.update(values, text="é")
        del view.secret_data["raw"]
        stored = client.update(view).secret_data
        assert dict(stored) == {
            "password": b"abcd1234",
            "looks": b"YQ==",
            "empty": b"",
            "text": "é".encode(),
        }
        assert "abcd" not in repr(stored)
    assert not caplog.records


def test_bytes_follow_the_type_of_their_field(client, caplog):
    body = named("a", stringData={"k": b"abcd"})
    body["metadata"]["labels"] = {"a": b"b"}
    stored = client.create(V1Secret, body)
    assert (stored.secret_data["k"], stored.labels) == (b"abcd", {"a": "b"})
    assert client.create(V1ConfigMap, named("a", binaryData={"k": b"\xff"})).model.binary_data == {
        "k": "/w=="
    }
    assert client.create(THINGS, named("a", spec={"image": b"abcd"})).spec.image == "abcd"
    assert not caplog.records
    assert client.create(DICT_THINGS, named("b", spec={"blob": b"\xff"})).spec == {"blob": "/w=="}
    assert "spec.blob are sent as base64" in caplog.text


# Sending a view twice


def test_undoing_an_edit_that_was_sent_is_not_taken_for_no_edit(client):
    thing = client.create(THINGS, named("a", spec={"image": "a"}))
    thing.spec.image = "b"
    client.update(thing, dry_run=True)
    thing.spec.image = "a"
    assert client.update(thing).resource_version == thing.resource_version
    thing.spec.image = "b"
    client.update(thing)
    thing.spec.image = "a"
    with pytest.raises(errors.Conflict):
        client.update(thing)


def test_the_answer_of_a_dry_run_is_not_taken_for_what_is_stored(client):
    thing = client.create(THINGS, named("a", spec={"image": "a"}))
    thing.spec.image = "b"
    client.update(client.update(thing, dry_run=True))
    assert client.get(THINGS, "a").spec.image == "b"


def test_an_update_of_a_view_that_no_server_gave_says_that_it_sends_nothing(client, caplog):
    body = client.create(THINGS, named("a", spec={"image": "a"})).to_dict()
    client.update(Object.of(THINGS, body | {"spec": {"image": "b"}}))
    assert "update sent nothing" in caplog.text


def test_applying_empty_labels_again_changes_nothing(client):
    body = {"metadata": {"name": "a", "labels": {"a": "b"}}, "spec": {"image": "a"}}
    client.apply(THINGS, body, field_manager="test")
    body["metadata"] |= {"labels": {}, "finalizers": []}
    first, second = (client.apply(THINGS, body, field_manager="test") for _ in range(2))
    assert first.labels == {} and first.resource_version == second.resource_version


def test_a_coroutine_sends_its_body_as_it_was_when_the_method_was_called(client):
    async def write_all():
        body, tasks = {"metadata": V1ObjectMeta(), "data": {}}, []
        for number in range(40):
            body["metadata"].name = body["data"]["k"] = f"m{number}"
            tasks.append(asyncio.create_task(client.aio.create(V1ConfigMap, body)))
        return await asyncio.gather(*tasks)

    written = [(obj.name, obj.model.data["k"]) for obj in asyncio.run(write_all())]
    assert written == [(f"m{number}",) * 2 for number in range(40)]


@pytest.mark.parametrize(
    "cls",
    [
        dataclasses.make_dataclass("Data", ["k"]),
        dataclasses.make_dataclass("Data", ["k"], slots=True),
        msgspec.defstruct("Data", ["k"]),
    ],
)
def test_a_coroutine_copies_a_dataclass_or_a_struct_too(client, cls):
    async def write():
        data = cls("before")
        call = client.aio.create(V1ConfigMap, named("a", data=data))
        data.k = "after"
        return await call

    assert asyncio.run(write()).model.data == {"k": "before"}


def test_edits_that_a_subresource_does_not_take_are_warned_about(client, caplog):
    pod = client.create(V1Pod, named("a", spec={"containers": [{"name": "a", "image": "a"}]}))
    pod.spec.ephemeral_containers = [V1EphemeralContainer(name="debug", image="b")]
    pod.spec.containers[0].image = "b"
    client.subresource(V1Pod, "a", "ephemeralcontainers").update(pod)
    [message] = caplog.messages
    assert "ignored the edits to spec.containers.0.image" in message
