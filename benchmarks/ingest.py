"""Reading a busy archive hour: `python -m benchmarks.ingest HOUR.json.gz`."""

import gzip
import json
import re
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import duckdb
from isal import igzip

from benchmarks.measure import BUGQUARRY, Ratio, best_seconds, cost_of, run, show
from bugquarry.settings import Settings
from miners.discovery.inputs import ingest_files

BUSY_BYTES = 90_000_000
_NAME = "2015-01-01-1.json.gz"
_IDENTITY = re.compile(rb'(?m)^(\{"id": ?")|("login": ?")|("repo": ?\{"id": ?\d+, ?"name": ?")')
_FIELDS = {
    "type": "VARCHAR",
    "actor": "STRUCT(login VARCHAR)",
    "repo": "STRUCT(name VARCHAR)",
    "payload": "STRUCT(action VARCHAR, issue STRUCT(title VARCHAR), pull_request STRUCT("
    "merged BOOLEAN, title VARCHAR,"
    " base STRUCT(repo STRUCT(name VARCHAR, language VARCHAR, description VARCHAR))))",
}


def main(hour: Path) -> None:
    """Time the ingest of a busy hour against two plain readers, and measure its memory.

    HOUR must have the layout used since 2015. A small one is repeated until it is busy.
    """
    with TemporaryDirectory() as folder:
        busy = _write_enlarged(hour, Path(folder, "busy", _NAME), BUSY_BYTES)

        def ours() -> None:
            ingest_files([busy], Settings(home=Path(folder, "home")))

        def with_json() -> None:
            with gzip.open(busy) as lines:
                for line in lines:
                    json.loads(line)

        def with_duckdb() -> None:
            with duckdb.connect(Path(mkdtemp(dir=folder), "events.duckdb")) as database:
                database.execute(
                    "CREATE TABLE events AS FROM read_ndjson(?, columns = ?)", [str(busy), _FIELDS]
                )

        seconds, by_json, by_duckdb = best_seconds(ours, with_json, with_duckdb)
        imports = cost_of(
            [sys.executable, "-c", "import cli.main, miners.discovery.inputs, pyarrow"]
        )
        memory = {}
        tenfold = _write_enlarged(hour, Path(folder, "tenfold", _NAME), 10 * BUSY_BYTES)
        for file in (busy, tenfold):
            peak = cost_of([*BUGQUARRY, "ingest", "--file", file, "--home", file.parent / "home"])
            name = f"Memory beyond imports, for {file.stat().st_size / 1e6:.0f} MB"
            memory[name] = f"{peak.megabytes - imports.megabytes:.0f} MB"
    ratios = [Ratio("gzip and json", seconds, by_json), Ratio("read_ndjson", seconds, by_duckdb)]
    show(ratios, memory)


def _write_enlarged(source: Path, target: Path, size: int) -> Path:
    """Repeat an hour to about `size` bytes, with new ids, people and repositories each time."""
    target.parent.mkdir()
    marked = _IDENTITY.sub(lambda found: found[0] + b"\0", gzip.decompress(source.read_bytes()))
    # The busy hour is packed as GH Archive packs it. The tenfold one only has to be large.
    pack = partial(gzip.open, compresslevel=6) if size <= BUSY_BYTES else igzip.open
    with pack(target, "wb") as packed:
        for copy in range(max(1, round(size / source.stat().st_size))):
            packed.write(marked.replace(b"\0", b"%d" % copy))
    return target


if __name__ == "__main__":
    run(main)
