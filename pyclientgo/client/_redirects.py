"""Deciding which redirects a request follows."""

from functools import lru_cache
from urllib.parse import parse_qs, quote, urljoin, urlsplit

import msgspec

from pyclientgo.client._head import Head
from pyclientgo.client._request import Request
from pyclientgo.client._route import address
from pyclientgo.errors import ApiError

_MAX_REQUESTS = 10  # as in Go
_MAX_LOCATION = 64 * 1024
_KEEP_THE_METHOD = (307, 308)
_REDIRECTS = (301, 302, 303, *_KEEP_THE_METHOD)


def is_redirect(head: Head) -> bool:
    return head.status in _REDIRECTS and bool(head.get("location"))


@lru_cache(maxsize=64)
def _split(server: str) -> tuple[str, str]:
    url = urlsplit(server)
    return f"{url.scheme}://{url.netloc}", url.path


class Hop(msgspec.Struct, frozen=True):
    """One address that a request is sent to: the original one, or the target of a redirect.

    `is_trusted` is true if this hop and all earlier ones go to the configured server. Only then may
    credentials be sent.
    """

    origin: str
    target: str
    is_trusted: bool = True
    number: int = 1

    @staticmethod
    def first(server: str, request: Request) -> "Hop":
        origin, prefix = _split(server)
        query = f"?{text}" if (text := request.query_string) else ""
        return Hop(origin, f"{prefix}{request.path}{query}")

    def follow(self, request: Request, head: Head) -> "Hop":
        """Return the hop that a redirect asks for. Raises `ApiError` if we must not follow it."""
        hop = self._toward(head.headers["location"][0])
        if hop is None:
            place, problem = "", "its Location is not an http or https address"
        elif problem := self._reason_to_refuse(request, head.status, hop):
            # Leave out the query, which may hold a secret.
            place = f" to {hop.origin}{hop.target.partition('?')[0][:200]}"
        else:
            return hop
        raise ApiError(
            f"{request.method} {request.path} was redirected{place}, and did not follow: {problem}",
            code=head.status,
        )

    def _toward(self, location: str) -> "Hop | None":
        if len(location) > _MAX_LOCATION:
            return None
        escaped = quote(location, safe="%/:?#[]@!$&'()*+,;=", encoding="latin-1")
        try:
            here, there = (
                urlsplit(self.origin),
                urlsplit(urljoin(self.origin + self.target, escaped)),
            )
            if there.scheme not in ("http", "https") or not there.hostname:
                return None
            stays = (there.scheme, address(there)) == (here.scheme, address(here))
        except ValueError:
            return None
        return Hop(
            f"{there.scheme}://{there.netloc.rpartition('@')[2]}",
            (there.path or "/") + (f"?{there.query}" if there.query else ""),
            self.is_trusted and stays,
            self.number + 1,
        )

    def _reason_to_refuse(self, request: Request, status: int, hop: "Hop") -> str:
        """Why the redirect to `hop` must not be followed, or "" if it may be."""
        if hop.number > _MAX_REQUESTS:
            return f"that makes {_MAX_REQUESTS} redirects in a row"
        if self.origin.startswith("https:") and hop.origin.startswith("http:"):
            return "that address does not use TLS"
        if not request.is_write:
            return ""
        if status not in _KEEP_THE_METHOD:
            return "this code would turn the write into a read; check the server's address"
        if not hop.is_trusted:
            return "a write is never sent to another host; check the server's address"
        if request.is_dry_run and "dryRun" not in parse_qs(hop.target.partition("?")[2]):
            return "that address leaves out dryRun, so the write would be stored"
        return ""
