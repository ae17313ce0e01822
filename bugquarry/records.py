"""The records that stages take and return, and that the warehouse stores."""

import hashlib
import json
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from bugquarry.text import storable

StatementSource = Literal["issue", "pull_request", "commit_message", "provided"]
Track = str
"""`harness` for bugs in agent projects, a language's own track such as `rust`, or `general`."""
FailureKind = Literal["assertion", "exception", "import", "compile", "hang"]
ReviewDecision = Literal["approved", "excluded"]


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


UNPROVED = (Outcome.ENV_FAILED, Outcome.NEEDS_TEST, Outcome.NO_FAIL_TO_PASS)
"""The outcomes that a model may still turn into a task, by a repair or by writing a test."""


class Record(BaseModel):
    """An immutable, validated value."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        """Return a copy with some fields changed."""
        return self.model_copy(update=changes)


class Repo(Record):
    """A repository in the pool, and whether it is swept for fixes."""

    repo: str
    discovered_by: str
    status: Literal["named", "waiting", "tracked", "refused", "untracked"] = "named"
    reason: str = ""
    language: str | None = None
    stars: int | None = None
    track: Track | None = None
    judged_by: str | None = None
    github_id: str | None = None
    """GitHub's own id, which stays the same when the repository is renamed."""
    checked_at: datetime | None = None
    swept_at: datetime | None = None
    swept_to: datetime | None = None
    """Every merged pull request that last changed before this is a candidate."""
    wanted: bool | None = None
    """True after `track`, and False after `untrack`. With None, the gates and the judge decide."""

    def as_wanted(self, wanted: bool) -> Self:
        """Return the repository as `track` or `untrack` leaves it, before any lookup."""
        repo = self.but(wanted=wanted, judged_by=None)
        if not wanted:
            return repo.but(status="untracked", reason="a user has untracked it")
        if self.status == "tracked":
            return repo.but(reason="a user tracks it")
        return repo.but(status="waiting", reason="not looked up yet", checked_at=None)


class Profile(Record):
    """What the judge is shown of a repository."""

    repo: str
    description: str
    readme: str
    dependencies: str
    paths: list[str]
    providers: list[str]
    """The model SDKs and agent frameworks that its code imports."""


class ArchiveHour(Record):
    """What came of reading one hour of GH Archive."""

    hour: datetime
    status: Literal["read", "damaged", "late", "missing"]
    events: int = 0
    merged_prs: int = 0
    bad_lines: int = 0
    whole: bool = False
    """Whether the file was read to its proper end."""
    reason: str = ""


class Hint(Record):
    """A sign, from one hour of GH Archive, that a repository is worth looking up."""

    hour: datetime
    repo: str
    score: float


class LlmCall(Record):
    """One call of the model, with its tokens and its cost."""

    call_id: str
    called_at: datetime
    subject: str
    """A repository, or a candidate's id."""
    instance_id: str | None
    purpose: str
    model: str
    input_tokens: int
    output_tokens: int
    cost_usd: float
    seconds: float
    problem: str | None


class Judgement(Record):
    """A judge's answer to one question about a repository or a candidate."""

    subject: str
    question: str
    answer: str | None
    """`None` is undecided, and so is a vote of `None`."""
    votes: list[str | None]
    reason: str
    judged_by: str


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
    screened: bool = False
    """Whether the judge may reject it as not relevant. True for those that a schedule found."""
    tried_by: str | None = None
    """The model that its last attempt could ask to repair the environment or to write a test."""
    issue_opened_at: datetime | None = None
    patch_id: str | None = None
    """The same for every copy of the fix, by whichever fork, backport or re-land it came."""
    reverted_by: str | None = None
    """The commit that undid the fix."""

    @classmethod
    def of_task(cls, task: "Task", reason: str) -> Self:
        """Return all that a released task tells of its candidate."""
        facts = task.model_dump(include=set(cls.model_fields))
        facts["problem_statement"] = task.original_statement
        return cls(**facts, outcome=Outcome.VERIFIED, reason=reason, env_built=True)

    def ended(self, outcome: Outcome, reason: str) -> Self:
        """Return a copy with this outcome and reason."""
        return self.but(outcome=outcome, reason=storable(reason))


def instance_id(repo: str, pull_number: int | None, fix_commit: str) -> str:
    """Return a fix's id as SWE-bench writes it, such as `owner__name-12`."""
    return f"{repo.replace('/', '__')}-{pull_number or fix_commit[:12]}"


class Finding(Record):
    """Something that the audit found wrong with a task, and what it did about that."""

    flag: str
    reason: str
    cured: bool = False
    requirement: str | None = None
    """What was added to the statement."""
    ungraded: list[str] = []
    """The tests that are graded no more."""
    added_test: str | None = None
    """The path of the test file that a model added."""
    judged_by: str | None = None
    """The model on whose ruling it rests, if any."""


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
    track: Track = "general"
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
    component: str | None = None
    kind: str | None = None
    issue_opened_at: datetime | None = None
    original_statement: str = Field(default_factory=lambda row: row.get("problem_statement", ""))
    repairs: list[str] = []
    platform: str | None = None
    """Where it was proved, such as `linux/amd64`. Version 0.1.0 recorded none."""
    variants_tried: int | None = None
    """How many variants `test_strength` counts. None for a task that today's audit has not seen."""
    flaky_tests: list[str] = []
    findings: list[Finding] = []
    rewritten_statement: str | None = None
    """The issue that a model wrote, which solvers get in place of `original_statement`."""
    failing_tests: list[str] | None = None
    """The tests that fail both before and after the fix. None where nothing recorded them."""
    review: ReviewDecision | None = None
    review_reason: str | None = None
    """Why a person has excluded it."""
    reviewed_statement: str | None = None
    """The statement that a person wrote, which solvers get in place of any other."""

    @property
    def digest(self) -> str:
        """A hash of what the task asks. A grade stands for as long as this is the same."""
        asked = [self.base_commit, self.test_patch, self.FAIL_TO_PASS, self.PASS_TO_PASS]
        return hashlib.sha256(json.dumps(asked).encode()).hexdigest()


class Review(Record):
    """A person's word on a task: the task's columns that it decides."""

    instance_id: str
    review: ReviewDecision | None
    review_reason: str | None
    reviewed_statement: str | None
    problem_statement: str

    @classmethod
    def of(cls, task: Task) -> Self:
        return cls(**task.model_dump(include=set(cls.model_fields)))


class LogEntry(Record):
    """The log of one step of an attempt, such as a build or a test run."""

    step: str
    text: str


class StageTime(Record):
    """How long one stage of an attempt took."""

    stage: str
    started_at: datetime
    seconds: float
    cpu_seconds: float
    """The CPU time of Bugquarry itself, of git and of the stage's containers."""


class Result(Record):
    """All that one attempt at a candidate produced."""

    candidate: Candidate
    task: Task | None = None
    logs: list[LogEntry] = []
    judgements: list[Judgement] = []
    stages: list[StageTime] = []


class Prediction(Record):
    """An agent's patch for one task, and what it spent on that."""

    instance_id: str
    model: str
    patch: str
    cost_usd: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


class Grade(Prediction):
    """What became of a prediction. docs/warehouse.md explains each field."""

    run: str
    graded_at: datetime
    digest: str
    """A hash of all that decides the result: the patch, the task and the caps."""
    task_digest: str
    status: Literal["resolved", "unresolved", "empty", "error"] = "error"
    reason: str = ""
    graded_reward: float | None = None
    failed_tests: list[str] = []
    broken_tests: list[str] = []
    left_out: list[str] = []
    compile_errors: list[str] = []
    file_recall: float | None = None
    function_recall: float | None = None
    equivalent: bool | None = None
    judged_by: str | None = None
    judge_reason: str = ""
    seconds: float = 0
    log: str = ""
    track: Track
    category: str | None
    patch_lines: int
    issue_days: float | None
    merged_at: datetime

    @property
    def key(self) -> str:
        """What identifies the row in the warehouse."""
        return f"{self.model}\n{self.run}\n{self.instance_id}"


class Submission(Record):
    """What a run handed in for one of the tasks that were chosen for grading."""

    model: str
    run: str
    instance_id: str
    patch_digest: str | None
    """None where the run had no prediction for the task."""

    @property
    def key(self) -> str:
        """What identifies the row in the warehouse."""
        return f"{self.model}\n{self.run}\n{self.instance_id}"


class Published(Record):
    """An image's name in a registry. `None` says that it is there no more."""

    local_image: str
    image: str | None


class Recheck(Record):
    """A released task, built and verified again."""

    instance_id: str
    checked_at: datetime
    outcome: Outcome
    reason: str
    withdrawn: bool = False
    """Whether the task was withdrawn for it. A task can fail a recheck and stay."""


class WinSample(Record):
    """One solution of a winbench task, and what became of it."""

    run: str
    purpose: Literal["eval", "collect"]
    model: str
    task: str
    task_group: str
    family: str
    split: str
    sample: int
    compiles: bool
    lints: int | None
    passed: bool
    reason: str
    code: str
    log: str

    @property
    def key(self) -> str:
        """What identifies the row in the warehouse."""
        return f"{self.run}\n{self.task}\n{self.sample}"
