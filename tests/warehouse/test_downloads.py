import pytest

from bugquarry.errors import BugquarryError
from bugquarry.progress import reporter
from tests.stand_ins.files import FileServer
from tests.support import NOWHERE, verified
from warehouse import spool
from warehouse.dataset import dataset_for
from warehouse.releases import downloads, release_store


@pytest.fixture
def served(tmp_path):
    """A release as an object store has it, with a pointer file."""
    spool.put(tmp_path / "source", [verified(1)])
    folder = release_store.publish(tmp_path / "source").path
    folder.with_name("latest").unlink()
    folder.with_name("latest").write_text(f"{folder.name}\n")
    with FileServer(folder.parent) as server:
        yield server.url, folder


@pytest.mark.parametrize(
    "end",
    [
        "",
        "/latest",
        "/{}/",
        "/{}/manifest.json",
        "/{}/test.parquet",
        "?sig=a1",
        "/{}/manifest.json?sig=a1",
    ],
)
def test_any_address_of_a_release_gives_its_tasks(served, settings, end):
    url, folder = served
    assert list(dataset_for(url + end.format(folder.name), settings).tasks()) == [verified(1).task]


def test_what_is_no_release_is_refused_with_the_cause(served, settings, monkeypatch):
    url, folder = served
    (folder / "test.parquet").write_bytes(b"PAR1" * 9)
    causes = {
        url: "checksum",
        f"{url}/nothing": "no release's manifest",
        f"{url}/{folder.name}/test.parquet": "not a Bugquarry release",
        NOWHERE: "cannot be fetched",
        "ftp://example.invalid/x": "Give a path",
    }
    for address, cause in causes.items():
        with pytest.raises(BugquarryError, match=cause):
            dataset_for(address, settings)
    monkeypatch.setattr(downloads, "MAX_GIGABYTES", 0)
    with pytest.raises(BugquarryError, match="over the limit"):
        dataset_for(url, settings)


def test_a_token_in_the_path_is_in_no_message(served, settings, monkeypatch):
    url, folder = served
    folder.rename(folder.with_name("tok_Ab12Cd34Ef56Gh78"))
    messages = []
    monkeypatch.setattr(reporter.get(), "say", messages.append)
    assert dataset_for(f"{url}/tok_Ab12Cd34Ef56Gh78", settings).ids()
    assert messages == [f"Downloading {url}/[secret]/test.parquet"]
    with pytest.raises(BugquarryError, match=r"/\[secret\]/rel cannot be fetched") as refusal:
        dataset_for(f"{url}/tok_Zy98Xw76Vu54/rel", settings)
    assert "Zy98" not in str(refusal.value)
