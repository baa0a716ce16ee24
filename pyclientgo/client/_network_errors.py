"""Describing network and TLS errors in words that suggest a remedy."""

import socket
import ssl

_STRICTER = "Python's OpenSSL refuses that even where kubectl accepts it"

# The keys are OpenSSL's verification codes. For other codes, we show only OpenSSL's message.
_REMEDIES = {
    **dict.fromkeys(
        (2, 7, 18, 19, 20, 21),
        "it is not signed by the certificate-authority in use; was the cluster rebuilt?",
    ),
    **dict.fromkeys((9, 10), "check this machine's clock, and the certificate's dates"),
    **dict.fromkeys((62, 64), "check the address, or set tls-server-name to a name that it has"),
    66: f"the server's key is too short, as RSA-1024 is. {_STRICTER}: reissue its certificate",
    67: f"an authority's key is too short, as RSA-1024 is. {_STRICTER}: replace the authority",
    68: "a certificate is signed with SHA-1 or MD5: reissue it with SHA-256",
}
WEAK_CLIENT_CERTIFICATE = {
    "EE_KEY_TOO_SMALL": f"its key is too short, as RSA-1024 is. {_STRICTER}",
    "CA_KEY_TOO_SMALL": f"its authority's key is too short, as RSA-1024 is. {_STRICTER}",
    "CA_MD_TOO_WEAK": f"it is signed with SHA-1 or MD5. {_STRICTER}",
}
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")
_OLD_VERSION = ("UNSUPPORTED_PROTOCOL", "TLSV1_ALERT_PROTOCOL_VERSION")
_REFUSALS = ("CERTIFICATE", "UNKNOWN_CA", "DECRYPT_ERROR", "ACCESS_DENIED")


def refuses_certificate(error: BaseException) -> bool:
    """Whether the peer refused our client certificate, and therefore did not read the request.

    With TLS 1.3, the refusal arrives only after we have sent the request and are waiting for the
    response.
    """
    reason = (isinstance(error, ssl.SSLError) and getattr(error, "reason", None)) or ""
    return "ALERT" in reason and any(word in reason for word in _REFUSALS)


def explain(error: BaseException) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            problem = f"TLS verification failed: {error.verify_message.rstrip('.')}"
            remedy = _REMEDIES.get(error.verify_code)
            return f"{problem}; {remedy}" if remedy else problem
        case ssl.SSLError() if refuses_certificate(error):
            return f"TLS failed: the client certificate is missing or refused ({error.reason})"
        case ssl.SSLError(reason=reason) if reason in _NOT_TLS:
            return "TLS failed: the peer does not speak TLS; check the port, and http or https"
        case ssl.SSLError(reason=reason) if reason in _OLD_VERSION:
            return "TLS failed: the peer offers neither TLS 1.2 nor TLS 1.3"
        case ssl.SSLError(reason=str(reason)) if reason.endswith("ALERT_HANDSHAKE_FAILURE"):
            return (
                "TLS failed: the peer wants a client certificate, or shares no cipher with us "
                "(unlike kubectl, Python offers none that uses SHA-1)"
            )
        case ssl.SSLEOFError():
            return "the peer closed the TLS connection without a word"
        case ssl.SSLError():
            return f"TLS failed: {getattr(error, 'reason', None) or error}"
        case socket.gaierror():
            return f"the host name does not resolve: {error.strerror}"
        case TimeoutError():
            return "timed out"
        case OSError(strerror=str(text)):
            return text.lower()
    return str(error) or type(error).__name__
