"""Compiling the checkout incrementally, where the host has mounted a cache for that.

rustc goes by what the code says, not by times or paths, so a cache of any commit is safe to use.
"""

import os
import shutil
import time
from pathlib import Path

CACHE = Path("/var/cache/bugquarry-compiler")
_STALE_SECONDS = 1800
_WRAPPER = f"""#!/bin/bash
[[ $CARGO_MANIFEST_DIR/ = /testbed/* ]] || exec $BUGQUARRY_WRAPPER "$@"
log=$(mktemp)
$BUGQUARRY_WRAPPER "$@" -Cincremental={CACHE} 2>"$log"
status=$?
# Only an error in the code is believed. A crash or a failed link may be the cache's fault.
if [ $status -gt 1 ] || {{ [ $status = 1 ] && grep -q 'linking with' "$log"; }}; then
    rm "$log"
    exec $BUGQUARRY_WRAPPER "$@"
fi
cat "$log" >&2
rm "$log"
exit $status
"""


def use_cache(scratch: Path) -> None:
    """Send rustc to the cache, if there is one, and drop what no recent build has used."""
    wrapper = scratch / "incremental-rustc"
    if not CACHE.is_dir() or wrapper.exists():
        return
    for crate in CACHE.iterdir():
        if crate.stat().st_mtime < time.time() - _STALE_SECONDS:
            shutil.rmtree(crate, ignore_errors=True)
    wrapper.write_text(_WRAPPER)
    wrapper.chmod(0o755)
    os.environ["BUGQUARRY_WRAPPER"] = os.environ.get("RUSTC_WRAPPER", "")
    os.environ["RUSTC_WRAPPER"] = str(wrapper)
