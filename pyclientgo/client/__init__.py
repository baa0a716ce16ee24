"""The client, which reads and writes objects. No other package talks to the API server."""

from pyclientgo.client._aio import AsyncClient, AsyncLogLines, AsyncSubresource
from pyclientgo.client._client import Client
from pyclientgo.client._logs import LogLines
from pyclientgo.client._retry import retry_on_conflict
from pyclientgo.client._subresource import Subresource

__all__ = [
    "AsyncClient",
    "AsyncLogLines",
    "AsyncSubresource",
    "Client",
    "LogLines",
    "Subresource",
    "retry_on_conflict",
]
