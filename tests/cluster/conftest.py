"""For `make test-cluster`. No file here is named `test_*`, so `make test` collects none."""

import pytest

from pyclientgo import Client, Resource
from pyclientgo.testing import eventually
from tests.cluster.commands import run

NAMESPACES = Resource("v1", "Namespace")
ACCOUNTS = Resource("v1", "ServiceAccount")


def pytest_addoption(parser):
    parser.addoption("--cluster-kubeconfig", help="the kubeconfig of a cluster that has nodes")
    parser.addoption("--cluster-image", help="an image with a shell and coreutils")
    parser.addoption("--cluster-kind-name", help="the name of the kind cluster, to load images")
    parser.addoption("--cluster-base", help="the image with Python to build the operator's on")
    parser.addoption("--cluster-packages", default="", help="where pip looks, in that build")


def required(config, option):
    return config.getoption(option, None) or pytest.exit(f"{option} is needed", returncode=2)


@pytest.fixture(scope="module")
def image(pytestconfig):
    return required(pytestconfig, "--cluster-image")


@pytest.fixture(scope="module")
def kubeconfig(pytestconfig):
    return required(pytestconfig, "--cluster-kubeconfig")


@pytest.fixture(scope="module")
def kubectl(kubeconfig):
    return lambda *args, **rest: run("kubectl", f"--kubeconfig={kubeconfig}", *args, **rest)


@pytest.fixture(scope="module")
def build_example(pytestconfig):
    """Builds the image of a file or folder in examples/, and loads it into kind."""
    base, cluster = (required(pytestconfig, f"--cluster-{o}") for o in ("base", "kind-name"))
    packages = pytestconfig.getoption("--cluster-packages")

    def build(example, tag):
        values = {"BASE": base, "PACKAGES": packages, "EXAMPLE": example}
        arguments = [f"--build-arg={name}={value}" for name, value in values.items()]
        run("docker", "build", "-f", "examples/deploy/Dockerfile", *arguments, "-t", tag, ".")
        run("kind", "load", "docker-image", "--name", cluster, tag)

    return build


@pytest.fixture(scope="module")
def client(kubeconfig):
    with Client.from_kubeconfig(kubeconfig) as client:
        yield client


@pytest.fixture(scope="module")
def namespace(client):
    name = client.create(NAMESPACES, {"metadata": {"generateName": "pyclientgo-test-"}}).name
    try:
        eventually(lambda: client.get(ACCOUNTS, f"{name}/default", missing_ok=True), 60)
        yield name
    finally:
        client.delete(NAMESPACES, name)
