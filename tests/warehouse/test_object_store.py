"""Releases into a real S3 server."""

import json
import subprocess

import pyarrow.parquet
import pytest
from pyarrow import fs

from tests.support import Command, free_port, program, variables, verified
from tests.ui import answers, until
from warehouse import spool

KEYS = {"AWS_ACCESS_KEY_ID": "quarry", "AWS_SECRET_ACCESS_KEY": "quarry-secret"}


@pytest.fixture
def s3(tmp_path):
    ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
    options = [f"-{name}.port={port}" for name, port in ports.items()]
    options += [f"-{name}.port.grpc={free_port()}" for name in ports]
    login = {"accessKey": KEYS["AWS_ACCESS_KEY_ID"], "secretKey": KEYS["AWS_SECRET_ACCESS_KEY"]}
    identity = {"name": "quarry", "credentials": [login], "actions": ["Admin", "Read", "Write"]}
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [program("weed"), "server", "-ip=127.0.0.1", "-dir=.", "-s3", "-s3.config=s3.json"]
    command += ["-master.volumeSizeLimitMB=8", "-master.telemetry=false", *options]
    with subprocess.Popen(command, cwd=tmp_path) as server:
        try:
            endpoint = f"http://127.0.0.1:{ports['s3']}"
            until(lambda: server.poll() is not None or answers(endpoint))
            store = fs.S3FileSystem(
                access_key=login["accessKey"],
                secret_key=login["secretKey"],
                endpoint_override=endpoint,
                region="us-east-1",
                allow_bucket_creation=True,
            )
            store.create_dir("tasks")
            yield endpoint, store
        finally:
            server.kill()


@pytest.mark.slow
def test_releases_reach_the_store_whole_and_never_change(s3, bugquarry, tmp_path):
    endpoint, store = s3
    given = KEYS | variables(release_url="s3://tasks/live/", s3_endpoint=endpoint)

    def latest():
        version = store.open_input_stream("tasks/live/latest").read().decode().strip()
        rows = pyarrow.parquet.read_table(f"tasks/live/{version}/test.parquet", filesystem=store)
        return version, rows.num_rows

    spool.put(bugquarry.home, [verified(1, image="a:1")])
    first = bugquarry.json("release", **given)["version"]
    spool.put(bugquarry.home, [verified(2, image="a:2")])
    refused = bugquarry("release", status=1, **given | {"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert ("AWS_* keys" in refused.stderr, latest()) == (True, (first, 1))

    second = bugquarry.json("release", **given)["version"]
    assert latest() == (second, 2)
    files = store.get_file_info(fs.FileSelector("tasks/live", recursive=True))
    written = {file.path: file.mtime for file in files if file.is_file}
    assert (len(written), written["tasks/live/latest"]) == (11, max(written.values()))
    assert bugquarry("release", **given).stderr == ""

    other = Command(tmp_path / "other")
    exported = other.json(
        "export", "harbor", "--release", "s3://tasks/live", "--out", "out", **given
    )
    assert len(exported) == 2
    spool.put(other.home, [verified(3)])
    assert "from another home" in other("release", status=1, **given).stderr
    assert latest() == (second, 2)
