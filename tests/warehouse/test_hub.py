"""Releases on the Hugging Face Hub, through the real `huggingface_hub` and a stand-in."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from bugquarry.errors import BugquarryError, InputError
from bugquarry.records import Task
from bugquarry.settings import Settings
from tests.stand_ins.hub import TOKEN, HostedDataset, HubServer
from tests.stand_ins.server import Response
from tests.support import ROOT, verified
from verifier.tasks.publishing import publish, restore, send_one
from warehouse import spool
from warehouse.dataset import dataset_for

URL = "hf://datasets/team/tasks"
EXCLUDED = {"review": "excluded", "review_reason": "It is a feature."}


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
    with HubServer() as server:
        yield server


@pytest.fixture
def settings_of(hub, tmp_path):
    usual = {"release_url": URL, "hub_endpoint": hub.url, "hub_token": TOKEN}
    return lambda home, **changes: Settings(home=tmp_path / home, **usual | changes)


def published(settings, *results):
    spool.put(settings.home, results)
    return publish(settings)


def test_each_release_is_a_tag_and_the_newest_is_the_default(hub, settings_of):
    settings = settings_of("home")
    first = published(settings, verified(1))
    second = published(settings, verified(2, review="approved"), verified(3, **EXCLUDED))
    dataset = hub.datasets["team/tasks"]
    assert dataset.private
    assert dataset.refs["main"] == dataset.refs[second.version] != dataset.refs[first.version]
    local = {file.name: file.read_bytes() for file in second.path.iterdir()}
    assert len(local) == 5 and local.items() <= dataset.commits[dataset.refs["main"]].items()

    reader = settings_of("reader")
    assert dataset_for(URL, reader).ids() == ["acme__agent-1", "acme__agent-2"]
    assert dataset_for(URL, reader).find("3").review_reason == "It is a feature."
    assert dataset_for(f"{URL}@{first.name}", reader).ids() == ["acme__agent-1"]
    with pytest.raises(InputError, match="HF_TOKEN"):
        dataset_for(URL, settings_of("reader", hub_token="hf_wrong0123456789"))

    commits = len(dataset.commits)
    del dataset.refs[second.version]  # As after a kill.
    assert not publish(settings).new
    assert (len(dataset.commits), dataset.refs[second.version]) == (commits, dataset.refs["main"])
    with pytest.raises(BugquarryError, match="newest release stays"):
        send_one(first.path, settings)


def test_a_failed_upload_is_told_without_the_token_and_made_up_for(hub, settings_of):
    settings = settings_of("home")
    hub.script = [Response(403, {"error": f"{TOKEN} may only read"})]
    with pytest.raises(BugquarryError, match=r"did not reach .* may only read") as raised:
        published(settings, verified(1))
    assert TOKEN not in str(raised.value)
    assert publish(settings).version in hub.datasets["team/tasks"].refs


def test_nothing_of_another_home_and_no_other_data_is_overwritten(hub, settings_of):
    published(settings_of("one"), verified(1))
    before = dict(hub.datasets["team/tasks"].refs)
    other = settings_of("other")
    for number in (2, 3):  # Its first version is the same as the other's, and its second later.
        with pytest.raises(BugquarryError, match="from another home"):
            published(other, verified(number))
    assert hub.datasets["team/tasks"].refs == before
    assert send_one(other.home / "releases", other, take_over=True)
    assert published(other, verified(4)).version in hub.datasets["team/tasks"].refs

    hub.datasets["team/photos"] = HostedDataset(False, {"test.parquet": b"cats"})
    with pytest.raises(BugquarryError, match="other data"):
        publish(settings_of("other", release_url="hf://datasets/team/photos"))


def test_an_old_copy_of_a_home_goes_on_only_once_it_is_restored(hub, settings_of, tmp_path):
    published(settings_of("home"), verified(1))
    for name in ("fork", "backup"):
        shutil.copytree(tmp_path / "home", tmp_path / name)
    published(settings_of("home"), verified(2))
    for number in (3, 4):
        with pytest.raises(BugquarryError, match="a copy of this one"):
            published(settings_of("fork"), verified(number))

    backup = settings_of("backup")
    restore(URL, backup)
    newest = published(backup, verified(5))
    shutil.rmtree(newest.path)
    assert publish(backup).version in hub.datasets["team/tasks"].refs
    assert dataset_for(URL, backup).ids() == [f"acme__agent-{number}" for number in (1, 2, 5)]


def test_the_card_and_the_manual_explain_every_column(settings):
    card = (published(settings, verified(1)).path / "README.md").read_text()
    for text in (card, (ROOT / "docs/releases.md").read_text()):
        first_cells = "".join(line.split("|")[1] for line in text.splitlines() if line[:1] == "|")
        assert [name for name in Task.model_fields if f"`{name}`" not in first_cells] == []


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("datasets"), reason="it needs the group `slow`")
def test_datasets_loads_every_split_and_an_earlier_release(hub, settings_of, tmp_path):
    settings = settings_of("home")
    first = published(settings, verified(1))
    published(settings, verified(2, review="approved"), verified(3, **EXCLUDED))
    script = f"""if True:
        import datasets, json
        loaded = [
            datasets.load_dataset("team/tasks"),
            datasets.load_dataset("team/tasks", "withheld"),
            datasets.load_dataset("team/tasks", revision="{first.version}"),
        ]
        numbers = [{{k: list(v["pull_number"]) for k, v in each.items()}} for each in loaded]
        print(json.dumps(numbers))
    """
    variables = os.environ | hub.variables | {"HF_HOME": str(tmp_path / "cache")}
    output = subprocess.check_output([sys.executable, "-c", script], env=variables)
    assert json.loads(output) == [
        {"test": [1, 2], "audited": [2]},
        {"withheld": [3]},
        {"test": [1]},
    ]
