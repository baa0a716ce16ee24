"""Compressing cached bodies with deflate.

Objects of one kind are much alike, so an earlier object serves as deflate's preset dictionary.
"""

import weakref
import zlib
from dataclasses import replace

from pyclientgo.objects._record import WINDOW_BITS, Format

_LEVEL = 3
_MEMORY_LEVEL = 6  # smaller tables than the default, since they are copied for each object
_DICTIONARY_BYTES = 12 * 1024  # so that the dictionary's start stays inside the 16 KiB window
_WINDOW_BYTES = 2**-WINDOW_BITS
_SMALL_BODY = 128
# From this size up, checking for repeats costs less than compressing a body that turns out not to
# shrink.
_LARGE_BODY = 4096
_SAMPLE_BYTES = 128
_FEW_QUOTES = 0.06  # the share of a body's bytes that are quotes; a Pod has twice as many
_PROBES = 12
# Three bytes would repeat by chance in a certificate, which is base64-encoded twice.
_PROBE_BYTES = 4
_REPEATS_NEEDED = 2
_TRIAL_SPACING = 8
_WORTH_SWITCHING = 0.8


class Compressor:
    """Compresses bodies, and picks the dictionary from among them. Not thread-safe.

    The first body becomes the first dictionary. But that object may be unlike the rest, and
    workloads change over time. So now and then there is a *trial*: a body is also compressed with a
    candidate dictionary, which is the body from the previous trial. If the result is clearly
    smaller, the candidate becomes the dictionary.

    An old dictionary stays in memory as long as any record uses it. The more dictionaries are in
    memory, the rarer the trials become.
    """

    def __init__(self, plain: Format) -> None:
        self._plain = plain
        self._current = plain
        self._alive: weakref.WeakSet[Format] = weakref.WeakSet()
        self._deflater: _Deflater | None = None  # with the dictionary of `_current`
        self._candidate = b""
        self._until_trial = 0

    def pack(self, body: bytes) -> tuple[bytes, Format]:
        """Return the bytes to store, and the `Format` that says how to read them."""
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
        # Copying a stream that has already read the dictionary is cheaper than reading the
        # dictionary again for each body.
        self._primed = zlib.compressobj(
            _LEVEL, zlib.DEFLATED, WINDOW_BITS, _MEMORY_LEVEL, zlib.Z_DEFAULT_STRATEGY, dictionary
        )

    def deflate(self, body: bytes) -> bytes:
        """Return the compressed body, or `body` itself if it looks incompressible."""
        if _has_long_strings(body) and not _repeats_itself(body, self._dictionary):
            return body
        stream = self._primed.copy()
        return stream.compress(body) + stream.flush()


def _has_long_strings(body: bytes) -> bool:
    """Whether a large body is mostly long strings, judging by how few quotes a sample has.

    Any other body is mostly names and short values. Those always compress, so it is not probed for
    repeats.
    """
    if len(body) < _LARGE_BODY:
        return False
    sample = body[:: len(body) // _SAMPLE_BYTES]
    return sample.count(b'"') < _FEW_QUOTES * len(sample)


def _repeats_itself(body: bytes, dictionary: bytes) -> bool:
    """Whether enough of a few evenly spaced snippets also occur earlier, within deflate's window.

    Deflate is slowest on data in which nothing repeats, such as keys, certificates and archives.
    The most that it can save on such data is the quarter that base64 has added.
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
