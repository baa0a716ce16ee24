"""Creates and reads certificates.

Each serving certificate has its own certificate authority (CA). The CA's key signs that one
certificate and is then thrown away. So there is no long-lived CA key to steal, and the CA needs no
rotation procedure of its own.
"""

import ipaddress
import re
import ssl
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from pyclientgo.client._internal import temporary_pem_file

LIFETIME = timedelta(days=365)

_CLOCK_SKEW = timedelta(hours=1)
_PEM = serialization.Encoding.PEM
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_OTHER_USES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment"),
    *("key_agreement", "crl_sign", "encipher_only", "decipher_only"),
)


class ServingCertificate:
    """A certificate and its key, loaded for TLS. Raises `ValueError` if they are unusable."""

    def __init__(self, certificate: bytes, key: bytes) -> None:
        self.certificate = certificate
        self.key = key
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.minimum_version = ssl.TLSVersion.TLSv1_2
        self.context.set_alpn_protocols(["http/1.1"])
        try:
            self._parsed = x509.load_pem_x509_certificate(certificate)
            with temporary_pem_file((certificate + b"\n" + key).decode(errors="replace")) as path:
                self.context.load_cert_chain(path, password="")  # so that OpenSSL never prompts
        except (ValueError, ssl.SSLError):
            raise ValueError(
                "tls.crt and tls.key are not a PEM certificate and its unencrypted key"
            ) from None

    @property
    def expiry(self) -> datetime:
        return self._parsed.not_valid_after_utc

    @property
    def renewal(self) -> datetime:
        """The time to replace the certificate: when two thirds of its lifetime have passed."""
        return self.expiry - (self.expiry - self._parsed.not_valid_before_utc) / 3

    @property
    def hosts(self) -> set[str]:
        with suppress(x509.ExtensionNotFound):
            names = self._parsed.extensions.get_extension_for_class(x509.SubjectAlternativeName)
            kinds = (x509.DNSName, x509.IPAddress)
            return {str(name.value) for name in names.value if isinstance(name, kinds)}
        return set()

    def covers(self, host: str) -> bool:
        return str(_general_name(host).value) in self.hosts

    def issuer_in(self, bundle: bytes) -> bytes | None:
        """Return the CA certificate in `bundle` that signed this certificate, or None."""
        for authority in _parse(bundle):
            with suppress(ValueError, TypeError, InvalidSignature):
                self._parsed.verify_directly_issued_by(authority)
                return authority.public_bytes(_PEM)
        return None


def issue(hosts: Iterable[str], now: datetime) -> tuple[ServingCertificate, bytes]:
    """Return a new serving certificate, and the PEM certificate of the new CA that signed it."""
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer = _name(f"pyclientgo webhook CA {x509.random_serial_number() % 16**12:012x}")

    def sign(subject: x509.Name, own: ec.EllipticCurvePrivateKey, *extensions: Any) -> bytes:
        builder = (
            x509.CertificateBuilder()
            .issuer_name(issuer)
            .subject_name(subject)
            .public_key(own.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - _CLOCK_SKEW)
            .not_valid_after(now + LIFETIME)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(own.public_key()), False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False
            )
        )
        for extension in extensions:
            is_critical = isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            builder = builder.add_extension(extension, is_critical)
        return builder.sign(signer, hashes.SHA256()).public_bytes(_PEM)

    signing = x509.KeyUsage(key_cert_sign=True, **dict.fromkeys(_OTHER_USES, False))
    authority = sign(issuer, signer, x509.BasicConstraints(ca=True, path_length=0), signing)
    certificate = sign(
        _name("pyclientgo webhook"),
        key,
        x509.BasicConstraints(ca=False, path_length=None),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectAlternativeName(map(_general_name, sorted(hosts))),
    )
    pem = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return ServingCertificate(certificate, pem), authority


def merge(bundles: Iterable[bytes], now: datetime) -> bytes:
    """Join `bundles` into one, without duplicates or expired certificates."""
    valid = [c for bundle in bundles for c in _parse(bundle) if c.not_valid_after_utc > now]
    return b"".join(dict.fromkeys(certificate.public_bytes(_PEM) for certificate in valid))


def _parse(bundle: bytes) -> list[x509.Certificate]:
    found = []
    for block in _CERTIFICATE.findall(bundle):
        with suppress(ValueError):
            found.append(x509.load_pem_x509_certificate(block))
    return found


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
