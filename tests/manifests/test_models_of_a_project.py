"""Models generated from a project's CRDs read its sample resources, and write them back unchanged.

The environment variables MODELS_CRDS and MODELS_SAMPLES name the project's folders. By default, the
Volcano example is used.
"""

import copy
import os
from contextlib import suppress
from pathlib import Path

import pytest
from pydantic import BaseModel, ValidationError

from pyclientgo import Object, load_manifests
from pyclientgo.errors import BadRequest, DecodeError, Invalid
from pyclientgo.objects._fields import fields_of
from tests.manifests.generated import ROOT, assert_typed, generate, resources_of

EXAMPLE = ROOT / "examples/volcano/manifests"
CRDS = Path(os.environ.get("MODELS_CRDS") or EXAMPLE / "crds.yaml").absolute()
SAMPLES = Path(os.environ.get("MODELS_SAMPLES") or EXAMPLE / "samples").absolute()


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("project") / "project_models.py", CRDS)


def samples(resources):
    for path in sorted(SAMPLES.rglob("*.y*ml")):
        try:
            manifests = load_manifests(path)
        except DecodeError:
            continue  # a template, or a file that is not for Kubernetes
        for each in manifests:
            if resource := resources.get((each["apiVersion"], each["kind"])):
                yield resource, each


def deepest_text(value, path=()):
    """The fields that can be set to "edited", as (path, model, name), with the deepest last."""
    found = []
    if isinstance(value, list):
        found = [each for at, item in enumerate(value) for each in deepest_text(item, (*path, at))]
    elif isinstance(value, BaseModel):
        for name, field in fields_of(type(value)).items():
            inner = getattr(value, name)
            if isinstance(inner, str):
                with suppress(ValidationError):
                    setattr(value.model_copy(), name, "edited")
                    found.append(((*path, field.key), value, name))
            found += deepest_text(inner, (*path, field.key))
    return sorted(found, key=lambda each: len(each[0]))


def without_nulls(value):
    """Remove the nulls from dicts, as the server does."""
    if isinstance(value, dict):
        return {key: without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def content(obj):
    return {key: value for key, value in obj.to_dict().items() if key != "metadata"}


@pytest.mark.skipif("MODELS_CRDS" not in os.environ, reason="test_models.py runs mypy too")
def test_the_models_pass_strict_mypy(module):
    assert_typed(module.__file__)


def test_samples_are_written_back_unchanged(module, control_plane, kube_client, kube_namespace):
    control_plane.install_crds(CRDS)
    checked, edited, refused = 0, 0, []
    for resource, sample in samples(resources_of(module)):
        sample["metadata"] = (sample.get("metadata") or {}) | {"name": kube_namespace}
        sample["metadata"].pop("namespace", None)
        options = {"namespace": kube_namespace} if resource.namespaced else {}
        try:
            stored = kube_client.create(resource, sample, **options)
        except (Invalid, BadRequest) as error:
            refused.append(f"{sample!r}: {error}")
            continue
        before = copy.deepcopy(stored.to_dict())

        model = Object.of(resource, sample).model
        assert Object.of(resource, model).to_dict() == without_nulls(sample), sample
        assert stored.model and not stored.modified and stored.to_dict() == before, sample
        assert kube_client.update(stored).resource_version == stored.resource_version

        view = kube_client.get(resource, stored.key)
        if texts := deepest_text(getattr(view.model, "spec", None), ("spec",)):
            (*steps, key), holder, name = texts[-1]
            setattr(holder, name, "edited")
            wanted = inner = copy.deepcopy(before)
            for step in steps:
                inner = inner[step]
            inner[key] = "edited"
            assert view.to_dict() == wanted, sample
            edited += 1
        view = kube_client.get(resource, stored.key)
        view.model.metadata.labels = {"edited": "yes"}
        assert content(kube_client.update(view)) == content(stored), sample

        kube_client.delete(resource, stored.key)
        assert content(kube_client.create(resource, model, dry_run=True, **options)) == content(
            stored
        )
        checked += 1
    print(f"{checked} checked, {edited} edited in spec, {len(refused)} refused", *refused, sep="\n")
    assert checked > len(refused) and edited
