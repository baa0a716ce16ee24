"""What a patch sends of values whose unset fields are hard to tell from those that were set."""

import dataclasses
import secrets
from typing import Annotated, Any

import pytest
from pydantic import ConfigDict, Field, PrivateAttr, computed_field, field_validator
from typing_extensions import TypedDict

from pyclientgo import Model, Quantity, Resource


class Auth(Model):
    token: str = ""
    user: str = ""


class Random(Model):
    replicas: int = 1
    auth: Auth = Field(default_factory=lambda: Auth(token=secrets.token_hex()))
    keys: list[str] = Field(default_factory=lambda: [secrets.token_hex()])


def test_a_default_that_differs_each_time_is_left_out_with_a_warning(patched, caplog):
    stored = {"auth": {"token": "t"}, "keys": ["k"]}
    assert patched(stored, Random(replicas=2)) == stored | {"replicas": 2}
    assert "spec.auth is not sent" in caplog.text and "spec.keys is not sent" in caplog.text


def test_such_a_default_is_sent_if_it_was_surely_edited(patched, caplog):
    spec = Random()
    spec.auth.user = "me"
    spec.keys.append("mine")
    result = patched({"keys": ["k"]}, spec)
    assert (result["auth"]["user"], result["keys"], caplog.messages) == ("me", spec.keys, [])


def test_an_update_keeps_an_edit_to_such_a_default(kube_client, kube_namespace, pools, caplog):
    class Spec(Model):
        inner: Random = Field(default_factory=Random)

    class Pool(Model):
        spec: Spec

    kind = Resource(pools.api_version, "Pool", model=Pool)
    body = {"metadata": {"name": "p"}, "spec": {"other": 1}}
    pool = kube_client.create(kind, body, namespace=kube_namespace)
    pool.spec.inner.keys[0] = "mine"
    assert kube_client.update(pool).field("spec", "inner", "keys") == ["mine"]
    assert caplog.messages == []


class Validated(Model):
    sizes: list[Quantity] = Field(["1Gi"], validate_default=True)
    hosts: list[str] = Field("a,b", validate_default=True)

    @field_validator("hosts", mode="before")
    @classmethod
    def split(cls, value):
        return value.split(",") if isinstance(value, str) else value


@pytest.mark.parametrize(
    ("edit", "changed"),
    [("pass", {}), ("spec.hosts.pop()", {"hosts": ["a"]}), ("spec.sizes.clear()", {"sizes": []})],
)
def test_a_validated_default_is_sent_only_if_it_was_edited(patched, caplog, edit, changed):
    stored, spec = {"sizes": ["9Gi"], "hosts": ["z"]}, Validated()
    exec(edit, {"spec": spec})
    assert (patched(stored, spec), caplog.messages) == (stored | changed, [])


def test_a_validated_default_of_a_frozen_model_is_left_out(patched, caplog):
    class Frozen(Validated):
        model_config = ConfigDict(frozen=True)

    assert patched({"hosts": ["z"]}, Frozen(sizes=[])) == {"hosts": ["z"], "sizes": []}
    assert caplog.messages == []


class Range(Model):
    low: int = 1
    high: int = 2

    @computed_field
    @property
    def grand_total(self) -> int:
        return self.low + self.high


class Outer(Model):
    range: Range

    @computed_field
    @property
    def top(self) -> int:
        return self.range.high


@pytest.mark.parametrize(
    ("given", "total", "top"), [({"low": 5}, 30, 20), ({"low": 5, "high": 6}, 11, 6)]
)
def test_a_field_computed_from_an_unsent_default_is_left_out(patched, caplog, given, total, top):
    stored = {"range": {"low": 10, "high": 20, "grandTotal": 30}, "top": 20}
    result = patched(stored, Outer(range=Range(**given)))
    assert (result["range"]["grandTotal"], result["top"]) == (total, top)
    for path in ("spec.range.grandTotal", "spec.top"):
        assert (f"{path} is not sent" in caplog.text) == ("high" not in given)


class Health(Model):
    ready: int = 0
    wanted: int = 0
    parts: dict[str, Range] | None = None
    _first: int = PrivateAttr()

    def model_post_init(self, context):
        self._first = self.ready


@pytest.mark.parametrize(
    ("formula", "given", "expected"),
    [
        ("None if it.ready == it.wanted else 'degraded'", {"ready": 3, "wanted": 3}, None),
        ("100 * it.ready // it.wanted", {"ready": 3}, "old"),
        ("len(it.model_dump(exclude={'result'}))", {"ready": 3}, "old"),
        ("it._first", {"wanted": 3}, "old"),
        ("it.parts['a'].high", {"parts": {"a": Range(low=0)}}, "old"),
        ("it.parts['a'].low", {"parts": {"a": Range(low=0)}}, 0),
        ("secrets.token_hex()", {}, "new"),
    ],
)
def test_a_computed_field_is_sent_if_it_follows_from_the_patch(
    patched, caplog, formula, given, expected
):
    class Own(Health):
        @computed_field
        @property
        def result(self) -> Any:
            return eval(formula, {"it": self, "secrets": secrets})

    result = patched({"result": "old"}, Own(**given)).get("result")
    assert len(result) == 64 if expected == "new" else result == expected
    assert ("spec.result is not sent" in caplog.text) == (expected == "old")


def test_a_default_that_was_made_from_a_field_that_has_changed_is_left_out(patched, caplog):
    class Own(Model):
        name: str = "a"
        hosts: list[str] = Field(default_factory=lambda fields: [fields["name"]])

    spec = Own()
    spec.name = "b"
    assert patched({"hosts": ["mine"]}, spec) == {"name": "b", "hosts": ["mine"]}
    assert "spec.hosts is not sent" in caplog.text


@dataclasses.dataclass
class Backup:
    keep: int = 1
    cron_line: str | None = "daily"
    note: str | None = None


class Tls(TypedDict, total=False):
    ca_cert: str | None
    key: str | None


class Spec(Model):
    backup: Backup | None = None
    backups: dict[str, Backup] | None = None
    tls: Tls | None = None


STORED = {"keep": 9, "cronLine": "hourly", "note": "n"}


@pytest.mark.parametrize("spec", [Spec(backup=Backup(keep=7)), {"backup": Backup(keep=7)}])
def test_the_defaults_of_a_dataclass_are_warned_about(patched, caplog, spec):
    assert patched({"backup": STORED}, spec)["backup"]["keep"] == 7
    warning = (
        "spec.backup is a dataclass, so this patch cannot tell whether you set cron_line, note"
    )
    assert warning in caplog.text


def test_none_removes_a_member_of_a_typed_dict_or_a_dataclass(patched, caplog):
    stored = {"tls": {"caCert": "c", "key": "k"}, "backups": {"a": STORED}}
    spec = Spec(tls={"ca_cert": None}, backups={"a": Backup(keep=7, cron_line=None, note="m")})
    assert patched(stored, spec) == {
        "tls": {"key": "k"},
        "backups": {"a": {"keep": 7, "note": "m"}},
    }
    assert caplog.messages == []


def test_a_none_default_of_a_dataclass_in_a_model_removes_nothing(patched):
    assert patched({"backup": STORED}, Spec(backup=Backup(7, "x")))["backup"]["note"] == "n"


@pytest.mark.parametrize("key", ["cron-line", "when"])
def test_an_alias_does_not_change_which_none_removes_a_member(patched, key):
    @dataclasses.dataclass
    class Job:
        keep: int
        cron_line: Annotated[str | None, Field(serialization_alias=key)] = None
        note: Annotated[str | None, Field(serialization_alias="remark")] = "n"

    class Jobs(Model):
        job: Job

    stored = {"job": {"keep": 9, key: "hourly", "remark": "r"}}
    assert patched(stored, Jobs(job=Job(7, note=None)))["job"] == {"keep": 7, key: "hourly"}


def test_none_removes_a_stored_member_of_a_decoded_dataclass(
    kube_client, kube_namespace, pools, caplog
):
    class Pool(Model):
        spec: Spec

    kind = Resource(pools.api_version, "Pool", model=Pool)
    body = {"metadata": {"name": "p"}, "spec": {"backup": STORED}}
    pool = kube_client.create(kind, body, namespace=kube_namespace)
    pool.spec.backup.note = None
    result = kube_client.patch(kind, pool.key, {"spec": pool.spec})
    assert result.field("spec", "backup") == {"keep": 9, "cronLine": "hourly"}
    assert caplog.messages == []
