"""The lines of a gzip stream, as far as it can be read."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, repeat
from tempfile import TemporaryFile
from threading import Event
from typing import IO, cast

from isal import igzip_lib

MAX_LINE_BYTES = 16 << 20
_STEP = 1 << 18
"""Compressed bytes at a time."""
_MAX_BLOCK = 2 << 20
"""Larger ones would each be fresh pages of memory, which is slow."""
_Corrupt = cast(type[Exception], igzip_lib.IsalError)  # Its stub calls it an instance.


class Lines:
    """Iterate once, for blocks of whole lines. Then `damage` says why the stream ended amiss."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._steps = _joined(chunks)
        self._under_way = Event()
        self.damage = ""

    def __iter__(self) -> Iterator[bytes | memoryview]:
        rest, blocks = b"", self._unpacked()
        with ThreadPoolExecutor(1) as inflater:
            ahead = inflater.submit(next, blocks, None)
            while (data := ahead.result()) is not None:
                self._under_way.clear()
                ahead = inflater.submit(next, blocks, None)
                ahead.add_done_callback(lambda _: self._under_way.set())
                self._under_way.wait()  # Decoding holds the GIL, and inflating needs it to begin.
                if start := data.find(b"\n") + 1:
                    end = data.rfind(b"\n") + 1
                    yield from (rest + data[:start], memoryview(data)[start:end])
                    rest = data[end:]
                else:
                    rest = rest + data if len(rest) < MAX_LINE_BYTES else b"[too long]"
        yield rest

    def _unpacked(self) -> Iterator[bytes]:
        steps = chain([start := next(self._steps, b"")], self._steps)
        if not start.startswith(b"\x1f\x8b"):
            yield from steps  # Browsers unpack what they download.
            return
        with TemporaryFile() as seen:
            given = 0
            try:
                for data in _inflated(filter(seen.write, steps), self._under_way.set):
                    given += len(data)
                    yield data
            except EOFError:
                self.damage = "the gzip is cut short"
            except _Corrupt:
                self.damage = "the gzip is corrupt"
                yield from _salvaged(seen, given)


def _joined(chunks: Iterable[bytes]) -> Iterator[bytes]:
    step = b""
    for chunk in chunks:
        whole = len(step := step + chunk) // _STEP * _STEP
        yield from (step[at : at + _STEP] for at in range(0, whole, _STEP))
        step = step[whole:]
    yield step


def _inflated(steps: Iterable[bytes], begin: Callable[[], None] = lambda: None) -> Iterator[bytes]:
    member = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
    for step in steps:
        while step := step.lstrip(b"\0") if member.eof else step:
            member = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP) if member.eof else member
            while step or not (member.needs_input or member.eof):
                begin()
                yield member.decompress(step, _MAX_BLOCK)
                step = b""
            step = member.unused_data
    if not member.eof:
        raise EOFError


def _salvaged(packed: IO[bytes], given: int) -> Iterator[bytes]:
    """An error drops all of its step's output. So go there again, a byte at a time."""
    size = packed.tell()
    packed.seek(0)
    sizes = chain(repeat(_STEP, (size - 1) // _STEP), repeat(1, _STEP))
    output = bytearray()
    with suppress(_Corrupt, EOFError):
        for data in _inflated(map(packed.read, sizes)):
            output += data[max(0, given) :]
            given -= len(data)
            if len(output) > _MAX_BLOCK:
                yield bytes(output)
                output.clear()
    yield bytes(output)
