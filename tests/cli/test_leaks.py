"""No secret of a URL is in any byte of the home or of the output."""

import stat

import pytest

from miners.samples import unpack_samples
from tests.stand_ins.index import SECRETS, IndexServer
from tests.stand_ins.server import Response
from tests.support import variables

pytestmark = pytest.mark.system


@pytest.fixture
def server():
    """It refuses everything, and repeats the whole request as it does."""
    with IndexServer(private=True) as server:
        server.answer = lambda request: Response(401, f"{request.path} {request.headers}".encode())
        yield server


def assert_no_leak(bugquarry, runs, secrets):
    places = {str(run.args): (run.stdout + run.stderr).encode() for run in runs}
    files = [file for file in bugquarry.folder.rglob("*") if file.is_file()]
    assert "prefect.db" in [file.name for file in files]
    places |= {str(file): file.read_bytes() for file in files}
    leaks = [(name, s) for name, data in places.items() for s in secrets if s.encode() in data]
    assert leaks == []


def test_a_source_a_release_and_an_archive_that_refuse_us(bugquarry, server):
    runs = [
        bugquarry("mine", server.address("acme/a.git"), "--no-build", status=1),
        bugquarry("mine", "acme/a", "--clone-url", server.address("{name}.git"), status=1),
        bugquarry("grade", "--gold", "--release", server.address("releases"), status=1),
        bugquarry("ingest", status=1, **variables(archive_url=server.address("hours"))),
    ]
    asked = " ".join(request.path for request in server.requests)
    assert "/releases/manifest.json?sig=" in asked
    assert ".json.gz?sig=" in asked
    # A short folder is a token only in a mirror's URL.
    assert_no_leak(bugquarry, runs, [secret for secret in SECRETS if "/" not in secret])
    assert stat.S_IMODE((bugquarry.home / "prefect").stat().st_mode) == 0o700


@pytest.mark.docker
def test_a_mirror_whose_token_has_expired(bugquarry, server, shared_layers, clean_up, tmp_path):
    unpack_samples(tmp_path / "samples")
    given = variables(install_network="host") | {"PIP_INDEX_URL": server.address("simple")}
    run = bugquarry("mine", tmp_path / "samples/pocketagent", "--pr", 3, **given)
    outcomes = bugquarry.json("sql", "select outcome, reason from candidates")
    assert [row["outcome"] for row in outcomes] == ["error"]
    assert "from the Python index" in outcomes[0]["reason"]
    assert_no_leak(bugquarry, [run], SECRETS)
