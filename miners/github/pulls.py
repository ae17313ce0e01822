"""A repository's merged pull requests."""

from collections.abc import Iterator
from datetime import datetime

from bugquarry.records import Record
from miners import messages
from miners.github.client import GitHub, Node, moment, needed, nodes

_PAGE = 25
_MAX_ISSUES = 10


class Pull(Record):
    repo: str
    number: int
    text: str
    opened_at: datetime
    updated_at: datetime
    merged_at: datetime
    branch: str
    into_default_branch: bool
    merge_commit: str
    parents: list[str]
    """The merge commit's."""
    head_commit: str
    commits: list[str]
    commit_count: int
    lines: int
    issues: list[int]
    """Those that it may have closed: by a link, or by a keyword in a commit message."""


def changed_since(github: GitHub, github_id: str, since: datetime | None) -> Iterator[Pull]:
    """Last changed first. A merge is a change, so this misses no pull request merged since."""
    for page in github.pages(
        "merged", {"id": github_id}, _PAGE, lambda answer: needed(answer, "node")["pullRequests"]
    ):
        for pull in map(_pull, nodes(page)):
            if since and pull.updated_at < since:
                return
            yield pull


def newest(github: GitHub, github_id: str, since: datetime | None, limit: int | None) -> list[Pull]:
    """Last merged first."""
    found: dict[int, Pull] = {}

    def ranked() -> list[Pull]:
        return sorted(found.values(), key=lambda pull: pull.merged_at, reverse=True)[:limit]

    for pull in changed_since(github, github_id, since):
        if limit and len(found) >= limit and pull.updated_at < ranked()[-1].merged_at:
            break
        if not since or pull.merged_at >= since:
            found[pull.number] = pull
    return ranked()


def numbered(github: GitHub, github_id: str, numbers: list[int]) -> tuple[list[Pull], list[str]]:
    """Those that are merged, and a message for each of the others."""
    found, problems = [], []
    for number, node, _ in by_number(github, "pulls", github_id, numbers):
        if node and node["mergedAt"]:
            found.append(_pull(node))
        else:
            state = "is not merged" if node else "does not exist"
            problems.append(f"pull request {number} {state}. Name a merged one.")
    return found, problems


def by_number(
    github: GitHub, query: str, github_id: str, numbers: list[int]
) -> Iterator[tuple[int, Node | None, str]]:
    def variables(batch: list[int]) -> Node:
        return {"id": github_id} | {f"n{index}": number for index, number in enumerate(batch)}

    return github.each(query, list(dict.fromkeys(numbers)), _PAGE, variables)


def _pull(node: Node) -> Pull:
    repository, merge = node["repository"], node["mergeCommit"] or {}
    commits = [each["commit"] for each in nodes(node["commits"])]
    linked = [
        issue["number"]
        for issue in nodes(node["closingIssuesReferences"])
        if issue["repository"]["nameWithOwner"] == repository["nameWithOwner"]
    ]
    said = [
        n for each in (merge, *commits) for n in messages.issue_numbers(each.get("message", ""))
    ]
    return Pull(
        repo=repository["nameWithOwner"],
        number=node["number"],
        text=f"{node['title']}\n\n{node['body']}".strip(),
        opened_at=moment(node["createdAt"]),
        updated_at=moment(node["updatedAt"]),
        merged_at=moment(node["mergedAt"]),
        branch=node["baseRefName"],
        into_default_branch=node["baseRefName"]
        == (repository["defaultBranchRef"] or {}).get("name"),
        merge_commit=merge.get("oid", ""),
        parents=[parent["oid"] for parent in nodes(merge.get("parents"))],
        head_commit=node["headRefOid"],
        commits=[commit["oid"] for commit in commits],
        commit_count=node["commits"]["totalCount"],
        lines=node["additions"] + node["deletions"],
        issues=list(dict.fromkeys(linked + said))[:_MAX_ISSUES],
    )
