"""The request that a validator or mutator receives, and the exception that refuses it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeAlias, final

from pyclientgo._checks import check_count
from pyclientgo.errors import Error
from pyclientgo.objects import Object
from pyclientgo.objects._internal import T_co

Operation: TypeAlias = Literal["CREATE", "UPDATE", "DELETE"]


class Denied(Error):
    """Raise this from a validator or a mutator to refuse the write.

    The client that made the write receives `message`, with `code` as the HTTP status.
    """

    def __init__(self, message: str = "", *, code: int = 403) -> None:
        if not 400 <= check_count("code", code) <= 599:
            raise ValueError(f"code must be an HTTP error status, from 400 to 599, not {code}")
        super().__init__(message)
        self.message = str(message)
        self.code = code


@final
@dataclass(frozen=True, slots=True)
class User:
    """The user who makes a write, as authenticated by the API server."""

    username: str = ""
    uid: str = ""
    groups: Sequence[str] = ()
    extra: Mapping[str, Sequence[str]] = field(default_factory=dict)


@final
@dataclass(frozen=True, slots=True, eq=False)
class AdmissionRequest(Generic[T_co]):
    """A write that the API server is about to make.

    `object` is the object that would be stored, or for a DELETE the one that would be deleted.
    `old` is the object that is stored now, or None for a CREATE. If `dry_run` is true, the handler
    must have no side effects.

    To unit-test a handler, build a request yourself: `AdmissionRequest(Object.of(kind, body))`.
    """

    object: Object[T_co]
    old: Object[T_co] | None = None
    operation: Operation = "CREATE"
    user: User = field(default_factory=User)
    dry_run: bool = False
    warnings: list[str] = field(default_factory=list, repr=False)

    def warn(self, text: str) -> None:
        """Send a one-line warning to the client, whether or not the write is allowed.

        kubectl prints such warnings.
        """
        if not isinstance(text, str):
            raise TypeError(f"a warning is text, not {type(text).__name__}")
        # The API server drops a warning that holds a control character.
        self.warnings.append("".join(c if c.isprintable() else " " for c in text))
