"""The RustForger strategy: a separate project for the reproduction, and the trace tool."""

import json
import re
import shlex
from importlib import resources

from pydantic import BaseModel, Field

from bugquarry.git import Tree
from bugquarry.paths import join
from bugquarry.text import printable, resource, shorten
from envbuilder.docker.recipe import TESTBED
from envbuilder.docker.sandbox import SCRATCH
from envbuilder.runner.agent_shell import MAX_OUTPUT_CHARACTERS
from solvers.rust.repro_project import built_packages, project_files
from solvers.rust.trace.request import TraceRequest
from solvers.workspace import REPRO, Workspace, fetch

_MAX_CALLS = 60
_OLDEST_TRACEABLE_MINOR = 31
_TRACER_PACKAGE = "solvers.rust.trace"
_TRACER_IMPORTS = [
    ("bugquarry", "errors.py"),
    ("bugquarry", "known_secrets.py"),
    ("envbuilder.languages.rust.in_image", "syntax.py"),
]
"""Our other modules that the tracer imports. Their packages' `__init__.py` stay behind."""
_SHARE_OF_TIMEOUT = 0.8
"""The traced command stops early, which leaves time to print its calls."""


class Trace(BaseModel):
    """Run a command, and see each call of some of the checkout's functions, as a tree with its arguments and result. The tracing itself changes no file."""  # noqa: E501

    functions: list[str] = Field(
        min_length=1, description=f"From {TESTBED}, like src/lib.rs:parse or src/a.rs:Parser::new"
    )
    command: str = Field(description=f"Bash, in {TESTBED}. It must build and run through cargo")


class RustForger:
    """Sets up the reproduction project and runs the tracer, in an agent's workspace."""

    def __init__(self, workspace: Workspace, base: Tree) -> None:
        self._workspace = workspace
        self._base = base
        features = workspace.execute('echo "$BUGQUARRY_FEATURES"').output.strip()
        self._built = built_packages(base, json.loads(features or "{}"))
        self._cargo_root = join(TESTBED, self._built.root).rstrip("/")

    def set_up_project(self) -> dict[str, str]:
        """Create the reproduction project in the sandbox, and return its files."""
        project = project_files(self._base, self._built)
        files = {f"project/{name}": text.encode() for name, text in project.items()}
        self._workspace.box().put(files)
        lock = shlex.quote(f"{self._cargo_root}/Cargo.lock")
        self._workspace.execute(f"cp -r {SCRATCH}/project/. {lock} {REPRO}; mkdir {REPRO}/tests")
        self._workspace.save()
        return project

    def can_trace(self) -> bool:
        """Return False if the task's Rust is known to be too old for the tracer."""
        version = re.search(r"rustc 1\.(\d+)", self._workspace.execute("rustc -V").output)
        return not version or int(version[1]) >= _OLDEST_TRACEABLE_MINOR

    def trace(self, arguments: Trace) -> str:
        """Run the trace tool, and return the command's output followed by the call tree."""
        request = TraceRequest(
            folder=self._cargo_root,
            functions=[_with_absolute_path(function) for function in arguments.functions],
            command=arguments.command,
            cwd=TESTBED,
            max_calls=_MAX_CALLS,
            timeout=self._workspace.seconds * _SHARE_OF_TIMEOUT,
        )
        files = tracer_files() | {"request.json": json.dumps(request).encode()}
        self._workspace.box().put({f"tracer/{path}": data for path, data in files.items()})
        tracer = f"/usr/bin/python3 -Es -m {_TRACER_PACKAGE} request.json"
        process = self._workspace.execute(f"cd {SCRATCH}/tracer; {tracer} >{SCRATCH}/tree")
        if process.status != 0:
            return f"The trace broke off.\n{process.output}"
        tree = printable(fetch(self._workspace.box(), "tree").decode(errors="replace"))
        output = shorten(process.output, MAX_OUTPUT_CHARACTERS // 2)
        return f"{output}\n{shorten(tree, 2 * MAX_OUTPUT_CHARACTERS)}".strip()


def tracer_files() -> dict[str, bytes]:
    """Return, by path, every file of ours that the tracer needs in a sandbox."""
    sources = list(_TRACER_IMPORTS)
    for file in resources.files(_TRACER_PACKAGE).iterdir():
        if file.is_file():
            sources.append((_TRACER_PACKAGE, file.name))
    return {
        f"{package.replace('.', '/')}/{name}": resource(package, name).encode()
        for package, name in sources
    }


def _with_absolute_path(selector: str) -> str:
    """The agent names files from the checkout's top, which may not be the workspace's root."""
    if ".rs" in selector and not selector.startswith("/"):
        return f"{TESTBED}/{selector}"
    return selector
