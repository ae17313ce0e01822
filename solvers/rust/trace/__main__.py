"""The agent's trace tool, inside its sandbox. The one argument is a file with the order."""

import json
import os
import subprocess
import sys
from pathlib import Path

from bugquarry.errors import UsageError
from solvers.rust.trace.calls import as_text
from solvers.rust.trace.running import trace

WORK = Path("/opt/trace/work")


def main() -> None:
    order = json.loads(Path(sys.argv[1]).read_bytes())
    if not WORK.exists():
        WORK.mkdir(parents=True)  # It starts from the image's compiled dependencies.
        subprocess.run(["cp", "-a", os.environ["CARGO_TARGET_DIR"], WORK / "target"], check=True)
    try:
        found = trace(
            Path(order["folder"]),
            order["functions"],
            ["bash", "-c", order["command"]],
            WORK,
            max_calls=order["max_calls"],
            timeout=order["timeout"],
            cwd=Path(order["cwd"]),
        )
    except UsageError as error:
        print(error.args[0])  # `str` would look for secrets, with a module that images lack.
    else:
        print(as_text(found))


if __name__ == "__main__":
    main()
