"""What an edit through a partial model writes, and what it leaves alone."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.client import V1LeaseSpec, V1ObjectMeta, V1Pod
from pydantic import Field, SecretStr, ValidationError

from pyclientgo import Model, Object, Quantity, Resource
from pyclientgo.errors import DecodeError


class Task(Model):
    replicas: int = 1


class Spec(Model):
    tasks: list[Task] = Field(default_factory=list)
    password: SecretStr | None = None
    memory: Quantity | None = None
    server_url: str = Field(default="", alias="serverURL")


class Status(Model):
    phase: str = "Pending"
    ready: bool = False


class Job(Model):
    metadata: V1ObjectMeta
    spec: Spec
    status: Status = Status()


JOBS = Resource("example.com/v1", "Job", model=Job)


def job(**sections):
    return Object.of(JOBS, {"metadata": {"name": "j"}, "spec": {}} | sections)


def with_tasks(*names):
    return job(spec={"tasks": [{"name": name, "replicas": 1} for name in names]})


STEPS = st.tuples(st.sampled_from(["edit", "delete", "insert", "move"]), st.integers(0, 9))


@given(st.lists(STEPS, max_size=6), st.booleans())
def test_items_that_look_alike_keep_their_own_hidden_fields(steps, copied):
    view = with_tasks(*"abcdefg")
    tasks, expected = view.spec.tasks, view.field("spec", "tasks")
    for step, number in steps:
        at = number % len(tasks)
        if step == "edit":
            tasks[at].replicas = expected[at]["replicas"] = number
        elif step == "delete":
            del tasks[at], expected[at]
        elif step == "insert":
            tasks.insert(at, Task(replicas=100))
            expected.insert(at, {"replicas": 100})
        else:
            tasks.append(tasks.pop(at))
            expected.append(expected.pop(at))
    assert (copy.deepcopy(view) if copied else view).to_dict()["spec"]["tasks"] == expected


def test_a_rebuilt_list_keeps_hidden_fields_unless_that_would_be_a_guess():
    view = with_tasks("master", "worker")
    view.spec.tasks = [Task(replicas=1), Task(replicas=1)]
    assert not view.modified
    view.spec.tasks = [Task(replicas=1)]
    with pytest.raises(ValueError, match=r"items of spec\.tasks differ only in fields"):
        view.to_dict()


def test_defaults_are_written_when_assigned_and_only_then():
    view = job()
    assert view.status.phase == "Pending" and not view.modified
    view.status.phase = "Pending"
    assert view.to_dict()["status"]["phase"] == "Pending"

    view = job(status={"phase": "Running"})
    view.status.phase = "Done"
    assert view.to_dict()["status"] == {"phase": "Done"}
    view.status.ready = False
    assert view.to_dict()["status"] == {"phase": "Done", "ready": False}


def test_a_secret_field_is_written_in_the_clear_but_never_shown():
    view = job(spec={"password": "old"})
    view.spec.password = SecretStr("new")
    assert view.to_dict()["spec"] == {"password": "new"}
    assert "new" not in repr(view.spec)
    assert job(spec=Spec(password="first")).field("spec", "password") == "first"


def test_a_quantity_field_keeps_its_spelling_until_it_changes():
    view = job(spec={"memory": "1024Mi", "serverURL": "u"})
    assert (view.spec.memory, view.spec.server_url, view.modified) == (Quantity("1Gi"), "u", False)
    view.spec.memory *= 2
    assert view.to_dict()["spec"] == {"memory": "2Gi", "serverURL": "u"}
    with pytest.raises(DecodeError, match=r"spec\.memory"):
        _ = job(spec={"memory": "lots"}).spec


def test_a_misspelt_argument_is_refused():
    with pytest.raises(ValidationError, match="replica"):
        Task(replica=3)


@pytest.mark.parametrize("kind", [JOBS, V1Pod])
def test_finalizers_can_be_edited_on_an_object_that_does_not_fit_its_model(kind):
    view = Object.of(kind, {"metadata": {"name": "j", "finalizers": ["a"]}, "spec": 7})
    assert view.add_finalizer("b") and view.remove_finalizer("a")
    wire = view.to_dict()
    assert (wire["metadata"], wire["spec"]) == ({"name": "j", "finalizers": ["b"]}, 7)


def test_a_dotted_path_is_not_taken_for_an_absent_field():
    with pytest.raises(ValueError, match=r"field\('spec', 'tasks'\)"):
        job().field("spec.tasks")


def test_a_lease_section_inside_a_dict_has_six_digits_too():
    spec = V1LeaseSpec(renew_time="2025-01-01T12:00:00Z")
    assert job(spec=spec).field("spec", "renewTime") == "2025-01-01T12:00:00.000000Z"
