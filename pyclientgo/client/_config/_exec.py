"""Exec credential plugins, such as `aws eks get-token` and `gke-gcloud-auth-plugin`."""

import base64
import json
import os
import re
import shutil
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any

import msgspec

from pyclientgo import _yaml
from pyclientgo._cancel import Cancel
from pyclientgo.client._config import _process
from pyclientgo.client._config._document import KubeconfigEntry
from pyclientgo.client._config._files import decode
from pyclientgo.client._config._headers import bearer
from pyclientgo.client._config._login import Grant
from pyclientgo.client._config._schema import Cluster, Exec
from pyclientgo.client._config._tls import TlsMaterial, build_context
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError, CredentialError

_TIMEOUT = 60.0
_INTERACTIVE_TIMEOUT = 300.0  # a person may have to open a browser and find a second factor
_MAX_MESSAGE = 2000
_MAX_SECRETS = 100  # hiding each secret takes one pass over the message
_EXTENSION = "client.authentication.k8s.io/exec"


class _Status(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str = ""
    kind: str = "ExecCredential"
    status: _Status | None = None


class Plugin:
    """A `Fetch` that runs the exec plugin each time it is called."""

    def __init__(
        self,
        spec: Exec,
        user: KubeconfigEntry,
        cluster: Cluster,
        tls: Callable[[], TlsMaterial],
        clock: Clock,
    ) -> None:
        if not spec.command:
            raise ConfigError("exec.command is empty")
        if not all(variable.name for variable in spec.env):
            raise ConfigError("exec.env has a variable with no name")
        if not spec.interactive_mode and spec.api_version.endswith("/v1"):
            raise ConfigError("exec.interactiveMode must be set to Never, IfAvailable or Always")
        self._spec = spec
        self._cluster = cluster
        self._tls = tls
        self._clock = clock
        is_path = os.sep in spec.command or "/" in spec.command
        self._command = str(user.locate(spec.command)) if is_path else spec.command
        self._name = f"the exec plugin {self._command!r} of user {user.name!r}"

    def __call__(self, cancel: Cancel, rejected: bool) -> Grant:
        result = self._run(cancel)
        if not (problem := result.failure):
            try:
                return self._grant(result.stdout)
            except CredentialError as error:
                problem = f"gave no usable credential ({error})"
        said = _printable(self._redact(result))[-_MAX_MESSAGE:]
        raise CredentialError(f"{self._name} {problem}" + (f": {said}" if said else ""))

    def _run(self, cancel: Cancel) -> _process.ProcessResult:
        spec = self._spec
        interactive = spec.interactive_mode != "Never" and os.isatty(0)
        if spec.interactive_mode == "Always" and not interactive:
            raise CredentialError(
                f"{self._name} has interactiveMode Always, but standard input is not a terminal"
            )
        env = os.environ | {variable.name: variable.value for variable in spec.env}
        env["KUBERNETES_EXEC_INFO"] = self._request(interactive)
        try:
            return _process.run(
                [shutil.which(self._command) or self._command, *spec.args],
                env,
                interactive=interactive,
                timeout=_INTERACTIVE_TIMEOUT if interactive else _TIMEOUT,
                cancel=cancel,
                clock=self._clock,
            )
        except FileNotFoundError as error:
            hint = _printable(spec.install_hint) or "Install it, or correct exec.command."
            if shutil.which(self._command):
                hint = "It exists, but the interpreter on its first line does not."
            raise CredentialError(f"{self._name} was not found. {hint}") from error
        except (OSError, ValueError) as error:
            raise CredentialError(f"{self._name} cannot be started: {error}") from error

    def _request(self, interactive: bool) -> str:
        """The value of `KUBERNETES_EXEC_INFO`, which tells the plugin what is wanted."""
        spec: dict[str, Any] = {"interactive": interactive}
        if self._spec.provide_cluster_info:
            cluster = self._cluster
            authority = self._tls().authority
            fields = {
                "server": cluster.server,
                "tls-server-name": cluster.tls_server_name,
                "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
                "certificate-authority-data": authority
                and base64.b64encode(f"{authority.strip()}\n".encode()).decode(),
                "proxy-url": cluster.proxy_url,
                "disable-compression": cluster.disable_compression,
            }
            config = next((e.extension for e in cluster.extensions if e.name == _EXTENSION), None)
            spec["cluster"] = {k: v for k, v in fields.items() if v} | {"config": config}
        request = {"kind": "ExecCredential", "apiVersion": self._spec.api_version, "spec": spec}
        return json.dumps(request, separators=(",", ":"), default=str)

    def _grant(self, stdout: bytes) -> Grant:
        answer = _parse(stdout)
        if answer.kind != "ExecCredential" or answer.api_version != self._spec.api_version:
            raise CredentialError(
                f"expected an ExecCredential of {self._spec.api_version}, "
                f"but got {answer.kind!r} of {answer.api_version!r}"
            )
        status = answer.status or _Status()
        certificate, key = status.client_certificate_data or "", status.client_key_data or ""
        if bool(certificate) != bool(key):
            raise CredentialError("clientCertificateData and clientKeyData must come together")
        if not status.token and not certificate:
            raise CredentialError("its status has neither a token nor a certificate")
        if certificate:
            build_context(TlsMaterial(certificate=certificate, key=key, verify=False))
        expires = status.expiration_timestamp
        return Grant(
            bearer(status.token, "the token") if status.token else "",
            certificate,
            key,
            # A year of 1 is Go's zero time, which means "never expires".
            expires if expires and expires.year > 1 else None,
        )

    def _redact(self, result: _process.ProcessResult) -> str:
        """The plugin's standard error, without the secrets that a script under `set -x` prints."""
        message = result.stderr.decode(errors="replace")
        secrets = re.findall(r'"token"\s*:\s*"([^"]+)"', result.stdout.decode(errors="replace"))
        secrets += [
            variable.value
            for variable in self._spec.env
            if re.search("SECRET|TOKEN|PASSWORD|KEY", variable.name, re.IGNORECASE)
        ]
        if len(distinct := set(secrets) - {""}) > _MAX_SECRETS:
            return "[hidden]"
        # Replace each secret with a NUL first. Otherwise a short secret such as "d" would be found
        # again inside "[hidden]".
        message = message.replace("\0", "")
        for secret in sorted(distinct, key=len, reverse=True):
            message = message.replace(secret, "\0")
        message = message.replace("\0", "[hidden]")
        return re.sub(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(KEY-----|\Z)", "[hidden]", message)


def _parse(stdout: bytes) -> _ExecCredential:
    try:
        text = decode(stdout).strip()
        if text.startswith("{") or not text:
            return msgspec.json.decode(text, type=_ExecCredential)
        return msgspec.convert(_yaml.load(text), _ExecCredential)  # kubectl accepts YAML too
    except msgspec.ValidationError as error:
        problem = f"its output is not an ExecCredential: {error}"
    except (msgspec.DecodeError, ValueError, RecursionError):
        problem = "its output is not JSON" if stdout.strip() else "it printed nothing"
    # Raise outside the `except` blocks, so that the parser's error is not chained. It may quote the
    # token.
    raise CredentialError(problem)


def _printable(text: str) -> str:
    """Remove colour codes and other terminal control characters."""
    return re.sub(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text).strip()
