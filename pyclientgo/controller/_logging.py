"""The current controller and key, as fields of log records."""

import logging
from contextvars import ContextVar

_scope: ContextVar[tuple[str, str]] = ContextVar("pyclientgo_log_scope", default=("", ""))


def add_log_fields(record: logging.LogRecord) -> bool:
    """A logging filter that gives a record the attributes `controller` and `key`.

    Add it to a handler: `handler.addFilter(add_log_fields)`. Outside a reconcile they are empty, so
    a format can always name them. It drops no record, and overwrites neither attribute if the
    record has it already.
    """
    controller, key = _scope.get()
    vars(record).setdefault("controller", controller)
    vars(record).setdefault("key", key)
    return True


class log_scope:
    """A `with` block in which log records have this controller and key."""

    def __init__(self, controller: str, key: str = "") -> None:
        self._fields = controller, key

    def __enter__(self) -> None:
        self._token = _scope.set(self._fields)

    def __exit__(self, *exc_info: object) -> None:
        _scope.reset(self._token)


log = logging.getLogger("pyclientgo.controller")
log.addFilter(add_log_fields)
