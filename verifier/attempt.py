"""One candidate, from its commits to its outcome."""

import time
import traceback

from bugquarry.errors import (
    DockerError,
    InputError,
    Paused,
    TransientError,
    UsageError,
    explained,
    is_full_disk,
)
from bugquarry.llm.transcripts import close_transcripts
from bugquarry.progress import AttemptLog
from bugquarry.records import UNPROVED, Candidate, Outcome, Result
from envbuilder.build.builder import Environments
from envbuilder.docker import recipe
from envbuilder.docker.client import DockerClient
from judges.judge import Judge
from verifier.audit.fairness import assess
from verifier.audit.statements import with_final_statement
from verifier.audit.strength import strength
from verifier.audit.task_row import task_row
from verifier.groundwork import Ground, prepare
from verifier.labels import label
from verifier.synthesis.cache import kept_for
from verifier.synthesis.strategies import synthesize
from verifier.synthesis.validation import Drafts, Proved, Unproved
from verifier.triage.rules import Fix, Rejected, needs_test, read_fix


def attempt(candidate: Candidate, docker: DockerClient, judge: Judge | None = None) -> Result:
    """Raises only where trying again may help, or where no other candidate would fare better."""
    attempt_log = AttemptLog(candidate.instance_id)
    started = time.monotonic()
    judge = judge or Judge()
    agent = judge.agent and judge.name
    candidate = candidate.but(env_built=False, dockerfile=None, flaky_tests=[], tried_by=agent)
    try:
        with docker.translating_errors():
            attempt_log.begin("reading the fix")
            result = _judge_and_build(candidate, docker, judge, attempt_log)
    except (TransientError, DockerError, UsageError, Paused):
        raise
    except Rejected as rejected:
        result = Result(candidate=candidate.ended(rejected.outcome, rejected.reason))
    except Exception as error:
        if is_full_disk(error):
            raise
        if not isinstance(error, InputError | OSError):
            attempt_log.record("error", traceback.format_exc())
        result = Result(candidate=candidate.ended(Outcome.ERROR, explained(error)))
    if result.candidate.outcome != Outcome.ERROR:
        close_transcripts(docker.settings.home, candidate.instance_id)
    timed = result.candidate.but(seconds=round(time.monotonic() - started, 1))
    return result.but(candidate=timed, logs=attempt_log.entries)


def _judge_and_build(
    candidate: Candidate, docker: DockerClient, judge: Judge, attempt_log: AttemptLog
) -> Result:
    fix = read_fix(candidate, docker.settings)
    candidate = candidate.but(language=fix.language.name)
    if judge.model:
        attempt_log.begin("judging")
    labels = label(candidate, fix, judge)
    if labels.irrelevant:
        ended = candidate.ended(Outcome.NOT_RELEVANT, labels.irrelevant)
        return Result(candidate=ended, judgements=labels.judgements)
    environments = Environments(docker, fix.language, candidate, fix.split, attempt_log)
    kept = None
    try:
        result = _reproduce(environments, fix, judge)
        kept = _image_to_keep(result.candidate)
    finally:
        environments.close(keep=kept)
    if task := result.task:
        flags = list(dict.fromkeys(task.flags + labels.flags))
        task = with_final_statement(task.but(flags=flags, **labels.columns))
        result = result.but(task=task)
    return result.but(judgements=labels.judgements + result.judgements)


def _image_to_keep(candidate: Candidate) -> str | None:
    waits = candidate.outcome == Outcome.NEEDS_TEST and not candidate.tried_by
    if candidate.dockerfile and (waits or candidate.outcome == Outcome.VERIFIED):
        return recipe.parse(candidate.dockerfile).tag(candidate.instance_id)
    return None


def _reproduce(environments: Environments, fix: Fix, judge: Judge) -> Result:
    candidate = environments.candidate
    snippets = fix.language.extract_snippets(candidate.problem_statement, fix.split)
    to_write = bool(judge.agent or snippets or kept_for(environments))
    if judge.agent and not fix.test_spec:
        judge.agent.check_budget()
    ground = prepare(environments, fix, judge, to_write=to_write)
    candidate = _on(ground, candidate, fix)
    if not ground.environment:
        return Result(candidate=candidate)
    if not ground.failure:
        environments.share(ground.environment)
    if ground.trial and candidate.outcome == Outcome.VERIFIED:
        return _verified(environments, candidate, Proved(fix, ground.environment, ground.trial))
    if not to_write or candidate.outcome not in UNPROVED:
        return Result(candidate=candidate)
    with Drafts(environments, fix, ground.environment) as drafts:
        try:
            return _verified(environments, candidate, synthesize(drafts, judge))
        except Rejected as rejected:
            return Result(candidate=candidate.ended(rejected.outcome, rejected.reason))
        except Unproved as unproved:
            outcome = Outcome.UNFAITHFUL if unproved.unfaithful else candidate.outcome
            return Result(candidate=candidate.ended(outcome, f"{candidate.reason}; {unproved}"))


def _on(ground: Ground, candidate: Candidate, fix: Fix) -> Candidate:
    """Where the candidate stands with no test of ours."""
    dockerfile = ground.environment and recipe.render(ground.environment.recipe)
    candidate = candidate.but(env_built=not ground.failure, dockerfile=dockerfile)
    if ground.failure:
        return candidate.ended(Outcome.ENV_FAILED, f"{ground.failure}{ground.note}")
    if not ground.trial:
        return needs_test(candidate, fix)
    proof = ground.trial.proof
    return candidate.ended(proof.outcome, proof.reason + ground.note).but(
        flaky_tests=list(proof.flaky)
    )


def _verified(environments: Environments, candidate: Candidate, proved: Proved) -> Result:
    proof = proved.trial.proof
    candidate = candidate.ended(proof.outcome, proof.reason).but(
        env_built=True,
        dockerfile=recipe.render(proved.environment.recipe),
        flaky_tests=list(proof.flaky),
    )
    fairness = assess(proved.fix, proved.trial, candidate.problem_statement)
    if fairness.wording:
        environments.attempt_log.record(
            "wording that only the fix has", "\n".join(fairness.wording)
        )
    judgements = [proved.judgement] if proved.judgement else []
    undecided = ["judge_undecided" for each in judgements if each.answer is None]
    reverted = ["reverted"] if candidate.reverted_by else []
    task = task_row(candidate, proved).but(
        flags=fairness.flags + undecided + reverted,
        interface=fairness.interface,
        test_strength=strength(environments, proved),
    )
    return Result(candidate=candidate, task=task, judgements=judgements)
