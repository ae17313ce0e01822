"""A task's strength: how much of the fix its tests hold in place."""

import random
from functools import partial

from bugquarry.edits import Edit, Hunk
from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.build.environment import Environment
from verifier.audit.variants import VariantRunner
from verifier.triage.rules import Fix, code_paths
from verifier.triage.splitting import source_edits, variant_patch
from verifier.validation.validate import Validation


def measure_strength(
    builder: EnvironmentBuilder, fix: Fix, environment: Environment, validation: Validation
) -> float | None:
    """Undo one hunk at a time within the budget, and return the share that the tests notice."""
    budget = builder.settings.strength_budget
    if not budget:
        return None
    hunks = _hunks_that_matter(fix)
    if len(hunks) < 2:
        return None  # Without its only hunk the fix is the base, which measures nothing.
    random.Random(builder.candidate.instance_id).shuffle(hunks)
    run = partial(builder.run_tests, environment, warm=True)
    variants = VariantRunner(run, validation, fix.patch)
    noticed = []
    for edit, hunk in hunks:
        patch = variant_patch(fix.split, {edit.path: edit.undoing(hunk)})
        verdict = variants.judge(patch, f"without the hunk at {edit.path}:{hunk.new.start + 1}")
        noticed.append(not verdict.resolves)
        budget -= verdict.seconds
        if budget <= 0 or verdict.stopped:
            break
    counts = f"The tests notice {sum(noticed)} of {len(noticed)} hunks tried, of {len(hunks)}."
    builder.attempt_log.record("strength", counts)
    return round(sum(noticed) / len(noticed), 2)


def _hunks_that_matter(fix: Fix) -> list[tuple[Edit, Hunk]]:
    """Return the hunks that can change what the project does."""
    code = code_paths(fix.split)
    hunks = []
    for edit in source_edits(fix.split):
        if edit.path not in code or "examples" in edit.path.split("/"):
            continue
        for hunk in edit.as_in_a_patch():
            is_cosmetic = fix.language.owns(edit.path) and fix.language.same_program(
                edit.undoing(hunk), edit.after, docs=False
            )
            if not is_cosmetic:
                hunks.append((edit, hunk))
    return hunks
