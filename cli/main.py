"""The `bugquarry` command."""

import atexit
import gc
import io
import sys

import typer

from bugquarry.errors import BugquarryError
from cli import output
from cli.commands import (
    audit,
    demo,
    discover,
    distill,
    doctor,
    export,
    grade,
    images,
    ingest,
    mine,
    publish,
    recheck,
    release,
    report,
    restore,
    review,
    reward,
    serve,
    shell,
    show,
    solve,
    sql,
    status,
    trace,
    track,
    winbench,
)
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
    demo.demo,
    mine.mine,
    track.track,
    track.untrack,
    discover.discover,
    ingest.ingest,
    serve.serve,
    status.status,
    show.show,
    sql.sql,
    shell.shell,
    review.review,
    release.release,
    publish.publish,
    restore.restore,
    audit.audit,
    recheck.recheck,
    grade.grade,
    reward.reward,
    report.report,
    solve.solve,
    trace.trace,
    distill.distill,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(images.app, name="images")
app.add_typer(export.app, name="export")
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
    """Run the command line. An expected error ends it with a message, and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Mined text may not fit the terminal's encoding.
    # A short command would spend a tenth of its time searching its imports for garbage.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    try:
        app(prog_name="bugquarry")
    except (BugquarryError, OSError) as error:
        output.exit_with_error(error)


if __name__ == "__main__":
    main()
