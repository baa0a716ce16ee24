"""The client's side of a SOCKS5 handshake (RFC 1928 and 1929).

We do not use PySocks, because it has no public way to take a socket that is already connected. Only
a connected socket can be aborted on every operating system.
"""

import ipaddress

from pyclientgo.client._wire import Wire

_VERSION = 5
_ANONYMOUS, _PASSWORD = 0, 2
_CONNECT = 1
_IPV4, _NAME, _IPV6 = 1, 3, 4
_REFUSALS = {
    2: "its rules forbid the connection",
    3: "the server's network is unreachable",
    4: "the server is unreachable",
    5: "the server refused the connection",
    6: "the connection timed out",
}


class _Peer:
    def __init__(self, wire: Wire) -> None:
        self.send = wire.send
        self._receive = wire.receive
        self._unread = b""

    def read(self, count: int) -> bytes:
        while len(self._unread) < count:
            if not (piece := self._receive()):
                raise ConnectionError("the SOCKS proxy closed the connection")
            self._unread += piece
        data, self._unread = self._unread[:count], self._unread[count:]
        return data


def tunnel(wire: Wire, host: str, port: int, username: str, password: str) -> None:
    """Ask the proxy on `wire` to connect us to `host`, which it resolves. Raises `OSError`."""
    peer = _Peer(wire)
    _log_in(peer, username, password)
    peer.send(bytes([_VERSION, _CONNECT, 0]) + _address(host) + port.to_bytes(2))
    _, code, _, kind = peer.read(4)
    if code:
        raise OSError(f"the SOCKS proxy reports that {_REFUSALS.get(code, f'it failed ({code})')}")
    length = {_IPV4: 4, _IPV6: 16}.get(kind) or peer.read(1)[0]
    peer.read(length + 2)  # skip the address and port that the proxy connected from


def _log_in(peer: _Peer, username: str, password: str) -> None:
    offered = bytes([_ANONYMOUS, _PASSWORD] if username else [_ANONYMOUS])
    peer.send(bytes([_VERSION]) + _counted(offered))
    version, chosen = peer.read(2)
    if version != _VERSION:
        raise OSError("the proxy does not speak SOCKS5; check the scheme of its URL")
    if chosen not in offered:
        raise OSError("the SOCKS proxy wants a login; give user:password@ in its URL")
    if chosen == _PASSWORD:
        peer.send(b"\x01" + _counted(username.encode()) + _counted(password.encode()))
        if peer.read(2)[1]:
            raise OSError("the SOCKS proxy refused the user name and password")


def _address(host: str) -> bytes:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return bytes([_NAME]) + _counted(host.encode("idna"))
    return bytes([_IPV4 if address.version == 4 else _IPV6]) + address.packed


def _counted(data: bytes) -> bytes:
    """`data`, preceded by one byte that gives its length."""
    if len(data) > 255:
        raise OSError("SOCKS5 allows 255 bytes at most for a host, a user name or a password")
    return bytes([len(data)]) + data
