"""`status` and `release` on a large warehouse: `python -m benchmarks.scale HOME`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.measure import BUGQUARRY, ROUNDS, Cost, Ratio, cost_of, run, show
from bugquarry.errors import InputError
from warehouse import queries
from warehouse.database import FILE_NAME, open_warehouse

_CANDIDATES_PER_TASK = 10
_AT_ONCE = 2000


def main(
    home: Annotated[Path, typer.Argument(help="Its real rows are repeated under new ids.")],
    tasks: int = 100_000,
) -> None:
    """Time `status` and `release` on so many tasks, against ten times their cost on a tenth."""
    if not queries.funnel(home).tasks:
        raise InputError(f"{home} has no task to repeat. Mine some, or name the demo's home.")
    small = _costs(home, tasks // 10)
    large = _costs(home, tasks)
    show(
        [Ratio(name, large[name].seconds, 10 * small[name].seconds) for name in large],
        {f"Memory of {name}": f"{cost.megabytes:.0f} MB" for name, cost in large.items()},
    )


def _costs(source: Path, tasks: int) -> dict[str, Cost]:
    with TemporaryDirectory() as folder:
        home = Path(folder)
        _fill(home, source, tasks)
        status = [*BUGQUARRY, "status", "--home", home]
        release = [*BUGQUARRY, "release", "--home", home]
        costs = {"first release": cost_of(release)}
        with open_warehouse(home) as database:
            database.execute("UPDATE store.tasks SET patch_lines = 0 WHERE pull_number = 7")
        costs["next release"] = cost_of(release)
        costs["status"] = min(cost_of(status) for _ in range(ROUNDS))
    return costs


def _fill(home: Path, source: Path, tasks: int) -> None:
    """Make a warehouse in `home` that repeats the rows of the one in `source`.

    Each long text is made unique, or compression would shrink the copies to nothing.
    """
    (home / FILE_NAME).write_bytes((source / FILE_NAME).read_bytes())
    texts = ("problem_statement", "patch", "test_patch", "dockerfile", "eval_script")
    ids = "'bench__r' || hash(n) % 5000 || '-' || n AS instance_id, n AS pull_number"
    with open_warehouse(home) as database:
        for table, columns, count in (
            ("tasks", texts, tasks),
            ("candidates", texts[:1], tasks * _CANDIDATES_PER_TASK),
        ):
            database.execute(
                f"CREATE OR REPLACE TEMP TABLE real AS SELECT *, row_number() OVER () - 1 AS place"
                f" FROM store.{table}; DELETE FROM store.{table}"
            )
            unique = ", ".join(f"{column} || n AS {column}" for column in columns)
            step = _AT_ONCE * count // tasks
            for start in range(0, count, step):
                database.execute(
                    f"INSERT INTO store.{table} SELECT real.* EXCLUDE (place)"
                    f" REPLACE ({ids}, {unique}) FROM range(?, ?) AS numbers(n)"
                    " JOIN real ON place = n % (SELECT count(*) FROM real)",
                    [start, min(start + step, count)],
                )


if __name__ == "__main__":
    run(main)
