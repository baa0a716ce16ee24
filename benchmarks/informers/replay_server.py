"""Serves a recording over TLS on loopback, for loads that a real API server could not sustain."""

import base64
import json
import queue
import ssl
import threading
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from benchmarks.harness import kubeconfig
from benchmarks.informers.recording import JSON, LIST_VERSION, NAMESPACE, PROTOBUF, Recording
from pyclientgo.testing._internal import Authority

_VERBS = ["list", "watch", "patch"]
_RESOURCES = [
    {"name": "pods", "singularName": "pod", "kind": "Pod", "namespaced": True, "verbs": _VERBS},
    # kopf does not start until it has found this one.
    {
        "name": "namespaces",
        "singularName": "namespace",
        "kind": "Namespace",
        "namespaced": False,
        "verbs": _VERBS,
    },
]
_DISCOVERY = {
    "/api": {"versions": ["v1"]},
    "/apis": {"groups": []},
    "/api/v1": {"groupVersion": "v1", "resources": _RESOURCES},
}
_GONE = {
    "kind": "Status",
    "apiVersion": "v1",
    "metadata": {},
    "status": "Failure",
    "message": "too old resource version",
    "reason": "Expired",
    "code": 410,
}


class ReplayServer(ThreadingHTTPServer):
    """A server for one subject. It lists the first `count` Pods, and sends events on `play`."""

    daemon_threads = False  # so that closing joins them

    def __init__(self, recording: Recording, count: int, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.recording = recording
        self.count = count
        self.version = LIST_VERSION
        self.closing = False
        self._prepared = 0
        self.watching = threading.Event()
        self.encoding = JSON  # of the open watch
        self.outgoing: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()  # None ends a watch

        authority = Authority()
        pair = authority.serving()
        (folder / "replay.pem").write_bytes(pair.certificate + pair.key)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "replay.pem")
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        cluster = {
            "server": f"https://127.0.0.1:{self.server_port}",
            "certificate-authority-data": base64.b64encode(authority.certificate).decode(),
        }
        self.kubeconfig = kubeconfig.write(folder / "replay.kubeconfig", cluster, {"token": "any"})
        self._thread = threading.Thread(target=self.serve_forever, args=(0.02,), name="replay")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        """Stop the server. End the subject first, as this waits for its connections to close."""
        self.shutdown()
        self.closing = True
        self.outgoing.put(None)
        self.server_close()
        self._thread.join()

    def prepare(self, count: int) -> bytes:
        """Encode the next `count` updates ahead of time, so that `play` only has to send them."""
        first, self._prepared = self._prepared, self._prepared + count
        return chunked(self.recording.updates(self.encoding, first, count))

    def play(self, updates: bytes) -> None:
        self.outgoing.put(updates)

    def expire(self) -> None:
        """Force a relist: end the watch, answer 410 if it resumes, and list one more Pod."""
        self.count += 1
        self.version *= 2
        self.outgoing.put(None)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ReplayServer

    def handle(self) -> None:
        with suppress(OSError):  # subjects are killed with their connections open
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        encoding = PROTOBUF if self.headers.get("Accept", "").startswith(PROTOBUF) else JSON
        if url.path in _DISCOVERY:
            self._send(JSON, json.dumps(_DISCOVERY[url.path]).encode())
        elif url.path != f"/api/v1/namespaces/{NAMESPACE}/pods":
            self.send_error(HTTPStatus.NOT_FOUND)
        elif "watch" in query:
            self._watch(encoding, query)
        else:
            self._list(encoding, query)

    def _list(self, encoding: str, query: dict[str, str]) -> None:
        replay = self.server
        # Like the real watch cache, answer resourceVersion=0 in one piece whatever the limit.
        limit = 0 if query.get("resourceVersion") == "0" else int(query.get("limit", 0))
        start = int(query.get("continue", 0))
        stop = min(start + (limit or replay.count), replay.count)
        token = str(stop) if stop < replay.count else ""
        self._send(encoding, replay.recording.page(encoding, start, stop, replay.version, token))

    def _watch(self, encoding: str, query: dict[str, str]) -> None:
        replay = self.server
        streaming = query.get("sendInitialEvents") == "true"
        if not streaming and int(query.get("resourceVersion", 0)) < replay.version:
            self._send(JSON, json.dumps({"type": "ERROR", "object": _GONE}).encode() + b"\n")
            return
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", encoding)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if streaming:
            events = replay.recording.streaming_list(encoding, replay.count, replay.version)
            self.wfile.write(chunked(events))
        replay.encoding = encoding
        replay.watching.set()
        while (updates := replay.outgoing.get()) is not None:
            self.wfile.write(updates)
        if replay.closing:
            replay.outgoing.put(None)  # for any other watch
        self.wfile.write(b"0\r\n\r\n")

    def _send(self, content_type: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def chunked(events: Iterable[bytes]) -> bytes:
    """Encode each event as one HTTP chunk."""
    return b"".join(b"%x\r\n%b\r\n" % (len(event), event) for event in events)
