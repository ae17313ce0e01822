"""The TLS set-up of docs/cluster.md, with a real scheduler and worker on loopback."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support import ROOT, free_port, variables

pytestmark = [pytest.mark.docker, pytest.mark.system]


def test_the_documented_tls_admits_only_those_who_hold_the_key(bugquarry, tmp_path):
    recipe = re.search(r"```sh\n(openssl.*?)```", (ROOT / "docs/cluster.md").read_text(), re.S)[1]
    exported = subprocess.check_output(["bash", "-ec", f"{recipe}env"], cwd=tmp_path, text=True)
    keys = dict(re.findall(r"(?m)^(DASK_\w+)=(.*)$", exported))
    address = f"tls://127.0.0.1:{free_port()}"

    def cluster_check(**more):
        with bugquarry.start(
            "doctor", "--json", **variables(dask_scheduler=address), **more
        ) as run:
            checks = json.loads(run.communicate()[0])
        return next(check for check in checks if check["name"] == "cluster")

    with ExitStack() as stack:
        for role in (("scheduler", "--host", address), ("worker", address, "--no-nanny")):
            command = [sys.executable, "-m", "dask", *role, "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(command, cwd=tmp_path, env=os.environ | keys)
            stack.enter_context(process)
            stack.callback(process.kill)
        assert any(cluster_check(**keys)["ok"] for _ in range(5))
        refused = cluster_check()
    assert not refused["ok"]
    assert "docs/cluster.md" in refused["detail"]
