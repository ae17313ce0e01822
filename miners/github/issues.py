"""Which issues a pull request closed, and what each said before the fix was written."""

from datetime import datetime

from miners.github.pulls import PullRequest
from miners.github.responses import Node, nodes


class UnusablePull(Exception):
    """A pull request makes no pair of one issue and one change. The message says why."""


def closed_by(pull: PullRequest, issues: list[Node], github_id: str) -> list[Node]:
    """Return the issues that this pull request really closed.

    A link says only that it may close an issue. The issue's last closing event says that it did.
    """
    return [
        issue
        for issue in issues
        if issue["state"] == "CLOSED" and _is_closer(pull, issue, github_id)
    ]


def check_pair(pull: PullRequest, closed: list[Node], github_id: str) -> None:
    """Raise `UnusablePull` unless the pull request alone completed exactly one issue."""
    if not pull.into_default_branch:
        raise UnusablePull(f"it was merged into {pull.branch}, not the default branch")
    if not pull.issues:
        raise UnusablePull("it closes no issue")
    if not closed:
        named = ", ".join(f"#{number}" for number in pull.issues)
        raise UnusablePull(f"it did not close {named}")
    if len(closed) > 1:
        raise UnusablePull(
            f"it closes {len(closed)} issues, so no one statement asks for all of it"
        )
    issue = closed[0]
    # An issue that was closed before GitHub recorded reasons has none.
    if issue["stateReason"] not in ("COMPLETED", None):
        raise UnusablePull(f"issue #{issue['number']} was not closed as completed")
    for other in nodes(issue["closedByPullRequestsReferences"]):
        if other["repository"]["id"] != github_id or other["baseRefName"] != pull.branch:
            continue
        if other["merged"] and other["number"] != pull.number:
            raise UnusablePull(f"#{other['number']} fixes issue #{issue['number']} too")


def statement(issue: Node, cutoff: datetime) -> str:
    """Return the title and body as they stood at `cutoff`, or as first written if that is later."""
    body = _body_at(issue, cutoff)
    if not body.strip():
        raise UnusablePull(f"issue #{issue['number']} has no text from before the fix")
    return f"{_title_at(issue, cutoff)}\n\n{body}".replace("\r\n", "\n").strip()


def _title_at(issue: Node, cutoff: datetime) -> str:
    for rename in nodes(issue["renames"]):
        if datetime.fromisoformat(rename["createdAt"]) > cutoff:
            return str(rename["previousTitle"])
    return str(issue["title"])


def _body_at(issue: Node, cutoff: datetime) -> str:
    """Return the last revision of the body from before `cutoff` that can still be read.

    Each edit's `diff` is a whole body, and the oldest edit is the original. The `diff` of a
    deleted revision is the word "deleted".
    """
    edits = sorted(nodes(issue["userContentEdits"]), key=_edited_at)
    earlier = [edit for edit in edits if _edited_at(edit) <= cutoff]
    if not earlier:
        earlier = edits[:1]
    if len(earlier) == len(edits):
        return issue["body"] or ""
    for edit in reversed(earlier):
        if not edit["deletedAt"] and edit["diff"] is not None:
            return str(edit["diff"])
    return ""


def _edited_at(edit: Node) -> datetime:
    return datetime.fromisoformat(edit["editedAt"])


def _is_closer(pull: PullRequest, issue: Node, github_id: str) -> bool:
    """Return whether the issue was last closed by this pull request, or by one of its commits."""
    closings = nodes(issue["closings"])
    if not closings or not closings[0]["closer"]:
        return False
    closer = closings[0]["closer"]
    # A commit also belongs to each later pull request that carried it on, as to a release branch.
    with_the_commit = [
        other
        for other in nodes(closer.get("associatedPullRequests"))
        if other["mergedAt"] and other["repository"]["id"] == github_id
    ]
    first = min(with_the_commit, key=lambda other: other["mergedAt"], default=closer)
    if "number" in first:
        return bool(first["number"] == pull.number and first["repository"]["id"] == github_id)
    return closer.get("oid") in (pull.merge_commit, *pull.commits)
