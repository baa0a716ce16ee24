import sys

from tests.manifests.generated import generate
from tests.manual.pages import block_of

# The part of Volcano's Job that the page speaks of, in a group that no other test installs.
CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: jobs.manual-models.example.com}
spec:
  group: manual-models.example.com
  scope: Namespaced
  names: {kind: Job, plural: jobs}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                minAvailable: {type: integer}
                queue: {type: string, default: default}
                policies:
                  type: array
                  items:
                    type: object
                    properties: {event: {type: string}, action: {type: string}}
"""


def test_the_example_edits_a_job_through_a_generated_module(
    tmp_path, monkeypatch, control_plane, kube_client, kube_namespace
):
    (crds := tmp_path / "crds.yaml").write_text(CRD)
    control_plane.install_crds(crds)
    volcano = generate(tmp_path / "volcano.py", crds)
    monkeypatch.setitem(sys.modules, "volcano", volcano)

    spec = volcano.JobSpec(min_available=2)
    assert spec.queue is None  # the default is left to the server
    body = {"metadata": {"name": "train"}, "spec": spec}
    key = kube_client.create(volcano.JOBS, body, namespace=kube_namespace).key

    example = block_of("docs/models.md", "from volcano import").replace("default/train", key)
    exec(example, {"client": kube_client})
    assert kube_client.get(volcano.JOBS, key).field("spec") == {
        "minAvailable": 2,
        "queue": "default",
        "policies": [{"event": "PodEvicted", "action": "RestartJob"}],
    }
