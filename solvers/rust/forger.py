"""The RustForger strategy: a separate project for the reproduction, and the trace tool."""

import json
import re
import shlex
from importlib.resources import files

from pydantic import BaseModel, Field

from bugquarry.git import Tree
from bugquarry.paths import join
from bugquarry.text import printable, resource, shorten
from envbuilder.docker.recipe import TESTBED
from envbuilder.docker.sandbox import SCRATCH
from envbuilder.runner.agent_shell import MAX_OUTPUT_CHARACTERS
from solvers.rust.repro_project import project_files, targets_in
from solvers.workspace import REPRO, Workspace, fetch

_MAX_CALLS = 60
_OLDEST_TRACED = 31
_TRACER = f"{SCRATCH}/tracer"
_NEEDED = {
    "bugquarry": ["errors.py"],
    "envbuilder.languages.rust.in_image": ["outline.py", "cfg.py"],
    "solvers.rust.trace": [
        each.name for each in files("solvers.rust.trace").iterdir() if each.is_file()
    ],
}


class Trace(BaseModel):
    """Run a command, and see each call of some of the checkout's functions, as a tree with its arguments and result. The tracing itself changes no file."""  # noqa: E501

    functions: list[str] = Field(
        min_length=1, description=f"From {TESTBED}, like src/lib.rs:parse or src/a.rs:Parser::new"
    )
    command: str = Field(description=f"Bash, in {TESTBED}. It must build and run through cargo")


class Forger:
    def __init__(self, desk: Workspace, base: Tree) -> None:
        self.desk, self.base = desk, base
        built = desk.execute('echo "$BUGQUARRY_FEATURES"').output.strip()
        self.targets = targets_in(base, json.loads(built or "{}"))
        self.root = join(TESTBED, self.targets.root).rstrip("/")

    def set_up_project(self) -> dict[str, str]:
        """Returns its files."""
        project = project_files(self.base, self.targets)
        self.desk.box().put({f"project/{name}": text.encode() for name, text in project.items()})
        lock = shlex.quote(f"{self.root}/Cargo.lock")
        self.desk.execute(f"cp -r {SCRATCH}/project/. {lock} {REPRO}; mkdir {REPRO}/tests")
        self.desk.save()
        return project

    def can_trace(self) -> bool:
        version = re.search(r"rustc 1\.(\d+)", self.desk.execute("rustc -V").output)
        return not version or int(version[1]) >= _OLDEST_TRACED

    def trace(self, form: Trace) -> str:
        order = {
            "folder": self.root,
            "functions": [f"{TESTBED}/{f}" if _is_relative(f) else f for f in form.functions],
            "command": form.command,
            "cwd": TESTBED,
            "max_calls": _MAX_CALLS,
            "timeout": self.desk.seconds * 0.8,
        }
        sent = {
            f"tracer/{package.replace('.', '/')}/{name}": resource(package, name).encode()
            for package, names in _NEEDED.items()
            for name in names
        }
        self.desk.box().put(sent | {"tracer/order.json": json.dumps(order).encode()})
        done = self.desk.execute(
            f"cd {_TRACER}; /usr/bin/python3 -Es -m solvers.rust.trace order.json >{SCRATCH}/tree"
        )
        if done.status != 0:
            return f"The trace broke off.\n{done.output}"
        tree = printable(fetch(self.desk.box(), "tree").decode(errors="replace"))
        said = shorten(done.output, MAX_OUTPUT_CHARACTERS // 2)
        return f"{said}\n{shorten(tree, 2 * MAX_OUTPUT_CHARACTERS)}".strip()


def _is_relative(wish: str) -> bool:
    return ".rs" in wish and not wish.startswith("/")
