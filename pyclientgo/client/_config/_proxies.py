"""Choosing a proxy from the environment variables, by the rules of Go's `httpproxy` package."""

import os
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from pyclientgo.client._config._urls import proxy_url
from pyclientgo.client._route import address
from pyclientgo.errors import ConfigError

_Ip = IPv4Address | IPv6Address


def proxy_from_environment(server: str) -> str | None:
    """The proxy that kubectl would use for `server`, or None.

    Like kubectl, we use no proxy for a loopback address, and ignore `ALL_PROXY`.
    """
    url = urlsplit(server)
    name, proxy = _variable(f"{url.scheme}_proxy")
    if not proxy:
        return None
    if url.scheme == "http" and os.environ.get("REQUEST_METHOD"):
        raise ConfigError(f"{name} is not trusted in a CGI program, where a request can set it")
    host, port = address(url)
    ip = _ip(host)
    if host == "localhost" or (ip is not None and ip.is_loopback):
        return None
    entries = _variable("no_proxy")[1].lower().split(",")
    if any(_covers(entry.strip(), ip or host, str(port)) for entry in entries):
        return None
    return proxy_url(proxy, name)


def _variable(lower: str) -> tuple[str, str]:
    name = lower.upper() if os.environ.get(lower.upper()) else lower
    return name, os.environ.get(name, "")


def _covers(entry: str, host: _Ip | str, port: str) -> bool:
    """Whether one entry of `NO_PROXY` matches the server. A malformed entry matches nothing."""
    if entry == "*":
        return True
    if entry.rpartition("/")[2].isdigit() and "/" in entry:
        with suppress(ValueError):
            return not isinstance(host, str) and host in ip_network(entry, strict=False)
    name, only_port = _without_port(entry)
    if not name or only_port not in ("", port):
        return False
    if not isinstance(host, str):
        return _ip(name) == host
    domain = name.removeprefix("*.").removeprefix(".")
    covers_itself = domain == name
    with suppress(UnicodeError):
        domain = domain.encode("idna").decode()
    return host.endswith(f".{domain}") or (covers_itself and host == domain)


def _without_port(entry: str) -> tuple[str, str]:
    if entry.startswith("[") and "]:" in entry:
        name, _, port = entry[1:].partition("]:")
    elif entry.count(":") == 1:
        name, _, port = entry.partition(":")
    else:
        name, port = entry, ""
    return name, port


def _ip(text: str) -> _Ip | None:
    try:
        ip = ip_address(text)
    except ValueError:
        return None
    return (ip.ipv4_mapped if isinstance(ip, IPv6Address) else None) or ip
