"""With a generated CRD, the real server accepts and refuses the same values as the model does."""

import json
import random
import re
from collections import Counter
from datetime import datetime
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, Field, ValidationError, create_model

from pyclientgo import Duration, Model, Object, Quantity, Resource
from pyclientgo.errors import ApiError
from pyclientgo.manifests import crd
from tests.manifests.field_types import TYPES, text

# Lists and bools are left out, as the two sides are known to differ: the server accepts a list for
# a string that has a format, and pydantic accepts a bool for an IntEnum.
WRONG_TYPES = ["seven", {"unknown": []}]
ABSENT = object()


def model_accepts(model, spec):
    """Validate in strict mode, because the server does not convert "1" to a number either."""
    try:
        model.model_validate_json(json.dumps({"spec": spec}), strict=True)
    except ValidationError:
        return False
    return True


def compare(control_plane, client, kind, fields, specs):
    """Return the disagreements with the server, and how many specs were accepted and refused."""
    model = create_model(kind, __base__=Model, spec=create_model("Spec", __base__=Model, **fields))
    resource = Resource("agreement.example.com/v1", kind, model=model, namespaced=False)
    control_plane.install_crds(crd(resource))
    wrong, verdicts = [], Counter()
    for spec in specs:
        body = {"metadata": {"name": "a"}, "spec": spec}
        plain = Resource(resource.api_version, kind)
        try:
            stored = client.create(plain, body, dry_run=True, field_validation="Strict").to_dict()
        except ApiError as error:
            assert error.code in (400, 422), error
            stored = None
        verdicts[stored is not None] += 1
        if (stored is not None) != model_accepts(model, spec):
            wrong.append((spec, "refused" if stored is None else "accepted"))
        elif stored and Object.of(resource, stored).spec != Object.of(resource, body).spec:
            wrong.append((spec, "stored as", stored["spec"]))
    return wrong, verdicts


def test_each_type_agrees_on_each_of_its_values(control_plane, kube_client):
    fields = {f"f{at}": (kind | None, None) for at, (kind, _) in enumerate(TYPES)}
    specs = [{f"f{at}": v} for at, (_, values) in enumerate(TYPES) for v in values + WRONG_TYPES]
    wrong, verdicts = compare(control_plane, kube_client, "Every", fields, specs)
    assert not wrong, "\n".join(f"{TYPES[int(next(iter(w[0]))[1:])][0]}: {w}" for w in wrong)
    assert min(verdicts[True], verdicts[False]) > 300


def draw_type(rng, depth):
    """Return a random annotation, and a function that draws values for it, many of them valid."""
    shape = rng.choice(["leaf", "list", "map", "model"]) if depth else "leaf"
    if shape == "leaf":
        kind, values = rng.choice(TYPES)
        holder = create_model("Holder", __base__=Model, spec=kind)
        valid = [value for value in values if model_accepts(holder, value)]
        return kind, lambda: rng.choice(valid if rng.random() < 0.9 else values)
    if shape == "model":
        fields, draw = draw_fields(rng, depth - 1)
        return create_model("Inner", __base__=Model, **fields), draw
    kind, draw = draw_type(rng, depth - 1)
    nulls = 0.3 if rng.random() < 0.3 else 0
    kind = kind | None if nulls else kind
    size = Field(min_length=rng.choice([None, 1]), max_length=rng.choice([None, None, 2]))

    def items():
        return [
            None if rng.random() < nulls else draw() for _ in range(rng.choice([0, 1, 1, 2, 3]))
        ]

    if shape == "list":
        return Annotated[list[kind], size], items
    return Annotated[dict[str, kind], size], lambda: dict(zip("abc", items(), strict=False))


def draw_fields(rng, depth):
    fields, draws = {}, {}
    for name in rng.sample(["one", "two", "three"], rng.randint(1, 3)):
        kind, draw = draw_type(rng, depth)
        holder = create_model("Holder", __base__=Model, spec=kind)
        valid = [value for value in (draw() for _ in range(5)) if model_accepts(holder, value)]
        mode = rng.choice(["required", "optional", *(["default", "nullable"] if valid else [])])
        if mode in ("default", "nullable"):
            default = holder.model_validate_json(json.dumps({"spec": valid[0]})).spec
        else:
            default = ... if mode == "required" else None
        takes_none = mode in ("optional", "nullable")
        fields[name] = (kind | None if takes_none else kind, default)
        draws[name] = (draw, [ABSENT, None] if takes_none else [ABSENT])

    def draw_all():
        drawn = {
            n: rng.choice(odd) if rng.random() < 0.15 else d() for n, (d, odd) in draws.items()
        }
        return {name: value for name, value in drawn.items() if value is not ABSENT}

    return fields, draw_all


@pytest.mark.parametrize("seed", range(3))
def test_random_models_agree_on_random_values(control_plane, kube_client, seed):
    rng = random.Random(seed)
    models = {f"m{at}": draw_fields(rng, 2) for at in range(25)}
    fields = {
        name: (create_model(name, __base__=Model, **fields) | None, None)
        for name, (fields, _) in models.items()
    }
    specs = [{name: draw()} for name, (_, draw) in models.items() for _ in range(10)]
    wrong, verdicts = compare(control_plane, kube_client, f"Random{seed}", fields, specs)
    assert not wrong, "\n".join(map(str, wrong))
    assert min(verdicts[True], verdicts[False]) > 40


def test_the_exceptions_in_the_manual_are_real(control_plane, kube_client):
    cases = [
        (Annotated[int, AfterValidator(refuse)], 1, "accepted"),
        (Annotated[float, Field(multiple_of=0.5)], 0.25, "accepted"),
        (Annotated[Decimal, Field(le=1)], "2", "accepted"),
        (Duration, "9999999h", "accepted"),
        (datetime, [], "accepted"),
        (list[dict[int, str]], [{"a": "b"}], "accepted"),
        (Quantity, 0.5, "refused"),
        (datetime, "2024-01-31T10:00:00", "refused"),
        (set[int], [1, 1], "refused"),
        (text(re.compile("^a$")), "a\n", "refused"),
    ]
    fields = {f"f{at}": (case[0] | None, None) for at, case in enumerate(cases)}
    expected = [({f"f{at}": value}, verdict) for at, (_, value, verdict) in enumerate(cases)]
    wrong, _ = compare(control_plane, kube_client, "Odd", fields, [spec for spec, _ in expected])
    assert wrong == expected


def refuse(value):
    raise ValueError("never")
