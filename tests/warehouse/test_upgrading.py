"""Stored tasks are brought up to date before they are released."""

from bugquarry.errors import InputError
from tests.support import verified
from warehouse import spool
from warehouse.dataset import Dataset
from warehouse.releases import release_store
from warehouse.upgrading import BATCH_ROWS, Upgrade


def publish(home, version):
    """Return the release, and the numbers of the tasks that were put through the upgrade."""
    seen = []

    def apply(task):
        seen.append(task.pull_number)
        if task.pull_number == 1:
            raise InputError("its eval_script is not as Bugquarry wrote it")
        return task.but(eval_script=version)

    return release_store.publish(home, upgrade=Upgrade(version, apply)), sorted(seen)


def test_each_task_is_upgraded_once_for_a_version(tmp_path):
    numbers = list(range(1, BATCH_ROWS + 9))
    spool.put(tmp_path, map(verified, numbers))
    release, seen = publish(tmp_path, "one")
    assert seen == numbers
    first, *others = released = list(Dataset(tmp_path, release.path).tasks())
    assert first == verified(1).task
    assert [task.eval_script for task in others] == ["one"] * len(numbers[1:])
    assert list(Dataset(tmp_path).tasks()) == released

    spool.put(tmp_path, [verified(2)])
    assert publish(tmp_path, "one") == (release.but(new=False), [2])
    release, seen = publish(tmp_path, "two")
    assert (release.new, seen) == (True, numbers)
