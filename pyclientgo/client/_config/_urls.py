"""Validating server and proxy addresses. Errors never quote an address: it may hold a password."""

import re
from urllib.parse import SplitResult, quote, urlsplit

from pyclientgo.errors import ConfigError


def server_url(text: str, *, default_scheme: str = "http") -> str:
    """Validate the server's address, and return it with a scheme and no trailing slash."""
    url = _split(text, default_scheme, ("https", "http"), "the server address")
    if "@" in url.netloc:
        raise ConfigError("the server address holds a user name; give credentials separately")
    return f"{url.scheme}://{url.netloc}{quote(url.path.rstrip('/'), safe='/%:@+,=')}"


def proxy_url(text: str, what: str) -> str:
    url = _split(text, "http", ("http", "https", "socks5", "socks5h"), what)
    return f"{url.scheme}://{url.netloc}"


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
