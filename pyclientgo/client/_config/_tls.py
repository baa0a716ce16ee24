"""Building TLS contexts that accept the same certificates as Go, and so as kubectl."""

import os
import re
import ssl
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from pyclientgo.client._config._files import reloading_reader
from pyclientgo.client._network_errors import WEAK_CLIENT_CERTIFICATE
from pyclientgo.errors import CredentialError

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----", re.A)


@dataclass(frozen=True)
class TlsMaterial:
    """The PEM text for one TLS context. If `authority` is empty, the system's are trusted."""

    authority: str = field(default="", repr=False)
    certificate: str = field(default="", repr=False)
    key: str = field(default="", repr=False)
    verify: bool = True
    check_name: bool = True


def pem_source(path: str | None, what: str, text: str = "") -> Callable[[], str]:
    """Return a function that reads the file at `path`, or returns `text` if there is no path."""
    return reloading_reader(Path(path).absolute(), what) if path else lambda: text


def build_context(material: TlsMaterial, *, also_system: bool = False) -> ssl.SSLContext:
    # We avoid `ssl.create_default_context`. From Python 3.13 it sets VERIFY_X509_STRICT, which
    # refuses the many cluster authorities that lack a key identifier or key usage.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    # Allow the trusted authority to be an intermediate certificate.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    context.check_hostname = material.verify and material.check_name
    if not material.verify:
        context.verify_mode = ssl.CERT_NONE
    elif also_system or not material.authority:
        context.load_default_certs()
    if material.authority:
        _trust(context, material.authority)
    if material.certificate:
        _present(context, material.certificate, material.key)
    return context


def _trust(context: ssl.SSLContext, bundle: str) -> None:
    # Pass on only the certificates. A bundle may also have comments, and the ssl module refuses
    # those unless they are ASCII.
    if not (certificates := _CERTIFICATE.findall(bundle)):
        raise CredentialError("the certificate authority holds no PEM certificate")
    try:
        context.load_verify_locations(cadata="\n".join(certificates))
    except ssl.SSLError as error:
        raise CredentialError("the certificate authority's certificate is damaged") from error


def _present(context: ssl.SSLContext, certificate: str, key: str) -> None:
    if not (chain := _CERTIFICATE.findall(certificate)):
        raise CredentialError("the client certificate holds no PEM certificate")
    if "PRIVATE KEY-----" not in key:
        raise CredentialError("the client key holds no PEM private key")
    try:
        with (
            temporary_pem_file("\n".join([*chain, ""])) as chain_path,
            temporary_pem_file(key) as key_path,
        ):
            context.load_cert_chain(chain_path, key_path, password=_refuse_password)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise CredentialError("the client key does not match the client certificate") from error
        if weakness := WEAK_CLIENT_CERTIFICATE.get(error.reason):
            raise CredentialError(f"the client certificate must be reissued: {weakness}") from error
        raise CredentialError(f"the client certificate or key is unusable: {error}") from error
    except OSError as error:
        raise CredentialError(f"cannot hand the client key to OpenSSL: {error}") from error


def _refuse_password() -> NoReturn:
    # Without this callback, OpenSSL would prompt for the password on the terminal, and hang.
    raise CredentialError("the client key is encrypted; decrypt it, or use an exec plugin")


@contextmanager
def temporary_pem_file(text: str) -> Iterator[str]:
    """Yield the path of a file that holds `text` until the block ends.

    The ssl module can load keys only from files. On Linux, the file exists only in memory.
    """
    data = text.encode(errors="replace")
    if sys.platform == "linux" and hasattr(os, "memfd_create") and Path("/proc/self/fd").is_dir():
        with os.fdopen(os.memfd_create("pem"), "wb") as file:
            file.write(data)
            file.flush()
            yield f"/proc/self/fd/{file.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder:  # only this user can read it
            path = Path(folder, "pem")
            path.write_bytes(data)
            yield str(path)
