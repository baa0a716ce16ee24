"""Server and proxy addresses. Errors never quote one, as it may hold a password."""

import ipaddress
import os
import re
from urllib.parse import SplitResult, quote, urlsplit

from pyclientgo.errors import ConfigError


def server_url(text: str, *, default_scheme: str = "http") -> str:
    """The address with a scheme and without a trailing slash."""
    url = _split(text, default_scheme, ("https", "http"), "the server address")
    if "@" in url.netloc:
        raise ConfigError("the server address holds a user name; give credentials separately")
    return f"{url.scheme}://{url.netloc}{quote(url.path.rstrip('/'), safe='/%:@+,=')}"


def proxy_url(text: str, what: str) -> str:
    url = _split(text, "http", ("http", "https", "socks5", "socks5h"), what)
    return f"{url.scheme}://{url.netloc}"


def proxy_from_environment(server: str) -> str | None:
    """The proxy that kubectl would use: never for loopback, and never `ALL_PROXY`."""
    url = urlsplit(server)
    name, proxy = _variable(f"{url.scheme}_proxy")
    if not proxy or _is_loopback(url.hostname or "") or bypasses(server, _variable("no_proxy")[1]):
        return None
    return proxy_url(proxy, name)


def bypasses(server: str, no_proxy: str) -> bool:
    from kubernetes.client.rest import should_bypass_proxies  # slow to import, and rarely needed

    # Go also reads *.example.com as a domain.
    return should_bypass_proxies(server, no_proxy.replace("*.", "."))


def _variable(lower: str) -> tuple[str, str]:
    name = lower.upper() if os.environ.get(lower.upper()) else lower
    return name, os.environ.get(name, "")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _split(text: str, default_scheme: str, schemes: tuple[str, ...], what: str) -> SplitResult:
    text = text.strip()
    try:
        url = urlsplit(text if "://" in text else f"{default_scheme}://{text}")
        (url.hostname or "").encode("idna")
        valid = url.hostname and url.port != 0 and not re.search(r"[\x00-\x20\x7f]", text)
    except ValueError:
        valid = False
    if not valid:
        raise ConfigError(f"{what} is not of the form {schemes[0]}://host:port")
    if url.scheme not in schemes:
        raise ConfigError(f"the scheme of {what} must be one of {', '.join(schemes)}")
    return url
