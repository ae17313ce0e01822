"""What deploy/worker.sh runs: the schedules, for a Prefect server or Cloud workspace elsewhere."""

import os
import sys

from bugquarry.errors import BugquarryError
from bugquarry.home import lock_home
from bugquarry.settings import load_settings
from cli import output
from flows.serving import serve_for_own_server


def main() -> None:
    """Register the deployments, and run them until Ctrl-C."""

    def ready(address: str) -> None:
        print(f"The deployments are at {address}/deployments. Ctrl-C stops.", flush=True)

    try:
        settings = load_settings()
        os.environ["BUGQUARRY_HOME"] = str(settings.home)
        with lock_home(settings.home, "serve", wait=False):
            serve_for_own_server(settings, ready)
    except (BugquarryError, OSError) as error:
        output.exit_with_error(error)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
