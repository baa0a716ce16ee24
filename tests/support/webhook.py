"""An admission webhook on loopback, for the real API server to call."""

import base64
import json
import ssl
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from kubernetes.client import V1ConfigMap, V1ValidatingWebhookConfiguration

from pyclientgo.errors import ApiError
from pyclientgo.testing import eventually
from pyclientgo.testing._pki import Authority


@contextmanager
def denying(client, namespace, code):
    """During the block, deny every write of a ConfigMap in `namespace` with the status `code`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = {"code": code, "message": "no such tenant"}
            review["response"] = {
                "uid": review.pop("request")["uid"],
                "allowed": False,
                "status": status,
            }
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

        def log_message(self, *args):
            pass

    def is_denied():
        try:
            client.create(
                V1ConfigMap, {"metadata": {"name": "probe"}}, namespace=namespace, dry_run=True
            )
        except ApiError:
            return True

    authority, tls = Authority(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    pair = authority.serving("127.0.0.1")
    with tempfile.TemporaryDirectory() as folder:
        (pem := Path(folder, "pem")).write_bytes(pair.certificate + pair.key)
        tls.load_cert_chain(pem)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        hook = {
            "name": "deny.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode(authority.certificate).decode(),
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [
                {
                    "apiGroups": [""],
                    "apiVersions": ["v1"],
                    "operations": ["*"],
                    "resources": ["configmaps"],
                }
            ],
        }
        client.create(
            V1ValidatingWebhookConfiguration, {"metadata": {"name": namespace}, "webhooks": [hook]}
        )
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        try:
            eventually(is_denied)
            yield
        finally:
            client.delete(V1ValidatingWebhookConfiguration, namespace)
            server.shutdown()
            thread.join()
