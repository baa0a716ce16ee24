"""Generated Pods in the API server's wire formats, ready to be replayed."""

import base64
import json
import subprocess
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness import pods
from benchmarks.harness.errors import BenchmarkError

JSON = "application/json"
PROTOBUF = "application/vnd.kubernetes.protobuf"
NAMESPACE = "replay"
LIST_VERSION = 10_000_000  # higher than the resourceVersion of any Pod

_END = "k8s.io/initial-events-end"
_PLACEHOLDER = b'"resourceVersion":"'


class Recording:
    """`count` replica Pods as JSON. If `go_program` is given, it also encodes them as protobuf."""

    def __init__(self, count: int, go_program: Path | None = None) -> None:
        self.names: list[str] = []
        self._items: dict[str, list[bytes]] = {JSON: []}
        for index in range(count):
            pod = pods.served("replica", index, NAMESPACE)
            del pod["kind"], pod["apiVersion"]  # as in a list
            self.names.append(pod["metadata"]["name"])
            self._items[JSON].append(_dumps(pod))
        if go_program is not None:
            lines = b"\n".join(self._items[JSON])
            result = subprocess.run([go_program, "encode"], input=lines, capture_output=True)
            if result.returncode:
                raise BenchmarkError(f"cannot encode Pods: {result.stderr.decode()}")
            self._items[PROTOBUF] = [base64.b64decode(line) for line in result.stdout.split()]

    def __len__(self) -> int:
        return len(self.names)

    def page(self, encoding: str, start: int, stop: int, version: int, token: str) -> bytes:
        """Return one page of a list. `token` is its `continue`, which is empty on the last."""
        items = self._items[encoding][start:stop]
        if encoding == PROTOBUF:
            metadata = _field(2, b"%d" % version) + _field(3, token.encode())
            fields = [_field(1, metadata), *(_field(2, item) for item in items)]
            return _envelope(b"PodList", b"".join(fields))
        head = {"resourceVersion": str(version)} | ({"continue": token} if token else {})
        template = b'{"kind":"PodList","apiVersion":"v1","metadata":%b,"items":[%b]}\n'
        return template % (_dumps(head), b",".join(items))

    def updates(self, encoding: str, first: int, count: int) -> Iterable[bytes]:
        """Yield a MODIFIED event for each Pod in turn, each with a newer resourceVersion."""
        items = self._items[encoding]
        for number in range(first, first + count):
            item, version = items[number % len(items)], b"%d" % (LIST_VERSION + 1 + number)
            if encoding == PROTOBUF:
                # Protobuf merges a message field that occurs twice, so only the version changes.
                item += _field(1, _field(6, version))
            else:
                before, _, after = item.partition(_PLACEHOLDER)
                item = before + _PLACEHOLDER + version + after[after.index(b'"') :]
            yield _event(encoding, b"MODIFIED", item)

    def streaming_list(self, encoding: str, count: int, version: int) -> Iterable[bytes]:
        for item in self._items[encoding][:count]:
            yield _event(encoding, b"ADDED", item)
        if encoding == PROTOBUF:
            annotation = _field(1, _END.encode()) + _field(2, b"true")
            end = _field(1, _field(6, b"%d" % version) + _field(12, annotation))
        else:
            metadata = {"resourceVersion": str(version), "annotations": {_END: "true"}}
            end = _dumps({"metadata": metadata})
        yield _event(encoding, b"BOOKMARK", end)


def _event(encoding: str, kind: bytes, item: bytes) -> bytes:
    if encoding == PROTOBUF:
        event = _field(1, kind) + _field(2, _field(1, _envelope(b"Pod", item)))
        return len(event).to_bytes(4, "big") + event
    return b'{"type":"%b","object":{"kind":"Pod","apiVersion":"v1",%b}\n' % (kind, item[1:])


def _dumps(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _envelope(kind: bytes, message: bytes) -> bytes:
    """Wrap a message in Kubernetes' `runtime.Unknown`, and put the magic number in front."""
    return b"k8s\0" + _field(1, _field(1, b"v1") + _field(2, kind)) + _field(2, message)


def _field(number: int, payload: bytes) -> bytes:
    """Encode a length-delimited protobuf field whose number is below 16."""
    head, size = bytearray([number << 3 | 2]), len(payload)
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + payload
