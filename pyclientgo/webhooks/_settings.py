"""Settings for where webhooks are served and where their certificate comes from."""

import os
from dataclasses import dataclass
from typing import final
from urllib.parse import urlsplit

from pyclientgo._checks import check_count, check_seconds


@final
@dataclass(frozen=True, kw_only=True)
class WebhookSettings:
    """Settings to pass as `Manager(webhooks=...)`. The defaults suit a Pod behind a Service.

    - `host`, `port`: the address to listen on. The default is port 9443 of every interface.
    - `namespace`: the namespace of the operator's Service and Secret. The default is the client's
      namespace.
    - `url`: for an operator that has no Service, the `https://host:port` at which the API server
      reaches it.
    - `cert_dir`: a folder with `tls.crt` and `tls.key` that something else, such as cert-manager,
      keeps up to date. By default the operator creates and rotates its own certificate.
    - `shutdown_delay`: how many seconds to go on serving after a stop begins, so that the Service
      has time to stop routing here. The default is 5, or 0 if `url` is set.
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
