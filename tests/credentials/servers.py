"""Proxies and gateways on loopback.

Whatever address a client asks for, they connect only to the test's API server.
"""

import base64
import http.client
import ipaddress
import select
import socket
import ssl
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Server:
    """Runs `serve(server, sock)` on a thread for each connection, after any TLS handshake."""

    def __init__(self, serve, tls=None):
        self.seen = []  # whatever `serve` records for the test
        self._serve, self._tls = serve, tls
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._closing = False
        self._open = []
        self._acceptor = threading.Thread(target=self._accept)
        self._acceptor.start()

    def _accept(self):
        while True:
            sock, _ = self._listener.accept()
            if self._closing:
                sock.close()
                return
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            handle = sock.dup()
            thread = threading.Thread(target=self._run, args=(sock, handle))
            self._open.append((handle, thread))
            thread.start()

    def reset(self, sock):
        """Fully close a connection, from the thread that serves it. Unread data causes a reset."""
        next(h for h, thread in self._open if thread is threading.current_thread()).close()
        sock.close()

    def _run(self, sock, handle):
        with (
            suppress(OSError),
            sock,
            self._tls.wrap_socket(sock, server_side=True) if self._tls else sock as peer,
        ):
            self._serve(self, peer)
        with suppress(OSError):
            handle.shutdown(socket.SHUT_WR)

    def close(self):
        self._closing = True
        socket.create_connection(("127.0.0.1", self.port)).close()
        self._acceptor.join()
        self._listener.close()
        for handle, thread in self._open:
            with suppress(OSError):
                handle.shutdown(socket.SHUT_RDWR)
            thread.join()
            handle.close()


class Servers:
    """Starts servers, and closes them all at the end. A `login` has the form "user:password"."""

    def __init__(self, api_server):
        self._api_server = ("127.0.0.1", urlsplit(api_server).port)
        self._started = []

    def start(self, serve, tls=None):
        self._started.append(Server(serve, tls))
        return self._started[-1]

    def close(self):
        for server in self._started:
            server.close()

    def _upstream(self):
        sock = socket.create_connection(self._api_server)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return sock

    def gateway(self, tls=None, *, strip=""):
        """A load balancer that terminates TLS, records requests, and removes a path prefix."""
        unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE

        def serve(server, sock):
            def edit(data):
                server.seen.append(data)
                return data.replace(f" {strip}/".encode(), b" /", 1)

            with unverified.wrap_socket(self._upstream()) as upstream:
                _relay(sock, upstream, edit)

        return self.start(serve, tls)

    def http_proxy(self, tls=None, *, login=None, stall=False):
        """An HTTP proxy that records the target and the headers of each CONNECT."""

        def serve(server, sock):
            line, headers, _ = read_request(sock)
            server.seen.append((line.split()[1], headers))
            expected = login and f"Basic {base64.b64encode(login.encode()).decode()}"
            if headers["Proxy-Authorization"] != expected:
                sock.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
                return
            sock.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            self._carry(server, sock, stall)

        return self.start(serve, tls)

    def socks_proxy(self, *, login=None, reply=0, stall=False):
        """A SOCKS5 proxy that records the target of each connection."""

        def serve(server, sock):
            def read(count):
                return sock.recv(count, socket.MSG_WAITALL)

            def counted():
                return read(read(1)[0])

            assert read(1) == b"\x05"
            method = 2 if login else 0
            if method not in counted():
                sock.sendall(b"\x05\xff")
                return
            sock.sendall(bytes([5, method]))
            if login:
                assert read(1) == b"\x01"
                wrong = b":".join([counted(), counted()]).decode() != login
                sock.sendall(bytes([1, wrong]))
                if wrong:
                    return
            assert read(3) == b"\x05\x01\x00"
            size = {1: 4, 4: 16}.get(read(1)[0])
            host = ipaddress.ip_address(read(size)) if size else counted().decode()
            host = f"[{host}]" if size == 16 else host
            server.seen.append((f"{host}:{int.from_bytes(read(2))}", {}))
            sock.sendall(bytes([5, reply, 0, 3, 5]) + b"proxy\x00\x00")
            if not reply:
                self._carry(server, sock, stall)

        return self.start(serve)

    def silent(self, tls=None):
        """A server that reads requests and never responds."""
        return self.start(_listen, tls)

    def _carry(self, server, sock, stall):
        if stall:
            _listen(server, sock)
        else:
            with self._upstream() as upstream:
                _relay(sock, upstream, bytes)


def read_request(sock):
    with sock.makefile("rb") as stream:
        line = stream.readline().decode()
        if not line:
            raise ConnectionError
        headers = http.client.parse_headers(stream)
        return line, headers, stream.read(int(headers["Content-Length"] or 0)).decode()


def _listen(server, sock):
    while data := sock.recv(65536):
        server.seen.append(data)


def _relay(client, upstream, edit):
    while True:
        for source in select.select([client, upstream], [], [])[0]:
            source.setblocking(False)  # a TLS record may hold no application data
            try:
                data = source.recv(65536)
            except ssl.SSLWantReadError:
                continue
            finally:
                source.setblocking(True)
            if not data:
                return
            if source is client:
                upstream.sendall(edit(data))
            else:
                client.sendall(data)
