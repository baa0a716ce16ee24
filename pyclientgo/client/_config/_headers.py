"""Building the authentication and impersonation headers."""

import base64
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from pyclientgo.client._config._schema import User
from pyclientgo.client._route import Headers
from pyclientgo.errors import CredentialError

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")


def header_value(text: str, what: str) -> str:
    """Validate `text`, and convert it so that it reaches the server as UTF-8.

    A request's head is encoded as Latin-1, so the result has one character for each UTF-8 byte.
    """
    if _CONTROL.search(text := text.strip()):
        raise CredentialError(f"{what} holds a line break or another control character")
    return text.encode(errors="replace").decode("latin-1")


def bearer(token: str, what: str) -> str:
    return f"Bearer {header_value(token, what)}"


def basic(username: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{username}:{password}'.encode()).decode()}"


def encoded(headers: Iterable[tuple[str, object]]) -> Headers:
    return tuple((_name(name), header_value(str(value), name)) for name, value in headers)


def _name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise CredentialError("a header's name holds a blank, a colon or another such character")
    return text


def impersonation(user: User) -> Headers:
    return encoded(_impersonated(user))


def _impersonated(user: User) -> Iterator[tuple[str, str]]:
    if user.as_user:
        yield "Impersonate-User", user.as_user
    if user.as_uid:
        yield "Impersonate-Uid", user.as_uid
    for group in user.as_groups:
        yield "Impersonate-Group", group
    for key, values in user.as_user_extra.items():
        for value in values:
            yield f"Impersonate-Extra-{quote(key, safe='')}", value
