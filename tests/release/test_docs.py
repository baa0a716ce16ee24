"""The manual's code runs, and its links lead somewhere.

A page's `python` blocks form one program. If it defines tests, pytest runs it.
"""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from kubernetes.client import V1Deployment, V1Service

from pyclientgo.testing import eventually

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def code_of(page):
    blocks = FENCED.findall(page.read_text(encoding="utf-8"))
    return "\n\n".join(code for language, code in blocks if language == "python")


def prose_of(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture
def environment(control_plane, kube_namespace):
    path = control_plane.kubeconfig_for(
        user="reader", groups=["system:masters"], namespace=kube_namespace
    )
    return os.environ | {"KUBECONFIG": str(path), "PYTHONPATH": str(ROOT)}


@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, environment, control_plane):
    code = code_of(page)
    script = tmp_path / "test_page.py"
    script.write_text(code, encoding="utf-8")
    if "examples.volcano" in code:
        control_plane.install_crds(ROOT / "examples/volcano/manifests/crds.yaml")
    done = subprocess.run(
        [sys.executable, "-m", "tests.release.run_page", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stdout + done.stderr


def test_the_readmes_operator_does_what_it_says(environment, kube_client, kube_namespace):
    pod = {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "c", "image": "c"}]},
    }
    body = {
        "metadata": {"name": "web", "labels": {"expose": "yes"}},
        "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pod},
    }
    key = kube_client.create(V1Deployment, body, namespace=kube_namespace).key

    def exposed():
        return kube_client.get(V1Service, key).spec.selector == {"a": "b"}

    command = [sys.executable, "-c", code_of(ROOT / "README.md")]
    with subprocess.Popen(command, env=environment) as operator:
        try:
            eventually(exposed, 60)
            kube_client.patch(V1Service, key, {"spec": {"selector": {"a": "c"}}})
            eventually(exposed)
            kube_client.delete(V1Service, key)
            eventually(exposed)
            operator.send_signal(signal.SIGTERM)
            assert operator.wait(30) == 0
        finally:
            operator.kill()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), link


def test_the_readme_lists_every_page_but_those_of_the_examples():
    indexes = prose_of(ROOT / "README.md") + prose_of(ROOT / "docs/examples.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"{page.name})" not in indexes] == []
