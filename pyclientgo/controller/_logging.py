"""The controller and the key in hand, as fields of log records."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_scope: ContextVar[tuple[str, str]] = ContextVar("pyclientgo_log_scope", default=("", ""))


def add_log_fields(record: logging.LogRecord) -> bool:
    """A logging filter that gives a record the attributes `controller` and `key`.

    Add it to a handler: `handler.addFilter(add_log_fields)`. Outside a reconcile they are empty,
    so a format can always name them. It keeps every record, and any such attribute that it has.
    """
    controller, key = _scope.get()
    vars(record).setdefault("controller", controller)
    vars(record).setdefault("key", key)
    return True


@contextmanager
def log_scope(controller: str, key: str = "") -> Iterator[None]:
    token = _scope.set((controller, key))
    try:
        yield
    finally:
        _scope.reset(token)


log = logging.getLogger("pyclientgo.controller")
log.addFilter(add_log_fields)
