from datetime import date

import pytest

from envbuilder.languages.python import versions


@pytest.mark.parametrize(
    ("requires", "ci", "day", "chosen"),
    [
        (">=3.9", ["3.9", "3.10"], "2025-01-01", "3.10"),
        ("", [], "2021-12-01", "3.9"),
        ("", ["3.x"], "2026-12-01", "3.12"),
        (">=3.13", ["3.9"], "2025-01-01", "3.13"),
        (">=3.10.4,<3.11", [], "2025-01-01", "3.10"),
    ],
)
def test_the_version_follows_the_manifest_ci_and_the_day(requires, ci, day, chosen):
    assert versions.choose(versions.allowed([requires]), ci, date.fromisoformat(day)) == chosen
