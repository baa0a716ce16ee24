"""Deflating bodies against an earlier object of the same kind."""

import weakref
import zlib
from dataclasses import replace

from pyclientgo.objects._record import WINDOW_BITS, Format

_LEVEL = 3
_MEMORY_LEVEL = 6  # smaller tables than the default, which are set up anew for each object
_DICTIONARY_BYTES = 12 * 1024  # leaves the start of the dictionary inside the 16 KiB window
_SMALL_BODY = 128
_TRIAL_SPACING = 8
_WORTH_SWITCHING = 0.8


class Compressor:
    """Chooses dictionaries as objects go by. For one thread.

    The first object may be nothing like the rest, and workloads drift. So now and then a body is
    also deflated against the one kept from the previous trial, and a clear winner takes over.
    A dictionary lives as long as any record uses it; trials get rarer as more are alive.
    """

    def __init__(self, plain: Format) -> None:
        self._plain = plain
        self._current = plain
        self._alive: weakref.WeakSet[Format] = weakref.WeakSet()
        self._candidate = b""
        self._until_trial = 0

    def pack(self, body: bytes) -> tuple[bytes, Format]:
        """The bytes to store, and how to read them."""
        if len(body) < _SMALL_BODY:
            return body, self._plain
        if self._current.dictionary is None:
            self._adopt(body[:_DICTIONARY_BYTES])
        packed = _deflate(body, self._current.dictionary or b"")
        self._until_trial -= 1
        if self._until_trial < 0:
            packed = self._trial(body, packed)
        if len(packed) > 0.9 * len(body):
            return body, self._plain
        return packed, self._current

    def _trial(self, body: bytes, packed: bytes) -> bytes:
        if self._candidate:
            rival = _deflate(body, self._candidate)
            if len(rival) < _WORTH_SWITCHING * len(packed):
                self._adopt(self._candidate)
                packed = rival
        self._candidate = body[:_DICTIONARY_BYTES]
        self._until_trial = _TRIAL_SPACING * (len(self._alive) + 1)
        return packed

    def _adopt(self, dictionary: bytes) -> None:
        self._current = replace(self._plain, dictionary=dictionary)
        self._alive.add(self._current)


def _deflate(body: bytes, dictionary: bytes) -> bytes:
    deflater = zlib.compressobj(
        _LEVEL, zlib.DEFLATED, WINDOW_BITS, _MEMORY_LEVEL, zlib.Z_DEFAULT_STRATEGY, dictionary
    )
    return deflater.compress(body) + deflater.flush()
