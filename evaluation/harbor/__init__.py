"""Exporting a task as a folder that Harbor runs, and grades in a second container."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w

from bugquarry.errors import InputError
from bugquarry.records import Task
from bugquarry.settings import Settings
from bugquarry.templates import render
from bugquarry.text import resource
from evaluation.diffs import file_diffs

AGENT_SECONDS = 3600
ARCHIVE = "/var/tmp/testbed.tar.gz"
"""The agent's files, on their way to the verifier. It works out for itself what has changed."""
PACK = "tar --create --gzip --exclude=.git --exclude-caches-under"
_TRANSFER_SECONDS = 600
_METADATA = {
    "instance_id",
    "repo",
    "language",
    "track",
    "category",
    "flags",
    "test_strength",
    "platform",
    "review",
}


def export(
    task: Task, out: Path, settings: Settings, hosts: Sequence[str] = (), *, online: bool = False
) -> Path:
    """Write a task's folder under `out`, in place of any earlier export, and return it.

    The real fix is public, so the agent may reach only `hosts`, unless it is `online`.
    """
    _check_names(task)
    folder = out / task.instance_id
    if folder.exists() and not (folder / "tests" / "eval.sh").is_file():
        raise InputError(f"{folder} is in the way. Move it, or choose another --out.")
    files = {
        "task.toml": _task_toml(task, settings, hosts, online),
        "instruction.md": render(__name__, "instruction.md.j2", task=task),
        "environment/Dockerfile": _dockerfile(task),
        "solution/fix.patch": task.patch,
        "solution/solve.sh": render(__name__, "solve.sh.j2"),
        "tests/eval.sh": task.eval_script,
        "tests/sources": "\0".join(diff.path for diff in file_diffs(task.patch)),
        "tests/graded.json": task.model_dump_json(include={"FAIL_TO_PASS", "PASS_TO_PASS"}),
        "tests/graded_reward.py": resource("evaluation", "graded_reward.py"),
        "tests/take_work.py": resource(__name__, "take_work.py"),
        "tests/test.sh": render(__name__, "test.sh.j2", archive=ARCHIVE),
    }
    _replace_folder(folder, files)
    return folder


def _check_names(task: Task) -> None:
    """Refuse what could escape from a path or from a line of the Dockerfile."""
    is_plain_id = re.fullmatch(r"\w[\w.-]*", task.instance_id)
    is_plain_image = re.fullmatch(r"[\w./:-]+", task.image)
    if not is_plain_id or not is_plain_image:
        raise InputError(f"{task.instance_id!r} has an id or an image that Bugquarry never writes.")
    if task.platform and not re.fullmatch(r"\w+/\w+", task.platform):
        raise InputError(f"{task.instance_id} has a platform that Bugquarry never writes.")


def _dockerfile(task: Task) -> str:
    if task.platform:
        return f"FROM --platform={task.platform} {task.image}\n"
    return f"FROM {task.image}\n"


def _task_toml(task: Task, settings: Settings, hosts: Sequence[str], online: bool) -> str:
    metadata = task.model_dump(include=_METADATA, exclude_none=True)
    metadata["merged_at"] = task.merged_at.isoformat()
    agent: dict[str, object] = {"timeout_sec": AGENT_SECONDS}
    if hosts:
        agent["network_mode"] = "allowlist"
        agent["allowed_hosts"] = list(hosts)
    collect = f"rm -rf {ARCHIVE} && {PACK} --file={ARCHIVE} --directory=/testbed ."
    config = {
        "source": "bugquarry",
        "artifacts": [ARCHIVE],
        "metadata": metadata,
        "environment": {
            "docker_image": task.image,
            "workdir": "/testbed",
            "network_mode": "public" if online else "no-network",
            "cpus": 2,
            "memory_mb": settings.memory_mb,
        },
        "agent": agent,
        "verifier": {
            "timeout_sec": settings.run_timeout + _TRANSFER_SECONDS,
            "environment_mode": "separate",
            "collect": [{"command": collect, "timeout_sec": _TRANSFER_SECONDS}],
        },
    }
    return tomli_w.dumps(config)


def _replace_folder(folder: Path, files: dict[str, str]) -> None:
    """Write the files aside, and then move them into the folder's place."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        aside = Path(scratch, "task")
        for name, text in files.items():
            file = aside / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
            file.chmod(0o755 if name.endswith(".sh") else 0o644)
        shutil.rmtree(folder, ignore_errors=True)
        aside.rename(folder)
