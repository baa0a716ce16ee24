"""Where webhooks are served, and where their certificate comes from."""

import os
from dataclasses import dataclass
from typing import final
from urllib.parse import urlsplit

from pyclientgo._checks import check_count, check_seconds


@final
@dataclass(frozen=True, kw_only=True)
class WebhookSettings:
    """For `Manager(webhooks=...)`. The defaults suit a Pod behind a Service.

    - `host`, `port`: where to listen. By default on every interface.
    - `namespace`: the operator's own, with its Service and its Secret. By default the client's.
    - `url`: where the API server reaches an operator that has no Service, as `https://host:port`.
    - `cert_dir`: a folder with `tls.crt` and `tls.key`, which something else keeps current. By
      default the operator makes and rotates its own.
    - `shutdown_delay`: the seconds to go on serving after a stop begins, while the Service learns
      of it. By default 5, or 0 with a `url`.
    """

    host: str = ""
    port: int = 9443
    namespace: str | None = None
    url: str | None = None
    cert_dir: str | os.PathLike[str] | None = None
    shutdown_delay: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.host, str):
            raise TypeError(f"host must be a str, not {type(self.host).__name__}")
        if check_count("port", self.port, 0) > 65535:
            raise ValueError(f"port must be at most 65535, but is {self.port}")
        if self.shutdown_delay is not None:
            check_seconds("shutdown_delay", self.shutdown_delay)
        if self.cert_dir is not None and not os.fspath(self.cert_dir):
            raise ValueError("cert_dir must not be empty")
        if self.url is not None:
            url = urlsplit(self.url)
            if url.scheme != "https" or not url.hostname or "@" in url.netloc:
                raise ValueError("url must be like 'https://host:9443', with no user or password")
            if url.path.strip("/") or url.query or url.fragment:
                raise ValueError("url must be like 'https://host:9443', with no path or query")
