"""A parent imports third-party modules once, and forks a pytest process for each run.

It runs under the project's Python. It never sees a file of the project, or the text of a patch.
It answers each order with numbers: 0 after a preload, and a child's id and then its exit status.
"""

from __future__ import annotations

import array
import contextlib
import gc
import importlib
import json
import os
import site
import socket
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

from _pytest.assertion.rewrite import AssertionRewritingHook

from envbuilder.languages.python.in_image.in_pytest.main import main as run_pytest
from envbuilder.runner.warm.in_image.isolation import allow_inspection

_MAX_ORDER_BYTES = 1 << 20
_PROJECT_PACKAGES = "/opt/project/lib/python{}.{}/site-packages".format(*sys.version_info)


def main(channel_number: int) -> None:
    """Carry out orders until the channel closes."""
    allow_inspection(False)
    del sys.path[0]
    # pytest would warn of each preloaded plugin, and some projects make errors of warnings.
    AssertionRewritingHook._warn_already_imported = lambda *_: None  # type: ignore[method-assign]
    channel = socket.socket(fileno=channel_number)
    channel.set_inheritable(False)
    while True:
        message, passed, _, _ = channel.recvmsg(_MAX_ORDER_BYTES, socket.CMSG_SPACE(8))
        order = json.loads(message)
        if "preload" in order:
            _preload(Path(order["preload"]).read_text().split())
            channel.send(b"0")
            continue
        output, events = array.array("i", passed[0][2])
        child = os.fork()
        if not child:
            os.setsid()
            channel.send(b"%d" % os.getpid())
            channel.close()
            _become_pytest(order, output, events)
        os.close(output)
        os.close(events)
        _, status = os.waitpid(child, 0)
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        channel.send(b"%d" % code)


def _preload(names: list[str]) -> None:
    """Import what can be imported. A module may fail because it needs the project."""
    gc.disable()
    for name in names:
        if name not in sys.modules:
            try:
                importlib.import_module(name)
            except BaseException:
                _forget_orphans()
    gc.freeze()  # A collection in a child would copy every page that it visits.
    gc.enable()
    sys.stdout.flush()


def _forget_orphans() -> None:
    """Drop the modules of a package that did not load, so that a child imports it whole."""
    for name in sorted(sys.modules):
        package = name.rpartition(".")[0]
        if package and package not in sys.modules:
            del sys.modules[name]


def _become_pytest(order: dict[str, Any], output: int, events: int) -> NoReturn:
    try:
        allow_inspection(True)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        os.chdir(order["folder"])
        os.environ.update(order["variables"])
        sys.path.insert(0, order["runner_folder"])
        sys.path_importer_cache.clear()
        importlib.invalidate_caches()
        site.addsitedir(_PROJECT_PACKAGES)
        run_pytest(order["runner_folder"], events)
    except BaseException:
        traceback.print_exc()
    with contextlib.suppress(OSError, ValueError):
        sys.stderr.flush()
    os._exit(1)
