"""`bugquarry show`."""

from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.text import counted
from cli import output
from cli.options import AsJson, CandidateId, Home, Release, settings_from

if TYPE_CHECKING:
    from bugquarry.records import Candidate, Judgement, LogEntry, Task
    from verifier.tasks.reading import Reading

_LOG_LINES = 25


def show(
    name: CandidateId,
    release: Release = None,
    logs: Annotated[bool, typer.Option("--logs", help="Add the end of each log.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Add the logs, whole.")] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Show a task's statement, doubts, fix and tests; or why a candidate made no task."""
    from verifier.tasks.reading import reading_of

    reading = reading_of(name, release, settings_from(home=home))
    candidate = reading.candidate
    task = reading.task
    if as_json:
        output.print_json(candidate.model_dump() | reading.model_dump(exclude={"candidate"}))
        return
    facts = _candidate_facts(candidate) | _task_facts(reading)
    output.print_table(None, [(label, value) for label, value in facts.items() if value])
    if reading.flag_reasons:
        output.say()
        rows = [(each.flag, each.state, each.reason) for each in reading.flag_reasons]
        output.print_table(["flag", "state", "reason"], rows)
    if reading.judgements:
        _print_judgements(reading.judgements)
    _print_section("statement", (task or candidate).problem_statement)
    if task:
        _print_fix_and_tests(task, full=full)
    if logs or full or not task:
        for entry in reading.logs:
            _print_log(entry, full=full)
    if task and release and (logs or full):
        output.print_message("A release holds no logs. They are in the home that made it.")
    elif task and reading.logs and not (logs or full):
        output.say(f"\n--logs adds its {counted(len(reading.logs), 'log')}.")
    if candidate.outcome == "env_failed":
        output.say(_how_to_mend_the_environment(candidate))


def _how_to_mend_the_environment(candidate: "Candidate") -> str:
    from envbuilder.languages.registry import language_named

    keys = ["system_packages", "packages", "variables", "script"]
    if candidate.language:
        keys.insert(0, language_named(candidate.language).version_setting)
    return (
        f'\nIf you know what the environment lacks, add a table [repos."{candidate.repo}"] to'
        f" bugquarry.toml. Its keys are {', '.join(filter(None, keys))}, as docs/environments.md"
        " shows. Then run `bugquarry mine --retry env_failed`."
    )


def _candidate_facts(candidate: "Candidate") -> dict[str, str]:
    facts = {
        "id": candidate.instance_id,
        "outcome": candidate.outcome,
        "reason": candidate.reason,
        "repo": candidate.repo,
        "issues": ", ".join(f"#{number}" for number in candidate.issue_numbers),
        "base": candidate.base_commit,
        "fix": candidate.fix_commit,
    }
    if candidate.merged_at:
        facts["merged"] = f"{candidate.merged_at:%Y-%m-%d}"
    if candidate.seconds:
        facts["took"] = f"{candidate.seconds:.0f} s"
    if candidate.cost_usd:
        facts["cost"] = f"${candidate.cost_usd:.4f}"
    return facts


def _task_facts(reading: "Reading") -> dict[str, str]:
    task = reading.task
    if not task:
        return {"flaky": "\n".join(reading.candidate.flaky_tests)}
    edited = "its statement is a person's" if task.reviewed_statement else None
    facts = {
        "split": reading.split or "",
        "doubts": "\n".join(reading.doubts),
        "review": ", ".join(filter(None, [task.review, edited])),
        "track": " / ".join(filter(None, [task.track, task.category])),
        "image": task.image,
        "tests from": task.test_origin,
        "flaky": "\n".join(task.flaky_tests),
        "failing on both sides": "\n".join(task.failing_tests or []),
        "interface": "\n".join(task.interface),
    }
    if task.test_strength is not None:
        facts["strength"] = f"{task.test_strength:.0%}"
        if task.variants_tried:
            facts["strength"] += f" of {counted(task.variants_tried, 'variant')}"
    rate = reading.solve_rate
    if rate:
        facts["solved"] = f"{rate.resolved:,} of {counted(rate.attempts, 'attempt')}"
    return facts


def _print_fix_and_tests(task: "Task", *, full: bool) -> None:
    _print_section("the fix", task.patch)
    _print_section("the hidden tests", task.test_patch)
    _print_section("fail-to-pass", "\n".join(task.FAIL_TO_PASS))
    kept = task.PASS_TO_PASS
    if len(kept) > _LOG_LINES and not full:
        kept = [*kept[:_LOG_LINES], f"[{len(kept) - _LOG_LINES:,} more with --full]"]
    _print_section("pass-to-pass", "\n".join(kept) or "none")


def _print_section(title: str, text: str) -> None:
    """The text is indented, so that no line of it can pass for a heading."""
    output.say(f"\n== {title}")
    for line in text.strip("\n").split("\n"):
        output.say(f"  {line}")


def _print_judgements(judgements: "list[Judgement]") -> None:
    rows = []
    for judgement in judgements:
        answer = judgement.answer or "undecided"
        rows.append((judgement.question, answer, judgement.judged_by, judgement.reason))
    output.say()
    output.print_table(["question", "answer", "by", "reason"], rows)


def _print_log(entry: "LogEntry", *, full: bool) -> None:
    """Print a log: all of it with `full`, and else its first line and its end."""
    lines = entry.text.strip().splitlines()
    hidden = len(lines) - _LOG_LINES
    if hidden > 1 and not full:
        lines[1 : hidden + 1] = [f"[{hidden} more lines with --full]"]
    _print_section(entry.step, "\n".join(lines))
