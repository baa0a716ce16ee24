"""Deleting a collection page by page, because the server ends any one request after 60 s."""

from collections.abc import Iterable
from typing import Any

from msgspec import Raw

from pyclientgo.client import _calls
from pyclientgo.client._backend import Silence
from pyclientgo.client._dispatch import Dispatcher
from pyclientgo.client._framing import read_list
from pyclientgo.client._request import Target
from pyclientgo.errors import Expired, ServerError, TransportError
from pyclientgo.objects._internal import read_header

PAGE_SIZE = 250


def delete_collection(
    dispatcher: Dispatcher,
    target: Target,
    selectors: dict[str, str],
    options: dict[str, Any],
    dry_run: bool,
) -> int:
    """Delete the matching objects, and return how many the server reported.

    Repeating a page is harmless, so a page that the server cuts off is retried with a smaller size.
    """
    # A set, because objects with finalizers stay, and are reported again if we have to start over.
    seen: set[str] = set()
    page_size, token, seen_at_restart = PAGE_SIZE, "", -1

    def take(items: Iterable[Raw]) -> None:
        seen.update(read_header(item).key for item in items)

    while True:
        query = selectors | {"limit": str(page_size)} | ({"continue": token} if token else {})
        request = _calls.delete_page(target, query, options)
        try:
            with dispatcher.open(request.as_dry_run() if dry_run else request) as response:
                token = read_list(response.read, take).next_page
        except Expired:
            # All pages come from one snapshot, which the server keeps for only a few minutes. Start
            # over, unless we have made no progress since the last time.
            if not token or len(seen) == seen_at_restart:
                raise
            token, seen_at_restart = "", len(seen)
        except (ServerError, TransportError) as error:
            if not _is_cut_off(error, dry_run) or page_size == 1:
                raise
            # With a slow webhook, even one page can take too long.
            page_size = max(page_size // 4, 1)
        else:
            if not token:
                return len(seen)


def _is_cut_off(error: ServerError | TransportError, dry_run: bool) -> bool:
    """Whether the server ended the request because it took too long.

    The server then either responds with a 504 or just closes the connection.
    """
    if isinstance(error, ServerError):
        return error.code == 504
    return (error.maybe_applied or dry_run) and not isinstance(error, Silence)
