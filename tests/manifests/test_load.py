import copy
import json
import pickle
import pprint

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pyclientgo import Client, Resource, _yaml, load_manifests
from pyclientgo.errors import ConfigError, DecodeError
from tests.manifests.samples import head, thing, write
from tests.support.crds import crd

PASSWORD = "hunter2hunter2"
SECRET = f"""\
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: shop
stringData:
  password: {PASSWORD}
"""


@pytest.fixture
def load(tmp_path):
    return lambda content: load_manifests(write(tmp_path / "app.yaml", content))


@pytest.fixture(params=["libyaml", "pure Python"])
def either_parser(request, monkeypatch):
    if request.param == "pure Python":
        monkeypatch.setattr(_yaml._documents, "_Parser", yaml.BaseLoader)


def assert_keeps_the_secret(error):
    while error:
        assert PASSWORD not in f"{error} {error!r}"
        error = error.__cause__ or error.__context__


def test_applying_stores_what_kubectl_stores(control_plane, kube_client, kube_namespace, tmp_path):
    control_plane.install_crds(crd("Thing", "manifests.example.com"))
    spec = "spec: {v: =, on: push, mode: 0o644, day: 2024-01-31, at: 12:30, size: 1e3}\n"
    text = head().replace("example.com", "manifests.example.com") + spec
    path = write(tmp_path / "thing.yaml", text)
    (manifest,) = load_manifests(path)
    manifest["metadata"]["name"] = "ours"
    ours = kube_client.apply(
        manifest.resource, manifest, field_manager="test", namespace=kube_namespace
    )
    theirs = control_plane.kubectl("apply", "-n", kube_namespace, "-f", path, "-o", "json")
    expected = {"v": "=", "true": "push", "mode": 420, "day": "2024-01-31", "at": "12:30"}
    assert ours.field("spec") == json.loads(theirs)["spec"] == expected | {"size": 1000}


def test_a_manifest_knows_its_kind_and_its_place(load, tmp_path):
    items = "items:\n- metadata: {name: a}\n\n- metadata: {name: b}\n"
    manifests = load(f"# top\n{SECRET}---\napiVersion: v1\nkind: PodList\n{items}")
    pods = Resource("v1", "Pod")
    assert [m.resource for m in manifests] == [Resource("v1", "Secret"), pods, pods]
    assert [m.line for m in manifests] == [2, 13, 15]
    assert {m.path for m in manifests} == {tmp_path / "app.yaml"}
    as_json = json.dumps(thing())
    assert [m.line for m in load(f"\n{as_json}\n\n{as_json}\n{as_json}")] == [2, 4, 5]
    assert [m.line for m in load(f"\n{as_json}\n---\n{head()}")] == [2, 4]


def test_a_manifest_never_shows_its_body(load, tmp_path):
    (secret,) = load(SECRET)
    shown = f"<Manifest v1 Secret shop/db from {tmp_path / 'app.yaml'}:1>"
    assert {repr(secret), str(secret), f"{secret}", pprint.pformat(secret, width=9)} == {shown}
    secret["metadata"]["name"] = secret["stringData"]
    assert PASSWORD not in repr(secret)


def test_a_manifest_can_be_copied_and_pickled(load):
    (secret,) = load(SECRET)
    for twin in (copy.copy(secret), copy.deepcopy(secret), pickle.loads(pickle.dumps(secret))):
        assert (twin, repr(twin), twin.resource) == (secret, repr(secret), secret.resource)


def test_editing_an_aliased_value_changes_one_place(load):
    (manifest,) = load(head() + "a: &x {list: [1]}\nb: *x\nc: {<<: *x}\n")
    manifest["a"]["list"].append(2)
    assert manifest["b"] == manifest["c"] == {"list": [1]}


def test_an_object_may_have_a_field_called_items(load):
    assert load(head() + "items: [apple]\n") == [thing(items=["apple"])]


def test_a_forgotten_separator_is_logged(load, caplog):
    load(head() + "a: &x {p: 1}\nb: {<<: *x, p: 2}\n")
    assert not caplog.messages
    assert load(head("a") + head("b")) == [thing("b")]
    (message,) = caplog.messages
    assert message.endswith("app.yaml, line 4: a repeated key replaces the earlier one")


def test_nothing_to_load(load, tmp_path):
    write(tmp_path / "deploy/base/a.yaml", head())
    with pytest.raises(FileNotFoundError, match=r"deploy has no .json, .yaml, .yml.*recursive"):
        load_manifests(tmp_path / "deploy")
    with pytest.raises(FileNotFoundError, match="typo"):
        load_manifests(str(tmp_path / "typo"))
    with pytest.raises(ValueError, match="path is empty"):
        load_manifests("")
    assert load("") == load("# nothing yet") == load("---\n---\n") == []


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("password: ", 'password: "', r"line 1[23], .*starts on line 11"),
        ("password: ", "password: *", "line 11, column 13: the alias has no anchor"),
        ("password: ", "password: !!int ", "line 11, column 13: .*does not fit its tag !!int"),
        ("password: ", "password: !!binary ", "line 11, column 13: .*base64"),
        ("password: ", "password: a: ", "line 11, column 14: mapping values are not allowed"),
        ("password: ", "password: \x1b", "line 11: a control character"),
        ("password: ", "password: !%ed%a0%80 ", "line 11"),
        ("password: ", r'password: "\UFFFFFFFF" #', "line 11"),
        (PASSWORD, f"!{PASSWORD}!x y", "line 11, .*undefined tag handle"),
        (PASSWORD, f"{{{{ {PASSWORD} }}}}", "line 11, .*a key cannot be a mapping"),
        (PASSWORD, ".inf", "line 11, .*put it in quotes"),
        ("  password", "\tpassword", "line 11, column 1: .*not tabs"),
        ("kind: ", "kind:\N{NO-BREAK SPACE}", "line 7, .*no-break space"),
        ("apiVersion: v1", "apiVersion: 1", "line 5: .*an apiVersion such as v1"),
        ("  password", "  null", "line 11, column 3: a key cannot be null"),
        ("  password: ", "--- ", "line 11: only a comment may follow"),
        ("  password: ", "---\n", "line 12: the document is not an object"),
        ("kind: Secret", "", "line 5: the document has no kind"),
        ("apiVersion: v1", "apiversion: v1", "line 5: the document has no apiVersion"),
        ("kind: Secret", f"kind: Secret {PASSWORD}", "line 5: .*a kind such as Pod"),
        ("kind: Secret", f"kind: [{PASSWORD}]", "line 5: .*a kind such as Pod"),
        ("kind: Secret", "kind: List\nitems:\n- a: 1", "line 8: item 1 of the list has no kind"),
    ],
)
def test_an_error_names_the_file_and_the_line(load, either_parser, old, new, problem):
    with pytest.raises(DecodeError, match=f"app.yaml, {problem}") as caught:
        load(f"{head()}---\n{SECRET.replace(old, new)}")
    assert_keeps_the_secret(caught.value)


def test_an_error_in_json_names_the_line(load):
    text = json.dumps(thing(password=PASSWORD), indent=2)
    with pytest.raises(DecodeError, match=r"app.yaml, line 7, column 14: not valid JSON") as caught:
        load(text.replace('"password":', '"password"'))
    assert_keeps_the_secret(caught.value)


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(
    text=st.sampled_from([SECRET, json.dumps(yaml.safe_load(SECRET), indent=1)]),
    place=st.integers(0, 200),
    cut=st.integers(0, 3),
    typed=st.sampled_from(["", "- ", "? ", ": ", "<<: ", "\n---", *" \t\n\r\0\"'{}[]*&!|>#%:,\\"]),
)
def test_a_slip_of_the_hand_never_crashes_or_leaks(load, either_parser, text, place, cut, typed):
    place %= len(text)
    try:
        assert PASSWORD not in repr(load(text[:place] + typed + text[place + cut :]))
    except DecodeError as error:
        assert "app.yaml, line " in str(error)
        assert_keeps_the_secret(error)


NESTINGS = {
    "brackets": lambda levels: head() + "v: " + "[" * levels + "]" * levels,
    "braces": lambda levels: head() + "v: " + "{a: " * levels + "}" * levels,
    "dashes": lambda levels: head() + "v:\n" + "- " * levels + "1",
    "JSON": lambda levels: json.dumps(thing(v="@")).replace('"@"', "[" * levels + "]" * levels),
    "aliases": lambda levels: (
        head()
        + "a0: &a []\n"
        + "".join(f"a{n}: &a{n} [*a{n - 1 or ''}]\n" for n in range(1, levels))
    ),
}


@pytest.mark.parametrize("style", NESTINGS)
def test_nesting_is_limited_to_200_levels(load, style):
    (deepest,) = load(NESTINGS[style](199))  # the document itself is the first level
    assert copy.deepcopy(deepest) == pickle.loads(pickle.dumps(deepest))
    for levels in (200, 100_000):
        with pytest.raises(DecodeError, match=r"line \d+.*limit of 200 levels"):
            load(NESTINGS[style](levels))


def multiplied(first, form, times):
    lines = [f"a{n + 1}: &a{n + 1} " + form.format(f"*a{n}, " * 9) for n in range(times)]
    return f"{head()}a0: &a0 {first}\n" + "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        multiplied("[]", "[{}]", 30),
        multiplied("{k: 1}", "{{<<: [{}]}}", 30),
        multiplied("x" * 100_000, "[{}]", 4),
        "---\n".join([multiplied("1", "[{}]", 5)] * 1000),
    ],
    ids=["lists", "merges", "a long text", "many documents"],
)
def test_what_aliases_may_add_is_limited(load, text):
    with pytest.raises(DecodeError, match=r"line \d+.*aliases expand to more than the limit"):
        load(text)


def test_huge_scalars_are_read_in_linear_time(load):
    many = 2_000_000
    texts = ["1" * many, "1" * many + "!", "0x" + "f" * many, "1:" * many + "1", "-" * many]
    (manifest,) = load(head() + "v:\n" + "".join(f"- {text}\n" for text in texts))
    assert manifest["v"] == texts


def test_a_kubeconfig_has_the_same_limits(tmp_path):
    """PyYAML's own loader would overflow the C stack on this file."""
    path = write(tmp_path / "config", "users:\n" + "- " * 100_000)
    with pytest.raises(ConfigError, match=r"line 2.*limit of 200 levels"):
        Client.from_kubeconfig(path)
