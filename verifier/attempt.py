"""The record that passes from stage to stage: one candidate, and all that is known of it so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, Self

from bugquarry.patches import Change
from bugquarry.records import (
    UNPROVED,
    Candidate,
    Judgement,
    LogEntry,
    Outcome,
    Record,
    Result,
    StageTime,
    Task,
)
from envbuilder.build.cache import EnvironmentCache
from envbuilder.build.environment import BuildFailure, BuildState, Environment
from envbuilder.languages.protocols import Halves, Split
from envbuilder.languages.registry import language_named
from envbuilder.runner.spec import TestSpec
from verifier.labels import Labels
from verifier.synthesis.cached_test import CachedTest
from verifier.triage.rules import Fix
from verifier.validation.validate import Validation


class FixRecord(NamedTuple):
    """A `Fix` without its clone, so that it can travel to another machine."""

    language: str
    source_paths: list[str]
    test_paths: list[str]
    halves: dict[str, Halves]
    patch: str
    test_patch: str
    test_spec: TestSpec | None
    written_files: dict[str, str]
    """What a test that we wrote adds to the fix's tree."""

    @classmethod
    def of(cls, fix: Fix, written_files: dict[str, str] | None = None) -> "FixRecord":
        return cls(
            language=fix.language.name,
            source_paths=fix.split.source_paths,
            test_paths=fix.split.test_paths,
            halves=dict(fix.split.halves),
            patch=fix.patch,
            test_patch=fix.test_patch,
            test_spec=fix.test_spec,
            written_files=written_files or {},
        )


class Attempt(Record):
    """Each stage returns a copy with its own fields filled in."""

    candidate: Candidate
    """Its outcome is where it stands so far. A later stage may improve on it."""
    build_untested: bool = True
    """Whether a fix that cannot get a test is built all the same."""
    logs: list[LogEntry] = []
    stages: list[StageTime] = []

    # From the home, before each stage that builds. What the stage adds is stored after it.
    cache: EnvironmentCache = EnvironmentCache()
    cached_test: CachedTest | None = None

    # From triage and judge.
    fix: FixRecord | None = None
    labels: Labels | None = None

    # From build, verify and repair.
    build_state: BuildState | None = None
    environment: Environment | None = None
    build_failure: BuildFailure | None = None
    """Why there is no environment, or none in which a test passes."""
    validation: Validation | None = None
    may_repair: bool = True
    may_synthesize: bool = False

    # From synthesize and audit.
    test_origin: Literal["in_patch", "issue_snippet", "synthesized"] = "in_patch"
    faithfulness: Judgement | None = None
    task: Task | None = None

    @property
    def is_pending(self) -> bool:
        return self.candidate.outcome == Outcome.PENDING

    @property
    def is_verified(self) -> bool:
        return self.candidate.outcome == Outcome.VERIFIED

    @property
    def failure_log(self) -> str | None:
        """The log of a failure that a better environment might cure."""
        if self.candidate.outcome == Outcome.ENV_FAILED and self.build_failure:
            return f"{self.build_failure.step} failed.\n{self.build_failure.log}"
        if self.candidate.outcome == Outcome.NO_FAIL_TO_PASS and self.validation:
            return self.validation.first_run.import_errors
        return None

    @property
    def should_repair(self) -> bool:
        """Whether the environment fails, and a model or an earlier repair is there to try."""
        can_repair = bool(self.candidate.tried_by) or self.cache.has_repair
        return self.may_repair and can_repair and bool(self.failure_log)

    @property
    def should_synthesize(self) -> bool:
        """Whether the fix's own tests prove nothing, and there is a way to write one."""
        is_unproved = self.candidate.outcome in UNPROVED
        return self.may_synthesize and is_unproved and bool(self.environment)

    @property
    def is_rejected(self) -> bool:
        """Whether it has ended without a task."""
        return not (
            self.is_pending or self.is_verified or self.should_repair or self.should_synthesize
        )

    def ended(self, outcome: Outcome, reason: str) -> Self:
        return self.but(candidate=self.candidate.ended(outcome, reason))

    @contextmanager
    def open_fix(self, clone: Path) -> Iterator[Fix]:
        """Give the fix that triage has read, with its files in this clone."""
        record = self.fix
        assert record, "triage comes first"
        merged = Change(clone, self.candidate.base_commit, self.candidate.fix_commit)
        with merged.rewritten(merged.fix, record.written_files) as change:
            split = Split(change, record.source_paths, record.test_paths, record.halves)
            language = language_named(record.language)
            yield Fix(language, split, record.patch, record.test_patch, record.test_spec)

    def result(self) -> Result:
        """Return what the warehouse stores of the attempt."""
        judgements = list(self.labels.judgements) if self.labels else []
        if self.faithfulness:
            judgements.append(self.faithfulness)
        seconds = round(sum(stage.seconds for stage in self.stages), 1)
        return Result(
            candidate=self.candidate.but(seconds=seconds),
            task=self.task,
            logs=self.logs,
            judgements=judgements,
            stages=self.stages,
        )
