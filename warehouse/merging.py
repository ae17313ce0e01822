"""Choosing one row for each fix, where several releases are merged."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bugquarry.progress import reporter
from bugquarry.text import counted
from warehouse.dataset import Dataset
from warehouse.splits import IS_AUDITED, IS_WITHHELD

_QUERY = f"""
    SELECT instance_id, fix_commit, sha256(patch) AS patch, review, reviewed_statement,
           [{IS_WITHHELD}, reviewed_statement IS NOT NULL, review IS NOT NULL, {IS_AUDITED}] AS rank
    FROM tasks ORDER BY instance_id
"""


class _Row(NamedTuple):
    rank: list[bool]
    position: int
    """Of its source among those named."""
    name: str
    keys: list[str]
    """Rows that share one of these have the same fix."""
    review: tuple[str | None, str | None]
    first_released_in: str


class Merge(NamedTuple):
    kept: dict[Dataset, list[str]]
    """The ids to take from each source."""
    taken_from: dict[str, str]
    """For each of those, the home's release that its row comes from, through whichever exports."""
    duplicates: dict[str, str]
    """For each id that is left out, the one that is kept with the same fix."""


def merge(sources: Sequence[Dataset]) -> Merge:
    """Keep one row of each fix: a withheld one, or else an edited, approved or audited one.

    Of equals, that of the later source is kept. Rows have one fix if they have the same id, fix
    commit or patch.
    """
    sources = list(dict.fromkeys(sources))
    merged = Merge({source: [] for source in sources}, {}, {})
    holders: dict[str, _Row] = {}
    for row in sorted(_current_rows(sources), key=lambda row: row[:2], reverse=True):
        # The tasks of one source have been told apart already, and by better means.
        same_fix = (holders[key] for key in row.keys if key in holders)
        kept = next((other for other in same_fix if other.position != row.position), None)
        if not kept:
            merged.kept[sources[row.position]].append(row.name)
            merged.taken_from[row.name] = row.first_released_in
            holders |= dict.fromkeys(row.keys, row)
            continue
        if kept.name != row.name:
            merged.duplicates[row.name] = kept.name
        if any(row.review) and row.review != kept.review:
            reporter.get().say(
                f"The review of {row.name} in {row.first_released_in} is left out, "
                f"as the row of {kept.first_released_in} wins."
            )
    return merged


def _current_rows(sources: list[Dataset]) -> list[_Row]:
    """Return the rows, except those of a release that a later one of its home replaces."""
    manifests = [source.manifest() for source in sources]
    of_homes = [manifest for manifest in manifests if manifest and not manifest.sources]
    replaced = {name for manifest in of_homes for name in manifest.follows}
    current = []
    for position, (source, manifest) in enumerate(zip(sources, manifests, strict=True)):
        name = source.name()
        taken_from = manifest.taken_from if manifest else {}
        rows = [_row(found, position, taken_from, name) for found in source.query(_QUERY)]
        fresh = [row for row in rows if row.first_released_in not in replaced]
        if len(fresh) < len(rows):
            outdated = counted(len(rows) - len(fresh), "row")
            reporter.get().say(f"A later release of the same home replaces {outdated} of {name}.")
        current += fresh
    return current


def _row(found: dict[str, Any], position: int, taken_from: dict[str, str], source: str) -> _Row:
    name = found["instance_id"]
    keys = [name.lower(), found["fix_commit"], found["patch"]]
    review = (found["review"], found["reviewed_statement"])
    return _Row(found["rank"], position, name, keys, review, taken_from.get(name, source))
