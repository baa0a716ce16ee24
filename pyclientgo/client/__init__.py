"""Reading and writing objects: the only code that talks to the API server."""

from pyclientgo.client._client import Client
from pyclientgo.client._retry import retry_on_conflict

__all__ = ["Client", "retry_on_conflict"]
