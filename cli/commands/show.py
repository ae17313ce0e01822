"""`bugquarry show`."""

from typing import TYPE_CHECKING, Annotated

import typer

from bugquarry.text import counted
from cli import output
from cli.options import AsJson, CandidateId, Home, settings_from

if TYPE_CHECKING:
    from bugquarry.records import Candidate, Finding, Judgement, LogEntry, Task

_LOG_LINES = 25


def show(
    name: CandidateId,
    full: Annotated[bool, typer.Option("--full", help="Print whole logs, not their ends.")] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Show one candidate's outcome, task, judgements and logs."""
    from warehouse.queries import result_of
    from warehouse.splits import placement_of

    home = settings_from(home=home).home
    result = result_of(home, name)
    candidate = result.candidate
    if as_json:
        output.print_json(candidate.model_dump() | result.model_dump(exclude={"candidate"}))
        return
    facts = _candidate_facts(candidate)
    if result.task:
        placement = placement_of(home, candidate.instance_id)
        facts["split"] = placement.split
        facts["doubts"] = "\n".join(placement.doubts)
        facts.update(_task_facts(result.task))
    facts["flaky"] = "\n".join(candidate.flaky_tests)
    output.print_table(None, [(label, value) for label, value in facts.items() if value])
    if result.judgements:
        _print_judgements(result.judgements)
    if result.task and result.task.findings:
        _print_findings(result.task.findings)
    output.say(f"\n{(result.task or candidate).problem_statement}")
    for entry in result.logs:
        _print_log(entry, full=full)
    if candidate.outcome == "env_failed":
        output.say(_how_to_mend_the_environment(candidate))


def _how_to_mend_the_environment(candidate: "Candidate") -> str:
    from envbuilder.languages.registry import language_named

    keys = ["system_packages", "packages", "variables", "script"]
    if candidate.language:
        keys.insert(0, language_named(candidate.language).version_setting)
    return (
        f'\nIf you know what the environment lacks, add a table [repos."{candidate.repo}"] to'
        f" bugquarry.toml. Its keys are {', '.join(filter(None, keys))}, as docs/settings.md"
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


def _task_facts(task: "Task") -> dict[str, str]:
    facts = {
        "track": task.track,
        "image": task.image,
        "fail-to-pass": "\n".join(task.FAIL_TO_PASS),
        "failing on both sides": "\n".join(task.failing_tests or []),
        "tests from": task.test_origin,
        "flags": ", ".join(task.flags),
        "repairs": ", ".join(task.repairs),
        "interface": "\n".join(task.interface),
    }
    if task.category:
        facts["track"] += f" / {task.category}"
    if task.test_strength is not None:
        facts["strength"] = f"{task.test_strength:.0%}"
    if task.variants_tried:
        facts["strength"] += f" of {counted(task.variants_tried, 'variant')}"
    return facts


def _print_findings(findings: "list[Finding]") -> None:
    rows = [(each.flag, "cured" if each.cured else "remains", each.reason) for each in findings]
    output.say()
    output.print_table(["finding", "state", "reason"], dict.fromkeys(rows))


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
    output.say(f"\n== {entry.step}")
    for line in lines:
        output.say(f"  {line}")
