import json

import pyarrow.parquet
import pytest

from bugquarry.records import Finding
from tests.support import verified
from warehouse import spool
from warehouse.database import FILE_NAME
from warehouse.dataset import Dataset, dataset_for
from warehouse.releases import release_store
from warehouse.restoring import restore

SOUND = {"statement_source": "issue", "test_strength": 0.75, "variants_tried": 4}
UNFAIR = SOUND | {
    "flags": ["rejects_right_fix"],
    "findings": [Finding(flag="rejects_right_fix", reason="It wants a poem.")],
}


def numbers_in(release):
    files = {name: release.path / f"{name}.parquet" for name in ("test", "audited", "withheld")}
    tables = {name: pyarrow.parquet.read_table(file) for name, file in files.items()}
    return {name: table["pull_number"].to_pylist() for name, table in tables.items()}


@pytest.mark.parametrize(
    ("change", "doubt"),
    [
        ({"flags": ["reverted"]}, "the flag reverted"),
        ({"test_strength": 0.74}, "a strength under 0.75"),
        ({"test_strength": None, "variants_tried": 0}, "no measured strength"),
        ({"variants_tried": None}, "no audit yet"),
        ({"statement_source": "pull_request"}, "a statement that was written with the fix in hand"),
    ],
)
def test_any_doubt_keeps_a_task_out_of_audited(settings, change, doubt):
    spool.put(settings.home, [verified(1, **SOUND), verified(2, **SOUND | change)])
    release = release_store.publish(settings.home)
    assert numbers_in(release) == {"test": [1, 2], "audited": [1], "withheld": []}
    assert release.splits.doubts == {doubt: 1}
    assert f"| {doubt} | 1 |" in (release.path / "README.md").read_text()


def test_a_withheld_task_leaves_the_other_splits_and_can_come_back(settings):
    def publish(*results):
        spool.put(settings.home, results)
        release = release_store.publish(settings.home)
        assert release.new
        manifest = json.loads((release.path / "manifest.json").read_text())
        return release, manifest

    publish(verified(1, **SOUND), verified(2, **SOUND))
    release, manifest = publish(verified(2, **UNFAIR), verified(3, **UNFAIR))
    assert numbers_in(release) == {"test": [1], "audited": [1], "withheld": [2, 3]}
    assert (manifest["tasks"], manifest["added"], manifest["changed"]) == (1, [], [])
    reason = "It rejects a right fix. It wants a poem."
    assert manifest["reasons"] == {"acme__agent-2": f"withheld: {reason}"}
    withheld = pyarrow.parquet.read_table(release.path / "withheld.parquet")
    assert withheld["reason"].to_pylist() == [reason] * 2
    assert not release_store.publish(settings.home).new
    for source in (None, release.path):
        dataset = dataset_for(source, settings)
        assert dataset.chosen(None) == ["acme__agent-1"]
        assert dataset.chosen(["acme__agent-2"]) == ["acme__agent-2"]

    _, manifest = publish(verified(3, **UNFAIR, patch="another"))
    assert (manifest["added"], manifest["changed"], manifest["withdrawn"]) == ([], [], [])
    _, manifest = publish(verified(2, **SOUND))
    assert (manifest["added"], manifest["withheld"]) == (["acme__agent-2"], ["acme__agent-3"])


@pytest.mark.parametrize("named", ["", "test.parquet", "audited.parquet"])
def test_a_lost_warehouse_gets_every_split_back(settings, named):
    home = settings.home
    for results in ([verified(1), verified(2)], [verified(2, **UNFAIR)]):
        spool.put(home, results)
        release = release_store.publish(home)
    tasks = list(Dataset(home).tasks())
    (home / FILE_NAME).unlink()
    assert restore(home, release.path / named, lambda task: task.image).withdrawn == []
    assert list(Dataset(home).tasks()) == tasks
    assert not release_store.publish(home).new
