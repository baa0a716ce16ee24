"""A Secret's `data` as raw bytes. On the wire and in `V1Secret`, the values are base64 text."""

import base64
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from pyclientgo.objects import _access
from pyclientgo.objects._encoder import to_wire
from pyclientgo.objects._model_values import field_values


def encode_secret_data(values: Mapping[str, bytes | str]) -> dict[str, str]:
    """Encode raw values as base64 text, for a Secret's `data` or a ConfigMap's `binaryData`.

    You can use the result in a dict body or in a model. A `str` value is encoded as UTF-8 first.
    """
    encoded = {}
    for key, value in values.items():
        if not isinstance(value, str | bytes | bytearray | memoryview):
            raise TypeError(
                f"the value of {key!r} must be bytes or str, not {type(value).__name__}"
            )
        raw = to_wire({key: value})[key].encode() if isinstance(value, str) else value
        encoded[key] = base64.b64encode(raw).decode()
    return encoded


class SecretData(MutableMapping[str, bytes]):
    """The mapping behind `obj.secret_data`. It reads and edits the `data` of the Secret's body."""

    def __init__(self, body: Any) -> None:
        _access.require(body, "data", "data")
        self._body = body

    def _encoded(self) -> dict[str, Any]:
        """A copy of `data` in wire form, even if the model's field type decodes base64 itself."""
        body = self._body
        return dict((body if isinstance(body, dict) else field_values(body)).get("data") or {})

    def __getitem__(self, key: str) -> bytes:
        value = self._encoded()[key]
        if isinstance(value, bytes) and isinstance(self._body, dict):
            return value  # the program put raw bytes there; they are encoded when the body is sent
        return base64.b64decode(
            to_wire(value) if hasattr(value, "get_secret_value") else value or ""
        )

    def __setitem__(self, key: str, value: bytes | str) -> None:
        _access.refill(self._body, "data", self._encoded() | encode_secret_data({key: value}))

    def __delitem__(self, key: str) -> None:
        others = self._encoded()
        del others[key]
        _access.refill(self._body, "data", others)

    def __iter__(self) -> Iterator[str]:
        return iter(self._encoded())

    def __len__(self) -> int:
        return len(self._encoded())

    def __repr__(self) -> str:
        return f"<secret data with the keys {list(self)}>"
