"""What an edit through a partial model writes, and what it leaves alone."""

import copy
import uuid
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.client import V1Container, V1LeaseSpec, V1ObjectMeta, V1Pod
from pydantic import (
    AfterValidator,
    Field,
    PlainSerializer,
    RootModel,
    SecretStr,
    ValidationError,
    create_model,
)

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
            # Keep the value unique. A new item that equalled a deleted one would be matched with
            # it, and inherit its unknown fields.
            tasks[at].replicas = expected[at]["replicas"] = number + 100 * (
                "name" not in expected[at]
            )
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


def holding(annotation, stored):
    """Make a view of an object whose only field, `it`, has the given type and stored value."""
    model = create_model("Holder", __base__=Model, it=annotation)
    return Object.of(Resource("example.com/v1", "Holder", model=model), {"it": stored})


def test_a_list_that_the_model_reorders_is_edited_in_the_right_place():
    numbers = holding(set[int], [3, 1, 2])
    numbers.model.it.remove(1)
    assert sorted(numbers.to_dict()["it"]) == [2, 3]

    by_size = AfterValidator(lambda tasks: sorted(tasks, key=lambda task: task.replicas))
    view = holding(
        Annotated[list[Task], by_size], [{"replicas": 2, "x": "b"}, {"replicas": 1, "x": "a"}]
    )
    assert view.model.it and not view.modified
    view.model.it[0].replicas = 9
    assert view.to_dict()["it"] == [{"replicas": 9, "x": "a"}, {"replicas": 2, "x": "b"}]


@pytest.mark.parametrize(
    ("annotation", "wrap", "reach"),
    [
        (RootModel[list[Task]], lambda tasks: tasks, lambda it: it.root),
        (dict[int, list[Task]], lambda tasks: {"7": tasks}, lambda it: it[7]),
        (list[list[Task]], lambda tasks: [tasks], lambda it: it[0]),
    ],
)
def test_hidden_fields_survive_in_any_container(annotation, wrap, reach):
    view = holding(annotation, wrap([{"x": "a"}, {"x": "b"}]))
    reach(view.model.it)[0].replicas = 3
    reach(view.model.it).reverse()
    assert view.to_dict()["it"] == wrap([{"x": "b"}, {"x": "a", "replicas": 3}])


def test_a_new_namesake_does_not_inherit_hidden_fields():
    pod = Object.of(V1Pod, {"spec": {"containers": [{"name": "a", "future": 1}]}})
    pod.spec.containers.insert(0, V1Container(name="a", image="new"))
    pod.spec.containers[1].image = "edited"
    assert pod.to_dict()["spec"]["containers"] == [
        {"name": "a", "image": "new"},
        {"name": "a", "image": "edited", "future": 1},
    ]
    pod.spec.containers[1] = V1Container(name="a", image="rebuilt")
    with pytest.raises(ValueError, match="could go to the wrong one"):
        pod.to_dict()


def test_a_secret_is_found_in_containers_and_its_own_serialiser_is_respected():
    nested = holding(RootModel[dict[str, SecretStr]], {"k": "old"})
    nested.model.it.root["k"] = SecretStr("new")
    assert nested.to_dict()["it"] == {"k": "new"}

    shouting = PlainSerializer(lambda secret: secret.get_secret_value().upper())
    custom = holding(Annotated[SecretStr, shouting], "old")
    custom.model.it = SecretStr("new")
    assert custom.to_dict()["it"] == "NEW"


def test_a_default_that_differs_each_time_is_no_edit():
    inner = create_model("Inner", __base__=Model, id=(uuid.UUID, Field(default_factory=uuid.uuid4)))
    view = holding(inner, {})
    assert view.model.it.id and not view.modified


def test_a_condition_leaves_the_others_alone_and_is_no_edit_when_it_holds():
    fields = dict.fromkeys(
        ("type", "status", "reason", "message", "last_transition_time"), (str, "")
    )
    conditions = list[create_model("Condition", __base__=Model, **fields)]
    status = create_model("Status", __base__=Model, conditions=conditions)
    kind = Resource("example.com/v1", "It", model=create_model("It", __base__=Model, status=status))
    theirs = {"type": "Theirs", "status": "True"}
    ours = {"type": "Ready", "status": "True", "reason": "Up", "lastTransitionTime": "then"}
    view = Object.of(kind, {"status": {"conditions": [theirs, ours]}})
    assert not view.set_condition("Ready", True, reason="Up") and not view.modified
    assert view.set_condition("Ready", False, reason="Down")
    assert view.to_dict()["status"]["conditions"][0] == theirs


def test_a_shallow_copy_is_private_too():
    view = job(spec={"serverURL": "a"})
    assert view.spec.server_url == "a"
    copy.copy(view).spec.server_url = "b"
    assert not view.modified
