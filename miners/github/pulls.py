"""Listing and reading a repository's merged pull requests."""

from collections.abc import Iterator
from datetime import datetime

from bugquarry.records import Record
from miners import messages
from miners.github.client import GitHub, NodeOrError
from miners.github.responses import GraphQLResponse, Node, nodes

_PAGE_SIZE = 100
_BATCH_SIZE = 25
_MAX_ISSUES = 10
_FORMER_DEFAULT_BRANCHES = ("main", "master")
"""A merged pull request keeps the name that the default branch had at the time."""


class PullSummary(Record):
    """A merged pull request, as a listing shows it."""

    repo: str
    number: int
    commit: str
    updated_at: datetime
    merged_at: datetime


class StackedPull(Record):
    """A merged pull request whose commits another one lists among its own, as in a stack."""

    number: int
    head: str
    merge: str


class PullRequest(Record):
    """A merged pull request, with all that is needed to find its commits and its issues."""

    repo: str
    number: int
    text: str
    opened_at: datetime
    merged_at: datetime
    branch: str
    into_default_branch: bool
    merge_commit: str
    merge_message: str
    parents: list[str]
    """The parents of the merge commit."""
    head_commit: str
    commits: list[str]
    """Its last 100 commits."""
    commit_messages: list[str]
    commit_count: int
    built_on: list[StackedPull]
    lines: int
    issues: list[int]
    """The issues that it may have closed: by a link, or by a keyword in a commit message."""


def changed_since(github: GitHub, github_id: str, since: datetime | None) -> Iterator[PullSummary]:
    """Yield the merged pull requests that changed since a time, the last changed first.

    A merge is a change, so this misses no pull request that was merged since then.
    """
    for page in github.pages("merged", {"id": github_id}, _PAGE_SIZE, _pull_requests_in):
        for node in nodes(page):
            updated_at = datetime.fromisoformat(node["updatedAt"])
            if since and updated_at < since:
                return
            yield PullSummary(
                repo=node["repository"]["nameWithOwner"],
                number=node["number"],
                commit=_merge_commit_of(node),
                updated_at=updated_at,
                merged_at=datetime.fromisoformat(node["mergedAt"]),
            )


def newest(github: GitHub, github_id: str, since: datetime | None, limit: int | None) -> list[int]:
    """Return the numbers of the most recently merged pull requests, the last merged first."""
    merged_at: dict[int, datetime] = {}

    def newest_so_far() -> list[int]:
        return sorted(merged_at, key=merged_at.__getitem__, reverse=True)[:limit]

    for pull in changed_since(github, github_id, since):
        has_enough = limit and len(merged_at) >= limit
        if has_enough and pull.updated_at < merged_at[newest_so_far()[-1]]:
            break
        if not since or pull.merged_at >= since:
            merged_at[pull.number] = pull.merged_at
    return newest_so_far()


def by_number(
    github: GitHub, query: str, github_id: str, numbers: list[int]
) -> Iterator[tuple[int, NodeOrError]]:
    """Yield a repository's pull requests or issues by number. `query` is `pulls` or `issues`."""

    def variables_for(batch: list[int]) -> Node:
        return {"id": github_id} | {f"n{index}": number for index, number in enumerate(batch)}

    return github.fetch_nodes(query, list(dict.fromkeys(numbers)), _BATCH_SIZE, variables_for)


def read_pull(node: Node) -> PullRequest:
    """Return the record for a node of the `pulls` query."""
    repository = node["repository"]
    merge = node["mergeCommit"] or {}
    merge_message = merge.get("message", "").strip()
    commits = [entry["commit"] for entry in nodes(node["commits"])]
    commit_messages = [commit["message"].strip() for commit in commits]
    default_branch = (repository["defaultBranchRef"] or {}).get("name")
    return PullRequest(
        repo=repository["nameWithOwner"],
        number=node["number"],
        text=f"{node['title']}\n\n{node['body']}".strip(),
        opened_at=datetime.fromisoformat(node["createdAt"]),
        merged_at=datetime.fromisoformat(node["mergedAt"]),
        branch=node["baseRefName"],
        into_default_branch=node["baseRefName"] in (default_branch, *_FORMER_DEFAULT_BRANCHES),
        merge_commit=_merge_commit_of(node),
        merge_message=merge_message,
        parents=[parent["oid"] for parent in nodes(merge.get("parents"))],
        head_commit=node["headRefOid"],
        commits=[commit["oid"] for commit in commits],
        commit_count=node["commits"]["totalCount"],
        commit_messages=commit_messages,
        built_on=_stacked_below(node, {commit["oid"] for commit in commits}),
        lines=node["additions"] + node["deletions"],
        issues=_referenced_issues(node, merge_message, commit_messages),
    )


def _pull_requests_in(response: GraphQLResponse) -> Node:
    connection: Node = response.require("node")["pullRequests"]
    return connection


def _merge_commit_of(node: Node) -> str:
    merge = node["mergeCommit"] or {}
    return str(merge.get("oid", ""))


def _referenced_issues(node: Node, merge_message: str, commit_messages: list[str]) -> list[int]:
    """Return the issues that a pull request links to, then those that its commits name."""
    numbers = [
        issue["number"]
        for issue in nodes(node["closingIssuesReferences"])
        if issue["repository"]["nameWithOwner"] == node["repository"]["nameWithOwner"]
    ]
    # A merge commit that names another pull request belongs to the top of a stack.
    if messages.pull_number(merge_message) in (None, node["number"]):
        numbers += messages.issue_numbers(merge_message)
    for message in commit_messages:
        numbers += messages.issue_numbers(message)
    return list(dict.fromkeys(numbers))[:_MAX_ISSUES]


def _stacked_below(node: Node, commits: set[str]) -> list[StackedPull]:
    """Return the other pull requests into the same branch that end among this one's commits."""
    below_head = commits - {node["headRefOid"]}
    stacked = []
    for oldest in nodes(node["oldest"]):
        for other in nodes(oldest["commit"]["associatedPullRequests"]):
            if not other["merged"] or other["baseRefName"] != node["baseRefName"]:
                continue
            if other["repository"]["nameWithOwner"] != node["repository"]["nameWithOwner"]:
                continue
            head = other["headRefOid"]
            if head in below_head:
                merge = _merge_commit_of(other)
                stacked.append(StackedPull(number=other["number"], head=head, merge=merge))
    return stacked
