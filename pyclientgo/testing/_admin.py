"""A minimal HTTP client for the few requests that `ControlPlane` makes itself.

These requests bypass `Client`, so they never show up in a test's mocks, metrics or logs.
"""

import http.client
import json
import ssl
from contextlib import closing
from typing import Any

from pyclientgo.testing._errors import ControlPlaneError


class Admin:
    """Sends requests to one loopback port, never through a proxy.

    It uses TLS if it is given `authority`, a CA certificate.
    """

    def __init__(self, port: int, authority: bytes | None = None, token: str = "") -> None:
        self._port = port
        self._tls = ssl.create_default_context(cadata=authority.decode()) if authority else None
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def answers(self, path: str) -> bool:
        """Whether a GET of `path` gets a 200."""
        try:
            return self._send("GET", path, None, {})[0] == 200
        except ControlPlaneError:
            return False

    def call(
        self, method: str, path: str, body: object = None, *, tolerate: int | None = None
    ) -> Any:
        """Return the decoded response, or None if its status is `tolerate`.

        Raises `ControlPlaneError` for any other failure. A PATCH is sent as a server-side apply.
        """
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
