"""`python -m pyclientgo models`, on small CRDs that are awkward or hostile."""

import ast
import copy
import json
import os
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from kubernetes.client import V1ObjectMeta
from pydantic import ValidationError

from pyclientgo import Object
from pyclientgo.__main__ import main
from pyclientgo.manifests._codegen import module_source
from pyclientgo.objects._encoder import to_wire
from pyclientgo.objects._fields import fields_of
from tests.manifests.generated import assert_typed, generate, resources_of, run

AWKWARD = Path(__file__).with_name("awkward.yaml")
SPEC = {
    "serverURL": "https://a",
    "replicas": 2,
    "ratio": 1.5,
    "mode": "",
    "level": 2,
    "ttl": None,
    "tier": "b",
    "word": "b",
    "note": "\N{ARABIC-INDIC DIGIT THREE}",
    "size": "10",
    "since": "2024-01-31T10:00:00+02:00",
    "key": "YQ==",
    "anything": [1, None],
    "config": {"a": {"b": None}},
    "empty": {},
    "gaps": [1, None],
    "holes": {"a": None},
    "grid": [["x"], []],
    "limits": {"cpu": 1, "memory": "1024Mi"},
    "routes": [{"host": "a", "weight": 1}],
    "spares": {"b": {"host": "b", "weight": 2}},
    "slots": [None],
    "plugin": {"name": "a", "other": [1]},
    "template": {"metadata": {"labels": {"a": "b"}}},
    "child": {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "type": "b"},
}

BOOM = "__import__('sys').exit(7)"
TEXTS = [
    *(f"{quote}; {BOOM}; {quote}" for quote in ('"', "'", '"""', "'''", '\\"""', '""""')),
    *(f"a{end}{BOOM}{end}" for end in ("\n", "\r", "\n    ", "\f", "\u2028", "\x85")),
    *(f"{{{BOOM}}}", f"{{{{ {BOOM} }}}}", "{% raise %}", "a\\", 'a"', "\\N{", "\\x", "\0"),
    *("\n# mypy: ignore-errors", "# coding: utf-7", "\u202eabc", "é😀", " ", "word " * 40),
    *("text0x", "'text1x'", "Name0x", "name2x", "\\1", "\\g<0>"),
]
KEYS = [
    *("class", "from", "from_", "None", "self", "str", "int", "list", "dict", "copy", "json"),
    *("schema", "model_config", "modelFields", "modelDumpAll", "__class__", "__init__", "_a"),
    *("fooBar", "foo_bar", "FooBar", "foo-bar", "foo_bar_2", "k8sVersion", "k8SVersion", "1st"),
    *("", "$ref", "Field", "Annotated", "root", "mro", "podCIDRs", "\ufb01", "fi", "cls", "type"),
]


def definition(kind, fields, group="models.example.com", **root):
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    version = {"name": "v1", "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "scope": "Cluster",
            "versions": [version | {"schema": {"openAPIV3Schema": schema | root}}],
        },
    }


def hostile_definitions():
    texts = {
        f"f{at}": {
            "type": "object",
            "properties": {
                text: {"type": "string", "description": text, "default": text, "nullable": True},
                "choice": {"type": "string", "enum": [text, "b"]},
                "matched": {"type": "string", "pattern": re.escape(text)},
                "unmatched": {"type": "string", "pattern": text},
            },
        }
        for at, text in enumerate(TEXTS)
    }
    # datamodel-code-generator would turn these keywords into imports and calls.
    words = (
        "customTypePath",
        "customBasePath",
        "x-python-type",
        "default_factory",
        "$ref",
        "title",
    )
    texts["keywords"] = {"type": "string"} | dict.fromkeys(words, BOOM)
    keys = {key: {"type": "array", "items": {"type": "string"}} for key in KEYS}
    nested = {
        key: {"type": "object", "properties": {key + "a": keys["fi"]}} for key in KEYS + TEXTS
    }
    return [
        *(definition(f"Doc{at}", {}, description=text) for at, text in enumerate(TEXTS[:6])),
        *(
            definition(kind, {"a": keys["fi"]})
            for kind in ("Model", "Resource", "None", "a-b", "DB")
        ),
        definition("Text", texts),
        definition("Key", keys),
        definition("Key", nested, "9.example.com"),
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def bins(folder):
    return generate(folder / "bins.py", AWKWARD)


@pytest.fixture(scope="module")
def hostile(folder):
    path = folder / "hostile.json"
    path.write_text("".join(map(json.dumps, hostile_definitions())))
    return generate(folder / "hostile.py", path)


def test_each_served_version_has_a_resource(bins):
    assert list(resources_of(bins).values()) == [bins.HTTP_BINS, bins.HTTP_BINS_V1BETA1]
    resource = bins.HTTP_BINS
    assert (resource.version, resource.plural, resource.namespaced) == ("v1", "httpbins", True)
    assert (resource.model, bins.HTTPBin.__doc__) == (bins.HTTPBin, "A bin for requests.")


def test_every_kind_of_field_is_read_and_written_back(
    bins, control_plane, kube_client, kube_namespace
):
    control_plane.install_crds(AWKWARD)
    model = bins.HTTPBin.model_validate({"metadata": {"name": "a"}, "spec": SPEC})
    stored = kube_client.create(bins.HTTP_BINS, model, namespace=kube_namespace)
    assert stored.field("spec") == SPEC and stored.spec == model.spec and not stored.modified
    assert isinstance(stored.spec.template.metadata, V1ObjectMeta)
    assert stored.spec.since == datetime(2024, 1, 31, 8, tzinfo=UTC)

    stored.spec.server_url = "https://b"
    stored = kube_client.update(stored)
    assert stored.field("spec") == SPEC | {"serverURL": "https://b"}
    stored.set_condition("Ready", True, reason="Up")
    assert kube_client.update_status(stored).status.conditions[0].status == "True"


def test_parts_that_are_alike_share_a_class_under_the_name_of_each(bins):
    assert bins.HTTPBinRoute is bins.HTTPBinSpare is bins.HTTPBinSlot


def test_the_fields_nearest_to_the_top_get_the_shortest_names():
    inner = {"type": "object", "properties": {"b": {"type": "string"}}}
    job = definition("Job", {"template": {"type": "object", "properties": {"spec": inner}}})
    source = module_source([job, definition("JobTemplate", {"a": {"type": "string"}})])
    assert "class JobTemplateSpec(Model):\n    a: " in source
    assert "class JobSpecTemplateSpec(Model):\n    b: " in source


def test_defaults_are_left_to_the_server(bins):
    route = bins.HTTPBinRoute(host="a")
    spec = bins.HTTPBinSpec(server_url="https://a", routes=[route])
    assert (spec.replicas, route.weight) == (None, None)


@pytest.mark.parametrize(
    "wrong",
    [{"serverURL": None}, {"serverURL": "a"}, {"replicas": 0}, {"mode": "b"}, {"misspelt": 1}],
)
def test_a_model_refuses_what_the_crd_does(bins, wrong):
    with pytest.raises(ValidationError):
        bins.HTTPBinSpec.model_validate(SPEC | wrong)


def test_the_modules_and_a_program_that_uses_them_pass_strict_mypy(bins, hostile, folder):
    (folder / "program.py").write_text(
        "from bins import HTTP_BINS, HTTPBinSpec\n"
        "from pyclientgo import Client\n"
        "def url(client: Client) -> str:\n"
        "    return client.get(HTTP_BINS, 'a').spec.server_url\n"
        "HTTPBinSpec(server_url='a', ttl=None)\n"
        "HTTPBinSpec(server_url='a', mode='b')  # type: ignore[arg-type]\n"
    )
    assert_typed(bins.__file__, hostile.__file__, folder / "program.py")


def test_text_never_becomes_code(hostile):
    source = Path(hostile.__file__).read_text(encoding="utf-8")
    nodes = list(ast.walk(ast.parse(source)))
    calls = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
    imports = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert calls == {"ConfigDict", "Field", "Resource"}
    assert imports == {"kubernetes.client", "pyclientgo", "pydantic", "typing"}
    assert source.replace("\n", "").isprintable() and "\n# mypy" not in source
    assert [getattr(hostile, f"Doc{at}").__doc__ for at in range(6)] == TEXTS[:6]


def written(resource, spec):
    """Read `spec` into its model. Return the model, and the JSON that `create` would send."""
    model = Object.of(resource, {"metadata": {"name": "a"}, "spec": copy.deepcopy(spec)}).model
    return model.spec, Object.of(resource, model).to_dict()["spec"]


def test_hostile_text_keeps_its_value(hostile):
    spec = {f"f{at}": {"choice": text, "matched": text} for at, text in enumerate(TEXTS)}
    _, wire = written(hostile.TEXTS, spec)
    assert wire == {f"f{at}": spec[f"f{at}"] | {text: text} for at, text in enumerate(TEXTS)}


def test_every_key_has_a_field_of_its_own(hostile):
    for key in filter(None, KEYS):
        model, wire = written(hostile.MODELS_KEYS, {key: ["a"]})
        fields = fields_of(type(model))
        assert [fields[name].key for name in model.model_fields_set] == [key]
        assert wire == {key: ["a"]}
    names = {field.key: name for name, field in fields.items()}
    assert [names[key] for key in ("class", "podCIDRs", "1st")] == [
        "class_",
        "pod_cidrs",
        "field_1st",
    ]
    assert written(hostile.MODELS_KEYS, {"": ["a"]})[1] == {"": ["a"]}
    assert len(resources_of(hostile)) == len(hostile_definitions())


def test_the_output_depends_on_neither_the_order_nor_the_process(hostile, folder):
    source = Path(hostile.__file__).read_text(encoding="utf-8")
    path = folder / "reversed.json"
    path.write_text("".join(map(json.dumps, hostile_definitions()[::-1])))
    environment = os.environ | {"PYTHONHASHSEED": "5", "PYTHONIOENCODING": "ascii"}
    assert run(path, path, env=environment).stdout == source


@pytest.mark.parametrize("name", ["httpbins.models.example.com", "models.example.com"])
def test_a_cluster_gives_what_its_files_do(bins, control_plane, capsys, name):
    control_plane.install_crds(AWKWARD)
    arguments = ["models", "--kubeconfig", str(control_plane.kubeconfig), "--from-cluster"]
    assert main([*arguments, name]) == 0
    assert capsys.readouterr().out == Path(bins.__file__).read_text(encoding="utf-8")
    assert main([*arguments, name, "none.example.com"]) == 1
    assert "no CRD with the name or the group 'none.example.com'" in capsys.readouterr().err


def edited(**changes):
    body = definition("Bad", {})
    return body | {"spec": body["spec"] | changes}


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([{"apiVersion": "v1", "kind": "Pod"}], "holds no CustomResourceDefinition"),
        ([{"a": 1}], "line 1"),
        ([edited() | {"apiVersion": "apiextensions.k8s.io/v1beta1"}], "only .*/v1 is supported"),
        ([edited(names=[])], r"'bads.models.example.com' in .*bad.json: names is missing"),
        ([edited(names={"kind": BOOM, "plural": "a"})], "cannot name a kind"),
        ([edited(group='a"b')], "is not like"),
        ([edited(versions=[])], "serves no version"),
        ([edited(versions=edited()["spec"]["versions"] * 2)], "twice"),
        ([edited(), edited(scope="Namespaced")], "defines Bad differently"),
        ([definition("Bad", {"a": {"type": "text"}})], "in 'spec', in 'a', the type 'text'"),
        ([definition("Bad", {"a": []})], "in 'a'"),
    ],
)
def test_bad_input_is_explained_and_nothing_is_printed(tmp_path, capsys, documents, message):
    (path := tmp_path / "bad.json").write_text("".join(map(json.dumps, documents)))
    assert main(["models", str(path)]) == 1
    printed = capsys.readouterr()
    assert printed.out == "" and re.search(message, printed.err)


def test_a_missing_file_extra_or_argument_is_named(capsys, monkeypatch):
    assert main(["models", "no-such.yaml"]) == 1
    assert "no-such.yaml" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="2"):
        main(["models"])
    assert "--from-cluster" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "datamodel_code_generator", None)
    assert main(["models", str(AWKWARD)]) == 1
    assert "pyclientgo[codegen]" in capsys.readouterr().err


def test_the_generator_is_not_imported_until_it_is_used():
    check = "assert 'datamodel_code_generator' not in sys.modules"
    source = f"import sys, pyclientgo.manifests._internal; {check}"
    subprocess.run([sys.executable, "-c", source], check=True)


def test_a_nullable_field_of_any_type_keeps_its_default_so_that_none_is_a_null(tmp_path):
    text, time = {"type": "string"}, {"type": "string", "format": "date-time"}
    route = {"type": "object", "properties": {"hostName": text}}
    cases = {
        "texts": ({"type": "array", "items": text}, TEXTS),
        "modes": ({"type": "array", "items": text | {"enum": ["a", "b"]}}, ["a"]),
        "no-items": ({"type": "array", "items": text, "maxItems": 2}, []),
        "map": ({"type": "object", "additionalProperties": text}, {t: t for t in TEXTS}),
        "route": (route, {"hostName": TEXTS[0]}),
        "routes": ({"type": "array", "items": route}, [{"hostName": "a"}]),
        "size": ({"x-kubernetes-int-or-string": True}, "10%"),
        "ratio": ({"type": "number"}, 1),
        "since": (time, "2024-01-31T10:00:00Z"),
        "anything": ({"x-kubernetes-preserve-unknown-fields": True}, {"a": [True, None]}),
    }
    fields = {k: s | {"nullable": True, "default": default} for k, (s, default) in cases.items()}
    (tmp_path / "crd.json").write_text(json.dumps(definition("Acl", fields)))
    module = generate(tmp_path / "acls.py", tmp_path / "crd.json")
    nulls = dict.fromkeys(cases)
    assert to_wire(module.AclSpec.model_validate(nulls), module.ACLS) == nulls
    assert to_wire(module.AclSpec(), module.ACLS) == {k: d for k, (_, d) in cases.items()}
    assert module.AclSpec().routes[0].host_name == "a"
    assert_typed(tmp_path / "acls.py")
