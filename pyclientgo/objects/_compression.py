"""Deflating bodies against an earlier object of the same kind."""

import weakref
import zlib
from dataclasses import replace

from pyclientgo.objects._record import WINDOW_BITS, Format

_LEVEL = 3
_MEMORY_LEVEL = 6  # smaller tables than the default, which are copied for each object
_DICTIONARY_BYTES = 12 * 1024  # leaves the start of the dictionary inside the 16 KiB window
_WINDOW_BYTES = 2**-WINDOW_BITS
_SMALL_BODY = 128
_LARGE_BODY = 4096  # from here on, probing costs less than deflating in vain
_SAMPLE_BYTES = 128
_FEW_QUOTES = 0.06  # as a share of the bytes; a Pod has twice that
_PROBES = 12
_PROBE_BYTES = 4  # three would recur by chance in a certificate, which is base64 twice over
_REPEATS_NEEDED = 2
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
        self._deflater: _Deflater | None = None  # with the dictionary of `_current`
        self._candidate = b""
        self._until_trial = 0

    def pack(self, body: bytes) -> tuple[bytes, Format]:
        """The bytes to store, and how to read them."""
        if len(body) < _SMALL_BODY:
            return body, self._plain
        deflater = self._deflater or self._adopt(body[:_DICTIONARY_BYTES])
        packed = deflater.deflate(body)
        self._until_trial -= 1
        if self._until_trial < 0:
            packed = self._trial(body, packed)
        if len(packed) > 0.9 * len(body):
            return body, self._plain
        return packed, self._current

    def _trial(self, body: bytes, packed: bytes) -> bytes:
        if self._candidate:
            rival = _Deflater(self._candidate).deflate(body)
            if len(rival) < _WORTH_SWITCHING * len(packed):
                self._adopt(self._candidate)
                packed = rival
        self._candidate = body[:_DICTIONARY_BYTES]
        self._until_trial = _TRIAL_SPACING * (len(self._alive) + 1)
        return packed

    def _adopt(self, dictionary: bytes) -> "_Deflater":
        self._current = replace(self._plain, dictionary=dictionary)
        self._alive.add(self._current)
        self._deflater = _Deflater(dictionary)
        return self._deflater


class _Deflater:
    def __init__(self, dictionary: bytes) -> None:
        self._dictionary = dictionary
        # Copying a stream that has read the dictionary is cheaper than reading it for each body.
        self._primed = zlib.compressobj(
            _LEVEL, zlib.DEFLATED, WINDOW_BITS, _MEMORY_LEVEL, zlib.Z_DEFAULT_STRATEGY, dictionary
        )

    def deflate(self, body: bytes) -> bytes:
        """Gives `body` itself if that is hopeless."""
        if _has_long_strings(body) and not _repeats_itself(body, self._dictionary):
            return body
        stream = self._primed.copy()
        return stream.compress(body) + stream.flush()


def _has_long_strings(body: bytes) -> bool:
    """A body that is mostly names and short values always shrinks, and needs no probing."""
    if len(body) < _LARGE_BODY:
        return False
    sample = body[:: len(body) // _SAMPLE_BYTES]
    return sample.count(b'"') < _FEW_QUOTES * len(sample)


def _repeats_itself(body: bytes, dictionary: bytes) -> bool:
    """Whether enough of some evenly spaced snippets have come before, within deflate's reach.

    Deflate is slowest where nothing repeats, as in keys, certificates and archives. All that it
    can save there is the quarter that base64 has added.
    """
    step, repeats = len(body) // _PROBES, 0
    for probes_left in reversed(range(_PROBES)):
        at = probes_left * step + step // 2
        snippet, reach = body[at : at + _PROBE_BYTES], at - _WINDOW_BYTES
        if body.rfind(snippet, max(reach, 0), at) >= 0 or (
            reach < 0 and dictionary.rfind(snippet, reach) >= 0
        ):
            repeats += 1
        if repeats == _REPEATS_NEEDED or repeats + probes_left < _REPEATS_NEEDED:
            break
    return repeats == _REPEATS_NEEDED
