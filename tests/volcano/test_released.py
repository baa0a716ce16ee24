"""What version 0.1 wrote to a cluster, and the controllers that its tutorial taught."""

from pathlib import Path

import pytest
import yaml
from kubernetes.client import V1Pod, V1PriorityClass, V1StatefulSet

from examples.volcano.framework import Registry, VolcanoController, require_crds
from examples.volcano.models import JOB_FLOWS, JOBS, POD_GROUPS
from pyclientgo import Controller, Resource
from pyclientgo.testing import eventually
from tests.volcano import build
from tests.volcano.test_pod_groups import choices, roll_out

pytestmark = pytest.mark.e2e


@pytest.fixture
def restored(plane, user):
    """The objects of released.yaml, with the test's namespace and the uids that they get here."""
    user.client.apply(V1PriorityClass, build.HIGH, field_manager="test")
    text = Path(__file__).with_name("released.yaml").read_text().replace("released", user.namespace)
    uids = {}
    for document in text.split("\n---\n"):
        for old, new in uids.items():
            document = document.replace(old, new)
        body = yaml.safe_load(document)
        kind, metadata = Resource(body["apiVersion"], body["kind"]), body["metadata"]
        # The server writes managedFields anew, and names the client's user agent in them.
        (writer,) = {entry["manager"] for entry in metadata.pop("managedFields", [])} or {"user"}
        old = metadata.pop("uid")
        with plane.client(user_agent=writer) as client:
            uids[old] = client.create(kind, body).uid
        if body.get("status") and kind.kind not in ("Pod", "PodGroup"):
            user.set_status(kind, metadata["name"], **body["status"])


def test_a_flow_goes_on_from_where_it_was(restored, start, user, writes):
    before = user.get(JOB_FLOWS, "f").field("status", "jobStatusList")
    start().settle()
    user.move("f-b", "Completed")
    user.move("f-c", "Completed")
    eventually(lambda: user.flow_phase() == "Succeed")

    assert writes("jobs") == [("POST", "jobs")]
    a, b, _ = user.get(JOB_FLOWS, "f").field("status", "jobStatusList")
    assert a == before[0]
    assert [span["state"] for span in b["runningHistories"]] == ["Running", "Completed"]


def test_a_group_is_left_as_it_is_until_its_template_drops_something(restored, start, user, writes):
    operator = start()
    operator.settle()
    assert writes("podgroups") == writes("jobtemplates") == writes("pods") == []
    operator.stop()

    name = user.get(V1Pod, "p").annotations["scheduling.k8s.io/group-name"]
    assert choices(user.get(POD_GROUPS, name))[:3] == ["research", "volcano-high", {"mode": "soft"}]
    # As if the old manager had seen the rollout, and had only annotated the new pod.
    user.patch(V1StatefulSet, "w", metadata={"annotations": {"volcano.sh/team": None}})
    roll_out(user, "r2", annotations={"scheduling.k8s.io/group-name": name})
    start().settle()
    assert choices(user.get(POD_GROUPS, name)) == ["default", None, None, {}, {}]


def test_a_controller_that_runs_its_own_workers_still_runs(start, user):
    seen = []

    class Classic(VolcanoController):
        name = "classic"

        def initialize(self, options):
            require_crds(options.client, JOBS)
            self.controller = Controller(
                self.name,
                seen.append,
                workers=options.worker_num,
                max_retries=options.max_retries,
                clock=options.clock,
            )
            self.controller.watch(options.informers.informer(JOBS))

        def run(self, stop):
            self.controller.run(stop)

    start(registry=Registry([Classic()]))
    key = user.create(JOBS, build.job()).key
    eventually(lambda: key in seen)
