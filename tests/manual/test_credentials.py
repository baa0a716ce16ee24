import json
import os

from pyclientgo import Client
from tests.manual.pages import code_of


def test_the_example_finds_the_cluster_and_the_namespace(run, kube_client, kube_namespace):
    assert run(code_of("docs/credentials.md")).split() == [kube_client.server, kube_namespace]


def test_the_first_file_wins_and_missing_and_empty_ones_are_skipped(tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    for name in ("a", "b"):
        document = {
            "current-context": name,
            "clusters": [{"name": "shared", "cluster": {"server": f"http://127.0.0.1/{name}"}}],
            "contexts": [{"name": name, "context": {"cluster": "shared", "namespace": name}}],
        }
        (tmp_path / name).write_text(json.dumps(document))
    files = [str(tmp_path / name) for name in ("missing", "empty", "a", "b")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))

    for options, server, namespace in [
        ({}, "a", "a"),
        ({"kubeconfig": None}, "a", "a"),
        ({"context": "b"}, "a", "b"),
        ({"kubeconfig": tmp_path / "b"}, "b", "b"),
    ]:
        with Client.from_environment(**options) as client:  # it makes no request
            assert (client.server, client.namespace) == (f"http://127.0.0.1/{server}", namespace)
