"""The `oidc` auth provider: an ID token, renewed with a refresh token."""

import base64
import json
import os
import shutil
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus, urlencode, urlsplit

import yaml

from pyclientgo._cancel import Cancel
from pyclientgo.client._config._document import KubeconfigEntry, entries, parse
from pyclientgo.client._config._files import log, read_text
from pyclientgo.client._config._headers import basic, bearer
from pyclientgo.client._config._login import Grant
from pyclientgo.client._config._proxies import proxy_from_environment
from pyclientgo.client._config._reloading import TlsContextCache
from pyclientgo.client._config._schema import User, decode_data
from pyclientgo.client._config._tls import TlsMaterial
from pyclientgo.client._config._urls import server_url
from pyclientgo.client._connection import Connection
from pyclientgo.client._network_errors import explain
from pyclientgo.client._response import BodyReader
from pyclientgo.client._route import ServerRoute
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError, CredentialError

_TIMEOUT = 15.0
_MAX_ANSWER = 1 << 20
_RENEW_EARLY = timedelta(seconds=10)
_TOKENS = ("id-token", "refresh-token")


class OpenID:
    """A `Fetch` for OIDC tokens, which it shares with kubectl through the kubeconfig file.

    Many providers accept a refresh token only once, and return a new one. So we read the file
    before each refresh and write it afterwards. For the same reason, a refresh runs to its end even
    if the client is closed: the new refresh token must not be lost.
    """

    def __init__(self, config: dict[str, str], user: KubeconfigEntry, clock: Clock) -> None:
        for name in ("idp-issuer-url", "client-id"):
            if not config.get(name):
                raise ConfigError(f"the oidc auth-provider needs {name}")
        self._config = dict(config)
        self._on_disk = {name: config.get(name, "") for name in _TOKENS}
        self._user = user
        self._clock = clock

    def __call__(self, cancel: Cancel, rejected: bool) -> Grant:
        try:
            with self._user.named_in_errors():
                return self._obtain(rejected)
        except Exception as error:
            problem = str(error)
        # Raise outside the `except` block, so that the cause is not chained. It may hold a token.
        raise CredentialError(problem)

    def _obtain(self, rejected: bool) -> Grant:
        before = self._config.get("id-token")
        self._reload_tokens()
        token = self._config.get("id-token", "")
        renewable = bool(self._config.get("refresh-token"))
        if token and not (rejected and renewable and token == before):
            grant = _grant(token)
            if not grant.expired(self._clock.now()):
                return grant
        if not renewable:
            raise CredentialError(
                "the id-token expired and there is no refresh-token; log in again"
            )
        self._refresh()
        try:
            self._save()
        except (ConfigError, OSError, LookupError, TypeError) as error:
            log.warning("new OIDC tokens were not saved, so kubectl may need a login: %s", error)
        return _grant(self._config["id-token"])

    def _reload_tokens(self) -> None:
        """Use the tokens in the file, if another program has changed them since we last read it."""
        try:
            provider = self._entry(parse(self._user.path)).body(User).auth_provider
        except (ConfigError, KeyError):
            return  # keep using the tokens that we have in memory
        if provider:
            tokens = {name: provider.config.get(name, "") for name in _TOKENS}
            if tokens != self._on_disk:
                self._on_disk = tokens
                self._config |= tokens

    def _entry(self, document: dict[str, Any]) -> KubeconfigEntry:
        return entries(document, "user", self._user.path)[self._user.name]

    def _refresh(self) -> None:
        config = self._config
        issuer = config["idp-issuer-url"].rstrip("/")
        status, found = self._ask("GET", f"{issuer}/.well-known/openid-configuration")
        if not (endpoint := found.get("token_endpoint")):
            raise CredentialError(f"the OIDC issuer {issuer} names no token endpoint ({status})")
        client, secret = config["client-id"], config.get("client-secret", "")
        form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
        authorization = basic(quote_plus(client), quote_plus(secret))
        status, answer = self._ask("POST", endpoint, form, Authorization=authorization)
        if 400 <= status < 500:  # some providers want the client's credentials in the form
            form |= {"client_id": client} | ({"client_secret": secret} if secret else {})
            status, answer = self._ask("POST", endpoint, form)
        if status != 200 or not answer.get("id_token"):
            reason = answer.get("error", "no id_token")
            raise CredentialError(
                f"the OIDC issuer {issuer} refused a refresh ({status}, {reason}); log in again"
            )
        config["id-token"] = answer["id_token"]
        config["refresh-token"] = answer.get("refresh_token") or config["refresh-token"]

    def _ask(
        self, method: str, url: str, form: dict[str, str] | None = None, **headers: str
    ) -> tuple[int, dict[str, Any]]:
        """Send a request to the issuer. Returns the status, and the JSON body or an empty dict."""
        parts = urlsplit(url)
        origin = server_url(f"{parts.scheme}://{parts.netloc}")
        route = ServerRoute(server=origin, proxy=proxy_from_environment(origin))
        tls = TlsContextCache(self._trust, origin, route.proxy).current(Grant())
        target = parts._replace(scheme="", netloc="", path=parts.path or "/").geturl()
        body = None
        if form:
            body = urlencode(form).encode()
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        headers |= {"Accept": "application/json", "User-Agent": "pyclientgo"}
        try:
            with closing(Connection(route, tls)) as connection:
                connection.open(_TIMEOUT, time.monotonic() + 4 * _TIMEOUT)
                head, start = connection.exchange(method, target, headers.items(), body)
                content, answer = BodyReader(head, start, connection.wire.receive), bytearray()
                while len(answer) < _MAX_ANSWER and (piece := content.read()):
                    answer += piece
        except OSError as error:
            problem = f"cannot reach the OIDC issuer at {url}: {explain(error)}"
            raise CredentialError(problem) from error
        try:
            return head.status, dict(json.loads(answer))
        except (ValueError, TypeError):
            return head.status, {}

    def _trust(self) -> TlsMaterial:
        if data := self._config.get("idp-certificate-authority-data"):
            return TlsMaterial(decode_data(data, "idp-certificate-authority-data"))
        if path := self._config.get("idp-certificate-authority"):
            # Unlike other paths, kubectl resolves this one from the working directory.
            return TlsMaterial(read_text(Path(path), "idp-certificate-authority"))
        return TlsMaterial()

    def _save(self) -> None:
        path = self._user.path
        lock = path.with_name(f"{path.name}.lock")  # kubectl uses the same lock file
        lock.touch(exist_ok=False)
        try:
            document = parse(path)
            tokens = {name: self._config[name] for name in _TOKENS}
            self._entry(document).raw["user"]["auth-provider"]["config"].update(tokens)
            _replace(path.resolve(), yaml.safe_dump(document, sort_keys=False))
            self._on_disk = tokens
        finally:
            lock.unlink()


def _replace(path: Path, text: str) -> None:
    """Replace a file atomically, so that a full disk cannot destroy the user's kubeconfig."""
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(handle)
        shutil.copymode(path, name)
        if hasattr(os, "chown"):
            os.chown(name, path.stat().st_uid, -1)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def _grant(token: str) -> Grant:
    try:
        _, claims, _ = token.split(".")
        expiry = json.loads(base64.urlsafe_b64decode(claims + "=="))["exp"]
        expires = datetime.fromtimestamp(float(expiry), UTC) - _RENEW_EARLY
    except (ValueError, LookupError, TypeError, OverflowError):
        raise CredentialError("the id-token is not a JWT with an expiry") from None
    return Grant(bearer(token, "the id-token"), expires=expires)
