"""What surrounds a flow that a command starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bugquarry.home import Work, alone_in
from cli.progress import watching
from flows.embedded import embedded_prefect


@contextmanager
def running_flows(home: Path, work: Work = "run") -> Iterator[None]:
    with watching(), alone_in(home, work), embedded_prefect(home / "prefect" / work):
        yield
