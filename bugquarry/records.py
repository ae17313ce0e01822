"""The records that stages take and return, and that the warehouse stores."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, PlainSerializer

from bugquarry.text import redact

Address = Annotated[str, PlainSerializer(redact, when_used="json")]
"""A path or URL. It may hold a password, which is never written out."""

StatementSource = Literal["issue", "pull_request", "commit_message", "provided"]
FailureKind = Literal["assertion", "exception", "import", "compile", "hang"]


class Outcome(StrEnum):
    """Where a candidate ended, in the order of the funnel."""

    PENDING = "pending"
    FILTERED = "filtered"
    NOT_RELEVANT = "not_relevant"
    UNSUPPORTED_LANGUAGE = "unsupported_language"
    ENV_FAILED = "env_failed"
    NEEDS_TEST = "needs_test"
    NO_FAIL_TO_PASS = "no_fail_to_pass"
    REGRESSION = "regression"
    FLAKY = "flaky"
    TIMEOUT = "timeout"
    UNFAITHFUL = "unfaithful"
    ERROR = "error"
    VERIFIED = "verified"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return self.model_copy(update=changes)


class Repo(Record):
    repo: str
    discovered_by: str
    status: Literal["tracked", "refused"] = "tracked"
    reason: str = ""
    language: str | None = None
    stars: int | None = None


class Candidate(Record):
    """One fix, and what has become of it."""

    instance_id: str
    repo: str
    base_commit: str
    fix_commit: str
    pull_number: int | None = None
    issue_numbers: list[int] = []
    problem_statement: str = ""
    statement_source: StatementSource = "commit_message"
    merged_at: datetime | None = None
    clone: str = ""
    outcome: Outcome = Outcome.PENDING
    reason: str = "waiting to be built"
    language: str | None = None
    env_built: bool = False
    dockerfile: str | None = None
    flaky_tests: list[str] = []
    seconds: float = 0
    cost_usd: float = 0

    def ended(self, outcome: Outcome, reason: str) -> Self:
        return self.but(outcome=outcome, reason=reason)


def instance_id(repo: str, pull_number: int | None, fix_commit: str) -> str:
    return f"{repo.replace('/', '__')}-{pull_number or fix_commit[:12]}"


class Task(Record):
    """A row of a release. docs/releases.md explains each column."""

    instance_id: str
    repo: str
    base_commit: str
    fix_commit: str
    pull_number: int | None
    issue_numbers: list[int]
    problem_statement: str
    hints_text: str = ""
    patch: str
    test_patch: str
    FAIL_TO_PASS: list[str]
    PASS_TO_PASS: list[str]
    version: str
    created_at: str
    environment_setup_commit: str
    image: str
    image_name: str
    eval_script: str
    log_parser: str = "parse_log_pytest"
    eval_type: str = "pass_and_fail"
    language: str
    track: Literal["harness", "rust", "general"] = "general"
    dockerfile: str
    statement_source: StatementSource
    test_origin: Literal["in_patch", "issue_snippet", "synthesized"] = "in_patch"
    failure_kind: FailureKind
    flags: list[str] = []
    interface: list[str] = []
    test_strength: float | None = None
    category: str | None = None
    judged_by: str = "rules"
    license: str | None
    merged_at: datetime
    patch_files: int
    patch_hunks: int
    patch_lines: int
    test_patch_lines: int


class LogEntry(Record):
    step: str
    text: str


class Result(Record):
    """All that one attempt at a candidate produced."""

    candidate: Candidate
    task: Task | None = None
    logs: list[LogEntry] = []
