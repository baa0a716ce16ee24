"""The control plane's own few requests.

They do not go through `Client`, so that a test's patches, metrics and logs never see them.
"""

import http.client
import json
import ssl
from contextlib import closing
from typing import Any

from pyclientgo.testing._errors import ControlPlaneError


class Admin:
    """Talks to one loopback port: over TLS if given an authority, and never through a proxy."""

    def __init__(self, port: int, authority: bytes | None = None, token: str = "") -> None:
        self._port = port
        self._tls = ssl.create_default_context(cadata=authority.decode()) if authority else None
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def answers(self, path: str) -> bool:
        try:
            return self._send("GET", path, None, {})[0] == 200
        except ControlPlaneError:
            return False

    def call(
        self, method: str, path: str, body: object = None, *, tolerate: int | None = None
    ) -> Any:
        """The decoded answer, or None for the status `tolerate`. A PATCH is a server-side apply."""
        kind = "application/apply-patch+yaml" if method == "PATCH" else "application/json"
        payload = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        status, answer = self._send(method, path, payload, {"Content-Type": kind})
        if status == tolerate:
            return None
        if status >= 300:
            try:
                message = json.loads(answer)["message"]
            except (ValueError, KeyError):
                message = answer[:2048].decode(errors="replace")
            raise ControlPlaneError(f"{method} {path} failed with {status}: {message}")
        return json.loads(answer)

    def _send(
        self, method: str, path: str, payload: bytes | None, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        connection = (
            http.client.HTTPSConnection("127.0.0.1", self._port, timeout=60, context=self._tls)
            if self._tls
            else http.client.HTTPConnection("127.0.0.1", self._port, timeout=60)
        )
        try:
            with closing(connection):
                connection.request(method, path, payload, self._headers | headers)
                with connection.getresponse() as response:
                    return response.status, response.read()
        except (OSError, http.client.HTTPException) as error:
            raise ControlPlaneError(f"{method} {path} got no answer: {error}") from error
