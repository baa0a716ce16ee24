"""The constants, helpers and error type that the modules which build a CRD's schema share."""

from typing import Any, TypeAlias

Schema: TypeAlias = dict[str, Any]

INT_OR_STRING = "x-kubernetes-int-or-string"
LIST_KEYS = "x-kubernetes-list-map-keys"
LIST_TYPE = "x-kubernetes-list-type"
PRESERVE = "x-kubernetes-preserve-unknown-fields"
RULES = "x-kubernetes-validations"

# Temporary keys. `_rules.finish` turns them into rules once the whole schema has been built.
IMMUTABLE = "_immutable"
KEY_PATTERN = "_key_pattern"


class Inexpressible(ValueError):
    """A model has something that no CRD can express.

    `path` leads to the field at fault. As the error propagates, each enclosing field adds its name
    to the front.
    """

    def __init__(self, problem: str, *path: str) -> None:
        super().__init__(problem)
        self.path = list(path)


def type_of(schema: Schema) -> str:
    """The schema's OpenAPI type, or else "int-or-string" or "any"."""
    return str(schema.get("type") or ("int-or-string" if schema.get(INT_OR_STRING) else "any"))


def is_scalar(schema: Schema) -> bool:
    return type_of(schema) not in ("object", "array", "any")


def distinct(values: list[Any]) -> list[Any]:
    return [value for at, value in enumerate(values) if value not in values[:at]]
