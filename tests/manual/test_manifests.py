from pathlib import Path

import pytest
from kubernetes.client import V1ConfigMap, V1ServiceAccount

from pyclientgo import load_manifests
from pyclientgo.errors import DecodeError
from tests.manual.pages import block_of, code_of

PAGE = "docs/manifests.md"
HEAD = "apiVersion: v1\nkind: Secret\n"


def test_the_example_installs_both_objects(run, kube_client, kube_namespace):
    run(code_of(PAGE))
    account, settings = (
        kube_client.get(kind, f"{kube_namespace}/worker")
        for kind in (V1ServiceAccount, V1ConfigMap)
    )
    assert account.labels == settings.labels == {"app": "worker"}
    assert settings.field("data") == {"since": "2024-01-31", "operator": "="}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("[y, n, 0o644, 0644, 089, 1e3, 1.0]", [True, False, 420, 420, 89, 1000, 1]),
        ("[=, 12:30, 2024-01-31, !!binary aGk=]", ["=", "12:30", "2024-01-31", "hi"]),
        ("{on: push, 80: http}", {"true": "push", "80": "http"}),
        ("{size: 2, <<: {size: 1}}", {"size": 1}),
        ("{<<: {size: 1}, size: 2}", {"size": 2}),
    ],
)
def test_what_values_mean(tmp_path, written, value):
    (tmp_path / "a.yaml").write_text(f"{HEAD}value: {written}\n")
    (manifest,) = load_manifests(tmp_path)
    assert repr(manifest["value"]) == repr(value)  # with ==, 1, 1.0 and True are all the same


def test_the_order_of_files(tmp_path):
    names = ["10.yaml", "9.yaml", "Z.yaml", "a.yaml", "b/x.yaml", "c.yaml"]
    (tmp_path / "b").mkdir()
    for name in reversed(names):
        (tmp_path / name).write_text(HEAD)
    loaded = load_manifests(tmp_path, recursive=True)
    assert [manifest.path for manifest in loaded] == [tmp_path / name for name in names]


def test_the_error_message_is_the_one_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("deploy").mkdir()
    rest = "metadata:\n  name: db\nstringData:\n  user: admin\n  password: *secret\n"
    Path("deploy/db.yaml").write_text(HEAD + rest)
    with pytest.raises(DecodeError) as raised:
        load_manifests("deploy")
    assert str(raised.value) == block_of(PAGE, "deploy/db.yaml").strip()
