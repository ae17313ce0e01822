"""The agent's trace tool, inside its sandbox. The one argument is a file with a `TraceRequest`."""

import json
import os
import subprocess
import sys
from pathlib import Path

from bugquarry.errors import UsageError
from solvers.rust.trace.calls import as_text
from solvers.rust.trace.request import TraceRequest
from solvers.rust.trace.running import trace

WORK = Path("/opt/trace/work")


def main() -> None:
    """Run the request, and print the call tree or what is wrong with the request."""
    request: TraceRequest = json.loads(Path(sys.argv[1]).read_bytes())
    if not WORK.exists():
        WORK.mkdir(parents=True)
        # Start from the image's compiled dependencies.
        subprocess.run(["cp", "-a", os.environ["CARGO_TARGET_DIR"], WORK / "target"], check=True)
    try:
        tree = trace(
            Path(request["folder"]),
            request["functions"],
            ["bash", "-c", request["command"]],
            WORK,
            max_calls=request["max_calls"],
            timeout=request["timeout"],
            cwd=Path(request["cwd"]),
        )
    except UsageError as error:
        print(error)
    else:
        print(as_text(tree))


if __name__ == "__main__":
    main()
