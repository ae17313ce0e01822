"""How much of a fix its tests hold in place."""

import random

from bugquarry.edits import Edit, Hunk
from envbuilder.build.builder import Environments
from verifier.synthesis.validation import Proved
from verifier.triage.rules import Fix, code_paths
from verifier.triage.splitting import source_edits, variant


def strength(environments: Environments, proved: Proved) -> float | None:
    """The share of hunks whose undoing fails a graded test, of those tried within the budget."""
    if not (budget := environments.docker.settings.strength_budget):
        return None
    fix, trial = proved.fix, proved.trial
    hunks = _hunks(fix)
    if len(hunks) < 2:
        return None  # Without its only hunk the fix is the base, which measures nothing.
    random.Random(environments.candidate.instance_id).shuffle(hunks)
    graded = {*trial.proof.fail_to_pass, *trial.proof.pass_to_pass}
    noticed = []
    for edit, hunk in hunks:
        patch = variant(fix.split, {edit.path: edit.undoing(hunk)})
        step = f"without the hunk at {edit.path}:{hunk.new.start + 1}"
        run = environments.run(proved.environment, trial.graded_spec, step, patch, once=True)
        noticed.append(not graded.issubset(run.having("passed")))
        budget -= max(run.cpu_seconds, sum(verdict.seconds for verdict in run.tests.values()))
        if budget <= 0 or run.stopped:
            break
    counts = f"The tests notice {sum(noticed)} of {len(noticed)} hunks tried, of {len(hunks)}."
    environments.attempt_log.record("strength", counts)
    return round(sum(noticed) / len(noticed), 2)


def _hunks(fix: Fix) -> list[tuple[Edit, Hunk]]:
    """Those that can change what the project does."""
    code, language = code_paths(fix.split), fix.language
    return [
        (edit, hunk)
        for edit in source_edits(fix.split)
        if edit.path in code and "examples" not in edit.path.split("/")
        for hunk in edit.as_in_a_patch()
        if not (
            language.owns(edit.path)
            and language.same_program(edit.undoing(hunk), edit.after, docs=False)
        )
    ]
