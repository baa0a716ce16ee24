"""What the library's other packages may use of `client`, besides its public names."""

from pyclientgo.client._backend import Response, Silence
from pyclientgo.client._client import client_on, default_user_agent, dispatcher_of
from pyclientgo.client._config._tls import temporary_pem_file
from pyclientgo.client._discovery import DiscoveryRequest, SeveralPlurals
from pyclientgo.client._feed import (
    PAGE_SIZE,
    Feed,
    Gap,
    Query,
    Source,
    Stream,
    check_source,
    feed_of,
)
from pyclientgo.client._fence import Fence, Fences, exempt_context, role
from pyclientgo.client._framing import WatchEvent
from pyclientgo.client._journal import Finish, Journal, journal
from pyclientgo.client._request import Request, Target, segment
from pyclientgo.client._status import NoSuchPath
from pyclientgo.client._writer import FieldValidation
from pyclientgo.client._writes import Effect, Write, may_have_landed, may_lack_version

__all__ = [
    "PAGE_SIZE",
    "DiscoveryRequest",
    "Effect",
    "Feed",
    "Fence",
    "Fences",
    "FieldValidation",
    "Finish",
    "Gap",
    "Journal",
    "NoSuchPath",
    "Query",
    "Request",
    "Response",
    "SeveralPlurals",
    "Silence",
    "Source",
    "Stream",
    "Target",
    "WatchEvent",
    "Write",
    "check_source",
    "client_on",
    "default_user_agent",
    "dispatcher_of",
    "exempt_context",
    "feed_of",
    "journal",
    "may_have_landed",
    "may_lack_version",
    "role",
    "segment",
    "temporary_pem_file",
]
