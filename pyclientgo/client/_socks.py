"""The client's side of a SOCKS5 handshake (RFC 1928 and 1929).

PySocks has no public way to use a socket that is already connected, and only such a socket can be
aborted on every system.
"""

import ipaddress
import socket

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


def tunnel(sock: socket.socket, host: str, port: int, username: str, password: str) -> None:
    """Have the proxy at the other end connect us. It resolves `host`. Raises `OSError`."""
    _log_in(sock, username, password)
    sock.sendall(bytes([_VERSION, _CONNECT, 0]) + _address(host) + port.to_bytes(2))
    _, code, _, kind = _read(sock, 4)
    if code:
        raise OSError(f"the SOCKS proxy reports that {_REFUSALS.get(code, f'it failed ({code})')}")
    length = {_IPV4: 4, _IPV6: 16}.get(kind) or _read(sock, 1)[0]
    _read(sock, length + 2)  # the address and port that it connected from


def _log_in(sock: socket.socket, username: str, password: str) -> None:
    offered = bytes([_ANONYMOUS, _PASSWORD] if username else [_ANONYMOUS])
    sock.sendall(bytes([_VERSION]) + _counted(offered))
    version, chosen = _read(sock, 2)
    if version != _VERSION:
        raise OSError("the proxy does not speak SOCKS5; check the scheme of its URL")
    if chosen not in offered:
        raise OSError("the SOCKS proxy wants a login; give user:password@ in its URL")
    if chosen == _PASSWORD:
        sock.sendall(b"\x01" + _counted(username.encode()) + _counted(password.encode()))
        if _read(sock, 2)[1]:
            raise OSError("the SOCKS proxy refused the user name and password")


def _address(host: str) -> bytes:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return bytes([_NAME]) + _counted(host.encode("idna"))
    return bytes([_IPV4 if address.version == 4 else _IPV6]) + address.packed


def _counted(data: bytes) -> bytes:
    if len(data) > 255:
        raise OSError("SOCKS5 allows 255 bytes at most for a host, a user name or a password")
    return bytes([len(data)]) + data


def _read(sock: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count:
        if not (piece := sock.recv(count - len(data))):
            raise ConnectionError("the SOCKS proxy closed the connection")
        data += piece
    return data
