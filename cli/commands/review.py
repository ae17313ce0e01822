"""`bugquarry review`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.errors import UsageError
from cli import output
from cli.options import AsJson, Home, settings_from

if TYPE_CHECKING:
    from verifier.tasks.reviewing import Reviewed


def review(
    names: Annotated[
        list[str], typer.Argument(metavar="ID...", help="An instance id, or its end.")
    ],
    approve: Annotated[
        bool, typer.Option("--approve", help="Put it into the split `audited`.")
    ] = False,
    exclude: Annotated[
        str | None, typer.Option(metavar="REASON", help="Put it into the split `withheld`.")
    ] = None,
    statement: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Give solvers this text instead.")
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Undo all of its review.")] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Approve a task, exclude it, or replace its statement, for the next release and all later."""
    from verifier.tasks.reviewing import ReviewChange, read_statement, review_tasks

    change = ReviewChange(clear=clear)
    if approve and exclude is not None:
        raise UsageError("--approve and --exclude contradict each other. Give one.")
    if approve:
        change = change.but(decision="approved")
    if exclude is not None:
        change = change.but(decision="excluded", reason=exclude)
    if statement and len(names) > 1:
        raise UsageError("--statement is for one task. Name only that one.")
    if statement:
        change = change.but(statement=read_statement(statement))
    if change == ReviewChange():
        raise UsageError("Give --approve, --exclude REASON, --statement FILE or --clear.")
    results = review_tasks(settings_from(home=home).home, names, change)
    if as_json:
        output.print_json(results)
        return
    for result in results:
        _print_result(result)
    output.say("`bugquarry release` publishes this, and so does the next scheduled release.")


def _print_result(result: "Reviewed") -> None:
    output.say(f"{result.instance_id} is now in the split {result.split}.")
    if result.review == "approved" and result.split == "withheld":
        output.say(
            "  It is known to reject a right fix. Tell what is missing with --statement, "
            f"and run `bugquarry audit {result.instance_id}`."
        )
    elif result.split == "test":
        output.say(f"  It is not audited for {'; '.join(result.doubts)}.")
    given = result.reviewed_statement
    if given and given.strip() != result.problem_statement.strip():
        output.say(
            "  Solvers get your text with all that the tests demand, and with no pointer to the "
            "fix. `bugquarry show` prints it."
        )
