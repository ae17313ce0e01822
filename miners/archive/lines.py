"""The lines of a gzip stream, as far as it can be read."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

MAX_LINE_BYTES = 16 << 20
_GZIP = zlib.MAX_WBITS | 16
_STEP = 1 << 16
"""Compressed bytes at a time. They expand a thousandfold at most."""


class Lines:
    """Iterate once. Then `damage` says why the stream did not end as it should, if so."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._steps = (c[at : at + _STEP] for c in chunks for at in range(0, len(c), _STEP))
        self.damage = ""

    def __iter__(self) -> Iterator[bytes]:
        rest = b""
        for data in self._unpacked():
            *lines, rest = (rest + data).split(b"\n")
            yield from lines
            if len(rest) > MAX_LINE_BYTES:
                rest = b"[too long]"
        if rest:
            yield rest

    def _unpacked(self) -> Iterator[bytes]:
        start = b""
        while len(start) < 2 and (more := next(self._steps, b"")):
            start += more
        steps = chain([start], self._steps)
        if not start.startswith(b"\x1f\x8b"):
            yield from steps  # Browsers unpack what they download.
            return
        member = zlib.decompressobj(_GZIP)
        for step in steps:
            while step := step.lstrip(b"\0") if member.eof else step:
                member = zlib.decompressobj(_GZIP) if member.eof else member
                before = member.copy()
                try:
                    yield member.decompress(step)
                except zlib.error:
                    self.damage = "the gzip is corrupt"
                    yield _salvage(before, step)
                    return
                step = member.unused_data
        if not member.eof:
            self.damage = "the gzip is cut short"


def _salvage(member: "zlib._Decompress", step: bytes) -> bytes:
    """zlib drops all of a call's output at an error, so go up to it a byte at a time."""
    output = bytearray()
    try:
        for at in range(len(step)):
            output += member.decompress(step[at : at + 1])
    except zlib.error:
        pass
    return bytes(output)
