"""Which of a result's fields the schema lacks, and what each was probably meant to be."""

import pytest

from pyclientgo.webhooks._schema import ANY
from pyclientgo.webhooks._unknown_fields import listed, unknown_fields
from tests.webhooks.rig import many, record

SOURCE = record(
    minSize="integer", maxSize="integer", zone="string", routes=many(record(a="string"))
)
TARGET = record(
    readReplicas="integer",
    maxSize="integer",
    zones=many({"type": "string"}),
    routes=many(record(host="string")),
    users={"type": "object", "additionalProperties": record(role="string")},
    free=dict(ANY),
)


@pytest.mark.parametrize(
    "value, mistakes, passed_on",
    [
        ({"read_replicas": 5}, "'read_replicas' (did you mean 'readReplicas'?)", ""),
        ({"read_replicas": 5, "readReplicas": 5}, "'read_replicas'", ""),
        ({"read_replicas": None, "free": {"a": {"b": 1}}}, "", ""),
        ({"zone": "a"}, "'zone' (did you mean 'zones'?)", ""),  # a rename was forgotten
        ({"minSize": 1, "routes": [{"a": "b"}]}, "", "'minSize', 'routes[*].a'"),
        ({"routes": [{"hots": "a"}] * 2}, "'routes[*].hots' (did you mean 'host'?)", ""),
        ({"users": {"private": {"Role": "a"}}}, "'users.*.Role' (did you mean 'role'?)", ""),
        (dict.fromkeys("abcdefg", 1), "'a', 'b', 'c', 'd', 'e' and 2 more", ""),
    ],
)
def test_mistakes_are_told_from_fields_that_are_passed_on(value, mistakes, passed_on):
    fields = list(unknown_fields(value, TARGET, SOURCE))
    assert listed(field for field in fields if not field.is_passed_on) == mistakes
    assert listed(field for field in fields if field.is_passed_on) == passed_on
