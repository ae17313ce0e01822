"""Triage: split the change into a fix and its tests, and reject by rule what can make no task."""

from bugquarry.progress import AttemptLog
from envbuilder.languages.protocols import WritesTests
from verifier.attempt import Attempt, FixRecord
from verifier.context import StageContext
from verifier.triage.rules import ended_without_test, read_fix


def triage(attempt: Attempt, context: StageContext, attempt_log: AttemptLog) -> Attempt:
    attempt_log.begin("reading the fix")
    fix = read_fix(attempt.candidate.but(clone=str(context.clone())), context.settings)
    candidate = attempt.candidate.but(language=fix.language.name)

    may_synthesize = False
    if isinstance(fix.language, WritesTests):
        snippets = fix.language.extract_snippets(candidate.problem_statement, fix.split)
        may_synthesize = bool(context.judge.agent or snippets)
    if not (fix.test_spec or may_synthesize or attempt.build_untested):
        candidate = ended_without_test(candidate, fix)
    return attempt.but(candidate=candidate, fix=FixRecord.of(fix), may_synthesize=may_synthesize)
