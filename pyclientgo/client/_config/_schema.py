"""The fields that a kubeconfig's entries may have. Any other field is an error."""

import base64
import difflib
import re
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import field

from pyclientgo.client._config._files import decode
from pyclientgo.errors import ConfigError


class Section(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # fields may be secrets


class Extension(Section, frozen=True):
    name: str = ""
    extension: Any = None


class Context(Section, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""
    extensions: tuple[Extension, ...] = ()


class Cluster(Section, frozen=True):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()
    api_version: str = ""  # early kubectl releases wrote it; it is ignored


class Variable(Section, frozen=True):
    name: str
    value: str = ""


class Exec(Section, frozen=True, rename="camel"):
    command: str
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""


class AuthProvider(Section, frozen=True):
    name: str
    config: dict[str, str] = field(default_factory=dict)


class User(Section, frozen=True):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = field(default_factory=dict)
    extensions: tuple[Extension, ...] = ()


S = TypeVar("S", bound=Section)


def convert(raw: object, section: type[S]) -> S:
    """Validate one entry's body and convert it. Errors name fields, and never quote a secret."""
    try:
        return msgspec.convert(_without_nulls(raw) or {}, section)
    except msgspec.ValidationError as error:
        problem = _explain(str(error), section)
    raise ConfigError(problem)


def _without_nulls(raw: object) -> object:
    if isinstance(raw, list):
        return [_without_nulls(item) for item in raw]
    if not isinstance(raw, dict):
        return raw
    return {
        key: value if key == "extension" else _without_nulls(value)
        for key, value in raw.items()
        # With the space missing, `{token:abc}` parses as a field named "token:abc" with a null
        # value. Keep that field, so that it is reported instead of being read as "no token".
        if value is not None or ":" in str(key)
    }


def _explain(message: str, section: type[Section]) -> str:
    problem, _, path = message.partition(" - at `$.")
    path = path.rstrip("`")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        fields = msgspec.structs.fields(Exec if path == "exec" else section)
        problem = unknown_field(unknown[1], [each.encode_name for each in fields])
    elif path == "exec.apiVersion":
        problem = "must be client.authentication.k8s.io/v1 or client.authentication.k8s.io/v1beta1"
    elif path == "exec.interactiveMode":
        problem = "must be Never, IfAvailable or Always"
    elif re.fullmatch(r"Expected `str`, got `(int|float|bool)`", problem):
        problem = "must be text; put the value in quotes"
    elif problem == "Expected `object`, got `str`":
        problem = "expected fields but found text; is a space missing after a colon?"
    return f"{path}: {problem}" if path else problem


def unknown_field(name: object, known: list[str]) -> str:
    # A misplaced colon can turn a secret into a field name, so quote the name only if it consists
    # of plain words.
    if not re.fullmatch(r"[A-Za-z_ -]{1,32}", name := str(name)):
        return "a field name is garbled; is a space missing after a colon?"
    close = difflib.get_close_matches(name.lower(), known, n=1)
    remedy = f"did you mean {close[0]!r}?" if close else "remove it, or check its indentation"
    return f"unknown field {name!r}; {remedy}"


def decode_data(data: str, name: str) -> str:
    """Decode the base64 in a `-data` field to PEM text."""
    try:
        return decode(base64.b64decode("".join(data.split()), validate=True))
    except ValueError:
        pass  # raise below, so that the cause, which may hold the key, is not chained
    if data in ("REDACTED", "DATA+OMITTED"):
        raise ConfigError(f"{name} is a placeholder; export with `kubectl config view --raw`")
    raise ConfigError(f"{name} is not PEM text encoded as base64")
