"""`--where`, `export release`, and telling two homes' releases apart."""

import shutil
from datetime import UTC, datetime

import pytest

from bugquarry.errors import UsageError
from bugquarry.records import Outcome, Result
from bugquarry.settings import Settings
from tests.support import NO_DOCKER, graded, verified
from warehouse import queries, spool
from warehouse.dataset import Dataset, dataset_for
from warehouse.exporting import export_release
from warehouse.releases import release_store
from warehouse.releases.files import is_intact, read_manifest
from warehouse.restoring import restore

EXCLUDED = {"review": "excluded", "review_reason": "It is a feature."}


def fix(number, **changes):
    own = {"fix_commit": f"{number:040}", "patch": f"fix {number}"}
    own["merged_at"] = datetime(2025, number, 1, tzinfo=UTC)
    return verified(number, **own | changes)


def release_of(home, *results):
    spool.put(home, results)
    return release_store.publish(home)


def numbers(ids):
    return [int(name.rpartition("-")[2]) for name in ids]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("merged_at >= '2025-02-01'", [2, 3]),
        ("split = 'audited' -- as a person said", [3]),
        ("len(FAIL_TO_PASS) = 1 AND NOT list_contains(flags, 'reverted')", [1, 3]),
        ("solve_rate BETWEEN 0.1 AND 0.9", [1]),
        ("solve_rate IS NULL", [2, 3]),
    ],
)
def test_a_condition_chooses_alike_in_the_warehouse_and_in_a_release(settings, where, expected):
    tasks = [fix(1), fix(2, flags=["reverted"]), fix(3, review="approved"), fix(4, **EXCLUDED)]
    release = release_of(settings.home, *tasks)
    grades = [graded(1), graded(1, "empty", "second"), graded(1, "error", "third")]
    grades += [graded(2, task_digest="of other tests"), graded(3, model="gold")]
    spool.put(settings.home, grades=grades)
    for source in (None, release.path):
        assert numbers(dataset_for(source, settings).chosen(None, where)) == expected
    query = "SELECT attempts, solve_rate FROM solve_rates WHERE instance_id = 'acme__agent-1'"
    assert queries.ask(settings.home, query).rows == [(2, 0.5)]


@pytest.mark.parametrize(
    "where",
    [
        "",
        "langauge = 'rust'",
        "true; DROP TABLE store.tasks",
        "merged_at > 'soon'",
        "false",
        "?",
        "repo IN (FROM 'no.csv')",
    ],
)
def test_a_bad_condition_is_a_wrong_call_and_harms_nothing(settings, where):
    release = release_of(settings.home, fix(1))
    for source in (None, release.path):
        with pytest.raises(UsageError, match="--where"):
            dataset_for(source, settings).chosen(None, where)
    assert Dataset(settings.home).ids() == ["acme__agent-1"]


@pytest.mark.parametrize("command", ["build", "push"])
def test_a_condition_never_adds_the_image_of_a_withheld_task(bugquarry, command):
    release_of(bugquarry.home, fix(1), fix(2, **EXCLUDED))
    done = bugquarry("images", command, "--where", "pull_number = 2", status=2, **NO_DOCKER)
    assert "--where holds for none" in done.stderr


def test_a_merge_has_each_fix_once_and_keeps_every_exclusion(bugquarry, tmp_path):
    ours = release_of(tmp_path / "a", fix(1), fix(2, **EXCLUDED), fix(3, review="approved"), fix(5))
    copy = fix(4, fix_commit=f"{3:040}")
    theirs = release_of(tmp_path / "b", fix(2, review="approved"), copy, fix(6), fix(7))
    assert ours.version == theirs.version and ours.name != theirs.name

    sources = ("--release", ours.path, "--release", theirs.path)
    where = "pull_number BETWEEN 2 AND 6"
    made = bugquarry.json(
        "export", "release", "--out", "all", *sources, "--where", where, **NO_DOCKER
    )
    folder = bugquarry.folder / "all"
    manifest = read_manifest(folder)
    assert is_intact(folder) and made["tasks"] == 3
    assert numbers(dataset_for(folder, Settings(home=tmp_path / "c")).ids()) == [3, 5, 6]
    assert manifest.reviews.excluded == {"acme__agent-2": "It is a feature."}
    assert manifest.duplicates == {"acme__agent-4": "acme__agent-3"}
    assert (manifest.sources, manifest.where) == ([ours.name, theirs.name], where)
    assert manifest.name in (folder / "README.md").read_text()
    assert "not empty" in bugquarry("export", "release", "--out", "all", *sources, status=2).stderr


def test_a_merge_does_not_bring_back_what_a_later_release_withdrew(tmp_path):
    home = tmp_path / "home"
    first = release_of(home, fix(1), fix(2))
    second = release_of(home, Result(candidate=fix(2).candidate.ended(Outcome.FLAKY, "it wavers")))
    sources = [Dataset(home, each.path) for each in (second, first)]

    def export(name, sources, where=None):
        same = {"ids": None, "where": where, "up_to_date": lambda task: task}
        return Dataset(home, export_release(sources, tmp_path / name, **same).path)

    earlier = export("of the first", sources[1:])
    made = [export("both", sources), export("through an export", [sources[0], earlier])]
    assert [numbers(each.ids()) for each in made] == [[1], [1]]
    assert len({each.name() for each in [*sources, earlier, *made]}) == 5

    other = Dataset(home, release_of(tmp_path / "other", fix(1, **EXCLUDED), fix(3)).path)
    by_file = other._replace(release=other.release / "test.parquet")
    assert export("by file", [by_file, sources[0]]).manifest().withheld == ["acme__agent-1"]
    with pytest.raises(UsageError, match="withheld"):
        export("nothing", [other], "split = 'withheld'")


def test_another_homes_later_release_only_adds_to_a_warehouse(tmp_path):
    ours = release_of(tmp_path / "a", fix(1, **EXCLUDED), fix(2))
    release_of(tmp_path / "b", fix(1), fix(2), fix(3))
    lost = Result(candidate=fix(2).candidate.ended(Outcome.FLAKY, "it wavers"))
    theirs = release_of(tmp_path / "b", lost)
    done = restore(tmp_path / "a", theirs.path, lambda task: task.image)
    assert (numbers(done.restored), done.withdrawn) == ([3], [])
    after = release_store.publish(tmp_path / "a")
    assert (after.tasks, after.splits.withheld) == (2, 1)
    assert read_manifest(after.path).follows == [ours.name]


def test_a_copy_of_a_home_is_another_home_once_both_have_published(tmp_path):
    home = tmp_path / "home"
    shared = release_of(home, fix(1), fix(2))
    copy = shutil.copytree(home, tmp_path / "copy")
    ours = release_of(home, fix(3), fix(6, **EXCLUDED))
    same_version = release_of(copy, fix(4))
    theirs = release_of(copy, fix(5), fix(6))
    assert same_version.version == ours.version and same_version.name != ours.name

    sources = [Dataset(home, each.path) for each in (shared, ours, theirs)]
    same = {"ids": None, "where": None, "up_to_date": lambda task: task}
    merged = export_release(sources, tmp_path / "merged", **same)
    assert numbers(Dataset(home, merged.path, with_withheld=False).ids()) == [1, 2, 3, 4, 5]

    done = restore(home, theirs.path, lambda task: task.image)
    assert (numbers(done.restored), done.withdrawn) == ([4, 5], [])
    assert release_store.publish(home).splits.withheld == 1
