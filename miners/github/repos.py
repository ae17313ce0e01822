"""Looking up repositories on GitHub, and searching for them."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta

from bugquarry.records import Record
from miners.github.client import GitHub
from miners.github.responses import Node, QueryTooLarge, Unavailable, nodes

_BATCH_SIZE = 25
_PAGE_SIZE = 100
_MAX_SEARCH_RESULTS = 1000
"""GitHub returns no more for one search."""
_GITHUBS_FIRST_DAY = date(2007, 10, 1)


class RepoMetadata(Record):
    """What GitHub's API says of a repository."""

    github_id: str
    repo: str
    """Its current name, which differs from the name asked for after a rename."""
    description: str
    topics: list[str]
    stars: int
    language: str | None
    languages: list[str]
    pushed_at: datetime | None
    megabytes: float
    archived: bool
    fork: bool
    parent_id: str | None = None
    """The id of the repository that it was forked from."""
    private: bool
    has_issues: bool
    readme: str | None
    """The text of README.md, or `None` if there is no file of exactly that name."""


MetadataOrError = RepoMetadata | Unavailable | QueryTooLarge


def look_up(github: GitHub, names: list[str]) -> Iterator[tuple[str, MetadataOrError]]:
    """Yield each `owner/name` with its metadata, or with why GitHub does not give it."""
    for start in range(0, len(names), _BATCH_SIZE):
        batch = names[start : start + _BATCH_SIZE]
        try:
            found = list(github.fetch_nodes("repositories", batch, _BATCH_SIZE, _variables_for))
        except Unavailable as error:
            if len(batch) == 1:
                yield batch[0], error
            else:  # One of them made the whole request fail, so each is asked for alone.
                for name in batch:
                    yield name, look_up_one(github, name)
            continue
        for name, node in found:
            if isinstance(node, Exception):
                yield name, node
            else:
                yield name, _read_metadata(node)


def look_up_one(github: GitHub, name: str) -> MetadataOrError:
    """Return one repository's metadata, or why GitHub does not give it."""
    return dict(look_up(github, [name]))[name]


def search(
    github: GitHub, query: str, last: date, first: date = _GITHUBS_FIRST_DAY
) -> Iterator[str]:
    """Yield the name of every match that was created from `first` to `last`.

    The range of days is halved for as long as it has more matches than one search returns.
    """
    variables = {"query": f"{query} created:{first}..{last}"}
    pages = github.pages("search", variables, _PAGE_SIZE, lambda found: found.require("search"))
    for page in pages:
        if page["repositoryCount"] > _MAX_SEARCH_RESULTS and first < last:
            middle = first + (last - first) // 2
            yield from search(github, query, middle, first)
            yield from search(github, query, last, middle + timedelta(days=1))
            return
        for node in nodes(page):
            yield node["nameWithOwner"]


def _variables_for(repos: list[str]) -> Node:
    variables = {}
    for index, repo in enumerate(repos):
        owner, name = repo.split("/")
        variables[f"owner{index}"] = owner
        variables[f"name{index}"] = name
    return variables


def _read_metadata(node: Node) -> RepoMetadata:
    return RepoMetadata(
        github_id=node["id"],
        repo=node["nameWithOwner"],
        description=node["description"] or "",
        topics=[entry["topic"]["name"] for entry in nodes(node["repositoryTopics"])],
        stars=node["stargazerCount"],
        language=(node["primaryLanguage"] or {}).get("name"),
        languages=[language["name"] for language in nodes(node["languages"])],
        pushed_at=node["pushedAt"],
        megabytes=(node["diskUsage"] or 0) / 1000,
        archived=node["isArchived"],
        fork=node["isFork"],
        parent_id=(node["parent"] or {}).get("id"),
        private=node["isPrivate"],
        has_issues=node["hasIssuesEnabled"],
        readme=(node["readme"] or {}).get("text"),
    )
