"""The API server's rules for names."""

import re

_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DNS_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*")
_PLAIN_NAME = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


def is_dns_subdomain(text: str) -> bool:
    """Whether `text` is like `db-1.example.com`, as the names of most objects must be."""
    return len(text) <= 253 and _DNS_SUBDOMAIN.fullmatch(text) is not None


def is_dns_label(text: str) -> bool:
    """Whether `text` is like `db-1`, as the name of a namespace must be."""
    return len(text) <= 63 and "." not in text and is_dns_subdomain(text)


def is_plain_name(text: str) -> bool:
    """Whether `text` is like `My_app.v1`, as the value of a label must be unless it is empty."""
    return _PLAIN_NAME.fullmatch(text) is not None


def is_qualified_name(text: str) -> bool:
    """Whether `text` is like `name` or `example.com/name`, as a finalizer must be."""
    prefix, slash, name = text.rpartition("/")
    return is_plain_name(name) and (not slash or is_dns_subdomain(prefix))
