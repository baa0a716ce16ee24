"""What a validator or a mutator is given, and how it refuses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeAlias, final

from pyclientgo._checks import check_count
from pyclientgo.errors import Error
from pyclientgo.objects import Object
from pyclientgo.objects._internal import T_co

Operation: TypeAlias = Literal["CREATE", "UPDATE", "DELETE"]


class Denied(Error):
    """Raise it from a validator or a mutator to refuse the write. The writer sees `message`."""

    def __init__(self, message: str = "", *, code: int = 403) -> None:
        if not 400 <= check_count("code", code) <= 599:
            raise ValueError(f"code must be an HTTP error status, from 400 to 599, not {code}")
        super().__init__(message)
        self.message = str(message)
        self.code = code


@final
@dataclass(frozen=True, slots=True)
class User:
    """Who makes a write, as the API server has authenticated them."""

    username: str = ""
    uid: str = ""
    groups: Sequence[str] = ()
    extra: Mapping[str, Sequence[str]] = field(default_factory=dict)


@final
@dataclass(frozen=True, slots=True, eq=False)
class AdmissionRequest(Generic[T_co]):
    """A write that the API server is about to make. Tests can build one around `Object.of`.

    `object` is what would be stored, or for a DELETE what would be deleted. `old` is what is
    stored now, and None for a CREATE. With `dry_run`, a handler must change nothing elsewhere.
    """

    object: Object[T_co]
    old: Object[T_co] | None = None
    operation: Operation = "CREATE"
    user: User = field(default_factory=User)
    dry_run: bool = False
    warnings: list[str] = field(default_factory=list, repr=False)

    def warn(self, text: str) -> None:
        """Show the writer a line of text, as kubectl does, whether or not the write is allowed."""
        if not isinstance(text, str):
            raise TypeError(f"a warning is text, not {type(text).__name__}")
        # The API server drops a warning that holds a control character.
        self.warnings.append("".join(c if c.isprintable() else " " for c in text))
