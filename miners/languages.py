"""What discovery asks of the registered languages. Each language gives its own answers."""

import re

from bugquarry.git import Tree
from bugquarry.records import Profile, Track
from bugquarry.settings import Settings
from envbuilder.languages.protocols import Discoverable, SummarizesCode
from envbuilder.languages.registry import languages

_MAX_MANIFESTS = 3
_NOT_THE_PRODUCT = re.compile(r"(^|/)(tests?|examples?|docs?|scripts)/")


def github_languages() -> frozenset[str]:
    """Return the main languages, as GitHub names them, that make a repository worth a look."""
    names = set()
    for language in _discoverable():
        names.update([language.title, *language.github_aliases])
    return frozenset(names)


def languages_with_a_track() -> frozenset[str]:
    """Return GitHub's names of the languages that are mined whatever a repository is about."""
    return frozenset(language.title for language in _discoverable() if language.track != "general")


def topic_words() -> frozenset[str]:
    """Return the lower-case words that suggest one of the languages."""
    return frozenset(word for language in _discoverable() for word in language.topic_words)


def track_of(main_language: str | None) -> Track:
    """Return the track that a repository may enter: its language's own, or else `harness`."""
    for language in _discoverable():
        if language.title == main_language:
            return _repository_track(language)
    return "harness"


def track_of_any(github_names: list[str | None]) -> Track | None:
    """Return the track of the first of these languages that is mined at all."""
    tracks = {language.title: language.track for language in _discoverable()}
    return next((tracks[name] for name in github_names if name in tracks), None)


def is_supported(track: Track, github_names: list[str | None]) -> bool:
    """Return whether one of a repository's languages is mined on this track."""
    return any(language.title in github_names for language in _mined_on(track))


def min_stars(track: Track, settings: Settings) -> int:
    """Return how many stars a repository needs to enter a track."""
    return min(language.min_stars(settings) for language in _mined_on(track))


def min_stars_of_search(query: str, settings: Settings) -> int:
    """Return how many stars the repositories that a GitHub search finds will need."""
    for title in sorted(languages_with_a_track()):
        if f"language:{title.lower()}" in query.lower():
            return min_stars(track_of(title), settings)
    return min_stars("harness", settings)


def has_tests(tree: Tree, track: Track) -> bool:
    """Return whether a repository has tests in a language that is mined on this track."""
    return any(language.has_tests(tree) for language in _mined_on(track))


def profile_of(repo: str, description: str, tree: Tree) -> Profile:
    """Return what the repository judge is shown of a repository."""
    manifests = []
    paths = []
    providers: set[str] = set()
    for language in languages():
        if isinstance(language, SummarizesCode):
            summary = language.summarize_code(tree)
            manifests += summary.manifests
            paths += summary.paths
            providers |= summary.providers
    topmost = sorted(manifests, key=len)[:_MAX_MANIFESTS]
    return Profile(
        repo=repo,
        description=description,
        readme=tree.readme(),
        dependencies="\n\n".join(f"{path}:\n{tree.read(path)}" for path in topmost),
        paths=sorted(paths, key=_product_first),
        providers=sorted(providers),
    )


def _product_first(path: str) -> tuple[bool, int, str]:
    return bool(_NOT_THE_PRODUCT.search(path)), path.count("/"), path


def _discoverable() -> list[Discoverable]:
    return [language for language in languages() if isinstance(language, Discoverable)]


def _mined_on(track: Track) -> list[Discoverable]:
    return [language for language in _discoverable() if _repository_track(language) == track]


def _repository_track(language: Discoverable) -> Track:
    """A language with no track of its own is discovered only in agent projects."""
    return "harness" if language.track == "general" else language.track
