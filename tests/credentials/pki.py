"""Test certificates. Like those from old tools, they have no key identifiers or key usage."""

import ipaddress
import ssl
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa


class Certificate:
    """A certificate and its key. It is a certificate authority unless it has `hosts`.

    `days` gives the start and the end of its validity, in days from now.
    """

    def __init__(self, name, issuer=None, *, hosts=None, days=(-1, 1), rsa_bits=None):
        self._key = ec.generate_private_key(ec.SECP256R1())
        if rsa_bits:
            self._key = rsa.generate_private_key(65537, rsa_bits)
        self._name = x509.Name.from_rfc4514_string(f"CN={name}")
        issuer = issuer or self
        start, end = (datetime.now(UTC) + timedelta(days=day) for day in days)
        builder = x509.CertificateBuilder(
            issuer._name,
            self._name,
            self._key.public_key(),
            x509.random_serial_number(),
            start,
            end,
        ).add_extension(x509.BasicConstraints(ca=hosts is None, path_length=None), True)
        if hosts:
            names = [
                x509.IPAddress(ipaddress.ip_address(h)) if h[0].isdigit() else x509.DNSName(h)
                for h in hosts
            ]
            builder = builder.add_extension(x509.SubjectAlternativeName(names), False)
        signed = builder.sign(issuer._key, hashes.SHA256())
        self.pem = signed.public_bytes(serialization.Encoding.PEM).decode()

    def sign_with_sha1(self, issuer):
        """Have `issuer` sign this self-signed certificate with SHA-1.

        This runs openssl, because `cryptography` no longer signs with SHA-1.
        """
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "ca").write_text(issuer.pem + issuer.key())
            command = ["openssl", "x509", "-sha1", "-CA", "ca", "-CAkey", "ca", "-set_serial", "1"]
            self.pem = subprocess.check_output(command, input=self.pem, text=True, cwd=folder)
        return self

    def key(self, password=None):
        encryption = serialization.NoEncryption()
        if password:
            encryption = serialization.BestAvailableEncryption(password.encode())
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8)
        return self._key.private_bytes(*form, encryption).decode()

    def serving(self, hosts=("127.0.0.1",), days=(-1, 1)):
        """A server's SSL context, with a new certificate that this one has signed."""
        return Certificate("server", self, hosts=hosts, days=days).context()

    def context(self):
        """A server's SSL context that presents this certificate, however weak it is."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "pem")
            path.write_text(self.pem + self.key())
            context.load_cert_chain(path)
        return context
