"""A verified fix as a row of a release."""

from bugquarry.patches import measure
from bugquarry.records import Candidate, Task
from envbuilder.docker import recipe
from envbuilder.runner.script import eval_script
from verifier.audit.licenses import license_of
from verifier.synthesis.validation import Proved


def task_row(candidate: Candidate, proved: Proved) -> Task:
    fix, environment, trial = proved.fix, proved.environment, proved.trial
    proof, change = trial.proof, fix.split.change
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
        eval_script=eval_script(trial.graded_spec, fix.language.driver),
        dockerfile=recipe.render(environment.recipe),
        platform=environment.recipe.platform,
        failure_kind=proof.failure_kind,
        test_origin=proved.origin,
        license=license_of(change.base),
        patch_files=size.files,
        patch_hunks=size.hunks,
        patch_lines=size.lines,
        test_patch_lines=measure(fix.test_patch).lines,
    )
