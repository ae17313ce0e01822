"""The gates: the rules that a repository must pass before it is tracked."""

from datetime import datetime, timedelta

from bugquarry.records import Profile, Track
from bugquarry.settings import Settings
from bugquarry.text import counted
from miners import languages
from miners.clones.opening import newest_files
from miners.github.repos import RepoMetadata
from miners.topics import TopicMatcher

OFF_TOPIC = "its README and description mention no model or agent"


class GateFailed(Exception):
    """A repository fails a gate. The message says which."""


def check_files(metadata: RepoMetadata, track: Track, settings: Settings) -> Profile | None:
    """Fetch the newest files, and raise `GateFailed` if tests or a README are missing.

    Return the profile for the repository judge, or None on a track that has no judge.
    """
    with newest_files(metadata.repo, settings) as tree:
        if track == "harness" and not tree.readme().strip():
            raise GateFailed("it has no README")
        if not languages.has_tests(tree, track):
            raise GateFailed("it has no tests")
        if track != "harness":
            return None
        return languages.profile_of(metadata.repo, metadata.description, tree)


def check_language(metadata: RepoMetadata) -> Track:
    """Return the track of a repository that a user tracks. Only its language can refuse it."""
    track = languages.track_of_any([metadata.language, *metadata.languages])
    if not track:
        raise GateFailed(_wrong_language(metadata))
    return track


def check_metadata(
    metadata: RepoMetadata, now: datetime, settings: Settings, *, by_keywords: bool = True
) -> Track:
    """Return the track that a repository would join, or raise `GateFailed` with all that it lacks.

    Nothing is fetched. `by_keywords` refuses one that never mentions agents, with no judge.
    """
    track = languages.track_of(metadata.language)
    min_stars = languages.min_stars(track, settings)
    is_supported = languages.is_supported(track, [metadata.language, *metadata.languages])
    is_idle = not metadata.pushed_at or now - metadata.pushed_at > timedelta(settings.active_days)
    is_large = metadata.megabytes > settings.max_repo_mb
    faults = {
        "it is private": metadata.private,
        "it is a fork": metadata.fork,
        "it is archived": metadata.archived,
        _wrong_language(metadata): not is_supported,
        f"it has {counted(metadata.stars, 'star')}, and needs {min_stars}": metadata.stars
        < min_stars,
        f"it has had no push for {settings.active_days:g} days": is_idle,
        "it takes no issues": not metadata.has_issues,
        f"it is larger than max_repo_mb ({settings.max_repo_mb:g})": is_large,
        OFF_TOPIC: by_keywords and track == "harness" and is_supported and _is_off_topic(metadata),
    }
    reasons = [reason for reason, holds in faults.items() if holds]
    if reasons:
        raise GateFailed("; ".join(reasons))
    return track


def _wrong_language(metadata: RepoMetadata) -> str:
    return f"its language is {metadata.language or 'unknown'}"


def _is_off_topic(metadata: RepoMetadata) -> bool:
    """Return whether nothing mentions agents. A README of one line is too little to tell."""
    readme = metadata.readme or ""
    if "\n" not in readme:
        return False
    words = " ".join([metadata.repo, metadata.description, *metadata.topics, readme])
    return not TopicMatcher().matches(words)
