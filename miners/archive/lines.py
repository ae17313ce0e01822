"""Reading the lines of a gzip stream, as far as a damaged one can be read."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, repeat
from tempfile import TemporaryFile
from typing import IO, cast

from isal import igzip_lib

MAX_LINE_BYTES = 16 << 20
_CHUNK_BYTES = 1 << 18
"""How many compressed bytes are decompressed at a time."""
_MAX_BLOCK_BYTES = 2 << 20
"""Each larger block would need fresh pages of memory, which is slow."""
_GZIP_MAGIC = b"\x1f\x8b"
_CorruptGzip = cast(type[Exception], igzip_lib.IsalError)  # Its stub calls it an instance.


class GzipLines:
    """Iterate once, for blocks of whole lines. Afterwards, `damage` says what was wrong, if any."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = _in_equal_chunks(chunks)
        self._is_decompressing = threading.Event()
        self.damage = ""

    def __iter__(self) -> Iterator[bytes | memoryview]:
        partial_line = b""
        for block in self._read_ahead(self._decompressed_blocks()):
            start = block.find(b"\n") + 1
            if start:
                end = block.rfind(b"\n") + 1
                yield partial_line + block[:start]
                yield memoryview(block)[start:end]
                partial_line = block[end:]
            elif len(partial_line) < MAX_LINE_BYTES:
                partial_line += block
            else:
                partial_line = b"[too long]"
        yield partial_line

    def _read_ahead(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Yield each block while another thread decompresses the next."""
        with ThreadPoolExecutor(1) as thread:
            upcoming = thread.submit(next, blocks, None)
            while (block := upcoming.result()) is not None:
                self._is_decompressing.clear()
                upcoming = thread.submit(next, blocks, None)
                upcoming.add_done_callback(lambda _: self._is_decompressing.set())
                # Decoding JSON holds the GIL, which the other thread needs in order to start.
                self._is_decompressing.wait()
                yield block

    def _decompressed_blocks(self) -> Iterator[bytes]:
        first = next(self._chunks, b"")
        chunks = chain([first], self._chunks)
        if not first.startswith(_GZIP_MAGIC):
            yield from chunks  # Browsers decompress what they download.
            return
        with TemporaryFile() as copy:
            bytes_yielded = 0
            try:
                for block in _decompress(_copying_to(copy, chunks), self._is_decompressing.set):
                    bytes_yielded += len(block)
                    yield block
            except EOFError:
                self.damage = "the gzip is cut short"
            except _CorruptGzip:
                self.damage = "the gzip is corrupt"
                yield from _salvage(copy, skip=bytes_yielded)


def _in_equal_chunks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the same bytes in chunks of `_CHUNK_BYTES`, and then the rest."""
    buffer = b""
    for piece in pieces:
        buffer += piece
        end = len(buffer) // _CHUNK_BYTES * _CHUNK_BYTES
        for start in range(0, end, _CHUNK_BYTES):
            yield buffer[start : start + _CHUNK_BYTES]
        buffer = buffer[end:]
    yield buffer


def _copying_to(file: IO[bytes], chunks: Iterable[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        file.write(chunk)
        yield chunk


def _decompress(
    chunks: Iterable[bytes], before_each_block: Callable[[], None] = lambda: None
) -> Iterator[bytes]:
    """Yield the content of a gzip stream, which may have several members with padding between."""
    member = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
    for chunk in chunks:
        while chunk:
            if member.eof:
                chunk = chunk.lstrip(b"\0")
                if not chunk:
                    break
                member = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
            while chunk or not (member.needs_input or member.eof):
                before_each_block()
                yield member.decompress(chunk, _MAX_BLOCK_BYTES)
                chunk = b""
            chunk = member.unused_data
    if not member.eof:
        raise EOFError


def _salvage(compressed: IO[bytes], skip: int) -> Iterator[bytes]:
    """Yield what lies between the first `skip` bytes of content and the point of corruption.

    An error discards all the output of its chunk, so that chunk is read again a byte at a time.
    """
    sound_chunks = (compressed.tell() - 1) // _CHUNK_BYTES
    sizes = chain(repeat(_CHUNK_BYTES, sound_chunks), repeat(1, _CHUNK_BYTES))
    compressed.seek(0)
    output = bytearray()
    with suppress(_CorruptGzip, EOFError):
        for block in _decompress(map(compressed.read, sizes)):
            output += block[max(0, skip) :]
            skip -= len(block)
            if len(output) > _MAX_BLOCK_BYTES:
                yield bytes(output)
                output.clear()
    yield bytes(output)
