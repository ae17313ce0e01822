"""Keeping the end of what a process prints, however much that is."""

import os
import threading
from typing import IO


class Tail:
    """Reads a stream in the background, and keeps its last `keep` bytes."""

    def __init__(self, stream: IO[bytes], keep: int = 60_000) -> None:
        self.keep = keep
        self.data = bytearray()
        self.reader = threading.Thread(target=self._read, args=(stream,), daemon=True)
        self.reader.start()

    def _read(self, stream: IO[bytes]) -> None:
        for chunk in iter(lambda: os.read(stream.fileno(), 1 << 16), b""):
            self.data += chunk
            del self.data[: -self.keep]

    def finish(self) -> str:
        """Wait for the stream to end, and return the text that was kept."""
        self.reader.join(2)  # A daemon that a test left behind may hold the stream open.
        return self.data.decode(errors="replace")
