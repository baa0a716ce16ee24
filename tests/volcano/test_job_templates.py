import pytest

from examples.volcano.jobtemplate import PAUSE_PER_JOB, template_keys
from examples.volcano.models import JOB_TEMPLATES, JOBS
from pyclientgo.testing import FakeClock, eventually
from tests.volcano.build import job, view

LABEL = "volcano.sh/createdByJobTemplate"


@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        ({LABEL: "ns.train"}, ["ns/train"]),
        ({LABEL: "ns.train.v2"}, ["ns/train.v2"]),
        ({LABEL: "elsewhere.train"}, []),
        ({LABEL: "ns"}, []),
        ({LABEL: ""}, []),
        ({}, []),
    ],
)
def test_a_job_belongs_to_the_template_that_its_label_names_in_its_own_namespace(labels, keys):
    assert template_keys(view(JOBS, job(labels=labels))) == keys


@pytest.mark.e2e
class TestOnAServer:
    @pytest.fixture
    def operator(self, start):
        return start("--controllers=jobtemplate-controller")

    def made_from(self, user, template):
        return {LABEL: f"{user.namespace}.{template}"}

    def listed(self, user, template):
        return user.get(JOB_TEMPLATES, template).field("status", "jobDependsOnList")

    def test_a_new_template_lists_the_jobs_that_came_before_it(self, operator, user, writes):
        for name in "cab":
            user.create(JOBS, job(name, labels=self.made_from(user, "train.v2")))
        user.create(JOBS, job("stranger", labels={LABEL: "elsewhere.train.v2"}))
        operator.settle()
        assert operator.queue("jobtemplate-controller").num_requeues(user.key("train.v2")) == 0

        user.templates("train.v2", "unused")
        operator.settle()
        assert self.listed(user, "train.v2") == ["a", "b", "c"]
        assert writes() == [("PUT", "jobtemplates/train.v2/status")]

    def test_the_list_follows_jobs_that_come_move_and_go(self, operator, user):
        user.templates("old", "new")
        user.create(JOBS, job(labels=self.made_from(user, "old")))
        eventually(lambda: self.listed(user, "old") == ["j"])

        user.patch(JOBS, "j", metadata={"labels": self.made_from(user, "new")})
        eventually(lambda: (self.listed(user, "old"), self.listed(user, "new")) == (None, ["j"]))

        user.delete(JOBS, "j")
        eventually(lambda: self.listed(user, "new") is None)

    def test_a_delete_that_only_a_relist_reveals_clears_the_list(self, operator, user):
        user.templates("t")
        user.create(JOBS, job(labels=self.made_from(user, "t")))
        eventually(lambda: self.listed(user, "t") == ["j"])
        with operator.lagging("jobs"):
            user.delete(JOBS, "j")
            operator.relist(JOBS)
            eventually(lambda: self.listed(user, "t") is None)

    def test_a_burst_of_jobs_is_one_write_after_a_pause_in_proportion_to_the_list(
        self, start, user, writes
    ):
        clock, labels = FakeClock(), self.made_from(user, "t")
        user.templates("t")
        for name in "ab":
            user.create(JOBS, job(name, labels=labels))
        operator = start("--controllers=jobtemplate-controller", clock=clock)
        for name in "cde":
            operator.settle()
            user.create(JOBS, job(name, labels=labels))
        operator.settle()
        assert (self.listed(user, "t"), clock.next_deadline) == (["a", "b"], 2 * PAUSE_PER_JOB)

        clock.advance(2 * PAUSE_PER_JOB)
        operator.settle()
        assert (self.listed(user, "t"), len(writes())) == (list("abcde"), 2)
