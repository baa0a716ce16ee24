import json
from contextlib import ExitStack, closing

import pytest

from pyclientgo import Client
from tests.credentials.machine import b64
from tests.credentials.pki import Certificate
from tests.credentials.servers import Server

ROOT = Certificate("root")


@pytest.fixture
def served_by(tmp_path):
    """A function that starts a mock server, and returns a client for it and the server.

    The server runs `serve(server, sock)` for each connection.
    """
    with ExitStack() as stack:

        def start(serve, *, tls=True, **options):
            server = stack.enter_context(closing(Server(serve, ROOT.serving() if tls else None)))
            cluster = {"server": f"http://{server.address}"}
            if tls:
                cluster = {
                    "server": f"https://{server.address}",
                    "certificate-authority-data": b64(ROOT.pem),
                }
            document = {
                "current-context": "it",
                "clusters": [{"name": "it", "cluster": cluster}],
                "contexts": [{"name": "it", "context": {"cluster": "it"}}],
            }
            (path := tmp_path / "config").write_text(json.dumps(document))
            return stack.enter_context(Client.from_kubeconfig(path, **options)), server

        yield start
