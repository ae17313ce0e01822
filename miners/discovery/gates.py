"""The gates: the rules that a repository must pass before it is tracked."""

from datetime import datetime, timedelta

from bugquarry.records import Profile, Track
from bugquarry.settings import Settings
from bugquarry.text import counted
from miners import languages
from miners.clones.opening import newest_files
from miners.github.repos import RepoMetadata
from miners.topics import TopicMatcher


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


def check_metadata(metadata: RepoMetadata, now: datetime, settings: Settings) -> Track:
    """Return the track that a repository would join, or raise `GateFailed`. Nothing is fetched."""
    track = languages.track_of(metadata.language)
    min_stars = languages.min_stars(track, settings)
    if metadata.private:
        raise GateFailed("it is private")
    if metadata.fork:
        raise GateFailed("it is a fork")
    if metadata.archived:
        raise GateFailed("it is archived")
    if not languages.is_supported(track, [metadata.language, *metadata.languages]):
        raise GateFailed(f"its language is {metadata.language or 'unknown'}")
    if metadata.stars < min_stars:
        raise GateFailed(f"it has {counted(metadata.stars, 'star')}, and needs {min_stars}")
    if not metadata.pushed_at or now - metadata.pushed_at > timedelta(days=settings.active_days):
        raise GateFailed(f"it has had no push for {settings.active_days:g} days")
    if not metadata.has_issues:
        raise GateFailed("it takes no issues")
    if metadata.megabytes > settings.max_repo_mb:
        raise GateFailed(f"it is larger than max_repo_mb ({settings.max_repo_mb:g})")
    if track == "harness" and _is_off_topic(metadata):
        raise GateFailed("its README and description mention no model or agent")
    return track


def _is_off_topic(metadata: RepoMetadata) -> bool:
    """Return whether nothing mentions agents. A README of one line is too little to tell."""
    readme = metadata.readme or ""
    if "\n" not in readme:
        return False
    words = " ".join([metadata.repo, metadata.description, *metadata.topics, readme])
    return not TopicMatcher().matches(words)
