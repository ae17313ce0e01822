"""Choosing one row for each fix, where several releases are merged."""

from collections.abc import Sequence
from typing import NamedTuple

from bugquarry.progress import reporter
from warehouse.dataset import Dataset
from warehouse.releases.files import Manifest, version_order
from warehouse.splits import IS_AUDITED, IS_WITHHELD

_QUERY = f"""
    SELECT instance_id, fix_commit, sha256(patch) AS patch,
           [{IS_WITHHELD}, coalesce(review, reviewed_statement) IS NOT NULL, {IS_AUDITED}] AS rank
    FROM tasks ORDER BY instance_id
"""


class Merge(NamedTuple):
    kept: dict[Dataset, list[str]]
    """The ids to take from each source."""
    duplicates: dict[str, str]
    """For each id that is left out, the one that is kept with the same fix."""


def merge(sources: Sequence[Dataset]) -> Merge:
    """Keep one row of each fix: a withheld one, or else a reviewed one, or else an audited one.

    Of equals, that of the later source is kept. Rows have one fix if they have the same id, fix
    commit or patch.
    """
    sources = _without_outdated(sources)
    ranked = [
        (row["rank"], position, row)
        for position, source in enumerate(sources)
        for row in source.query(_QUERY)
    ]
    ranked.sort(key=lambda each: each[:2], reverse=True)
    merged = Merge({source: [] for source in sources}, {})
    holders: dict[str, tuple[int, str]] = {}
    for _, position, row in ranked:
        name = row["instance_id"]
        keys = [name.lower(), row["fix_commit"], row["patch"]]
        # The tasks of one source have been told apart already, and by better means.
        others = [holders[key] for key in keys if key in holders and holders[key][0] != position]
        if not others:
            merged.kept[sources[position]].append(name)
            holders |= dict.fromkeys(keys, (position, name))
        elif others[0][1] != name:
            merged.duplicates[name] = others[0][1]
    return merged


def _without_outdated(sources: Sequence[Dataset]) -> list[Dataset]:
    """Leave out a release that a later one of its home replaces, as that may withdraw tasks."""
    manifests = {source: source.manifest() for source in sources}
    current = []
    for source, manifest in manifests.items():
        later = [other for other in manifests.values() if _replaces(other, manifest)]
        if manifest and later:
            reporter.get().say(f"{manifest.name} is left out, as its home has a later release.")
        else:
            current.append(source)
    return current


def _replaces(later: Manifest | None, earlier: Manifest | None) -> bool:
    if not later or not earlier or not earlier.origin or earlier.sources:
        return False
    is_later = version_order(later.version) > version_order(earlier.version)
    return is_later and later.origin == earlier.origin
