"""The `bugquarry` command."""

import atexit
import gc
import io
import sys

import typer

from bugquarry.errors import BugquarryError, explained
from cli import grading, images, inspecting, mining, operating, solving, winbench
from cli.repeated_options import CheckedGroup

app = typer.Typer(
    cls=CheckedGroup,
    help="Turn merged bug fixes into verified benchmark tasks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    mining.demo,
    mining.mine,
    operating.discover,
    operating.ingest,
    operating.serve,
    inspecting.status,
    inspecting.show,
    inspecting.sql,
    images.shell,
    mining.release,
    operating.restore,
    operating.recheck,
    grading.grade,
    grading.report,
    solving.solve,
    solving.trace,
    solving.distill,
    inspecting.doctor,
):
    app.command()(command)
app.add_typer(images.app, name="images")
app.add_typer(grading.export, name="export")
app.add_typer(winbench.app, name="winbench")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"bugquarry {version('bugquarry')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, help="Print the version and exit."
    ),
) -> None:
    pass


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # Its extensions report what is left uncollected as leaks.
        gc.freeze()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Mined text may not fit the terminal's encoding.
    # A short command would spend a tenth of its time searching its imports for garbage.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    try:
        app(prog_name="bugquarry")
    except (BugquarryError, OSError) as error:
        from cli.output import complain

        complain(explained(error))
        sys.exit(getattr(error, "exit_status", 1))


if __name__ == "__main__":
    main()
