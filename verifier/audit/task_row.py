"""A verified fix as a row of a release."""

from bugquarry.patches import measure
from bugquarry.records import Candidate, Task
from envbuilder.build.environment import Environment
from envbuilder.docker import recipe
from envbuilder.runner.script import eval_script
from verifier.audit.licenses import license_of
from verifier.labels import Labels
from verifier.triage.rules import Fix
from verifier.validation.validate import Validation


def task_row(
    candidate: Candidate, fix: Fix, environment: Environment, validation: Validation, labels: Labels
) -> Task:
    """Return the task of a verified fix, with its statement as it was found and no flags."""
    proof = validation.proof
    change = fix.split.change
    size = measure(fix.patch)
    shared = candidate.model_dump(include=set(Task.model_fields) - {"merged_at", "dockerfile"})
    return Task(
        **shared,
        patch=fix.patch,
        test_patch=fix.test_patch,
        FAIL_TO_PASS=list(proof.fail_to_pass),
        PASS_TO_PASS=list(proof.pass_to_pass),
        version=f"{change.fix.date:%Y.%m}",
        created_at=f"{change.fix.date:%Y-%m-%dT%H:%M:%SZ}",
        merged_at=candidate.merged_at or change.fix.date,
        environment_setup_commit=environment.setup_commit,
        image=environment.image,
        image_name=environment.image,
        eval_script=eval_script(validation.graded_spec, fix.language.driver),
        dockerfile=recipe.render(environment.recipe),
        platform=environment.recipe.platform,
        failing_tests=list(proof.failing),
        failure_kind=proof.failure_kind,
        track=labels.track,
        judged_by=labels.judged_by,
        category=labels.category,
        component=labels.component,
        kind=labels.kind,
        license=license_of(change.base),
        patch_files=size.files,
        patch_hunks=size.hunks,
        patch_lines=size.lines,
        test_patch_lines=measure(fix.test_patch).lines,
    )
