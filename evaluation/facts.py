"""The small columns of a task, which are all that scores and the report need of it."""

from datetime import datetime

from bugquarry.records import Record


class TaskFacts(Record):
    """A task without its long texts. The two lists of tests are given by their lengths."""

    instance_id: str
    repo: str
    title: str
    language: str
    track: str
    category: str | None
    test_origin: str
    failure_kind: str
    flags: list[str]
    repairs: list[str]
    test_strength: float | None
    patch_lines: int
    fail_to_pass: int
    pass_to_pass: int
    merged_at: datetime
    issue_opened_at: datetime | None
