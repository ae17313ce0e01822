"""A scripted image builder and sandbox, which drive the real stages with no Docker.

An image here is only a set of packages. A script says which sets do not build, and what each test
does in an image, before and after the fix.
"""

from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from bugquarry.cpu_time import charge_cpu
from envbuilder.docker.recipe import Layer
from envbuilder.docker.sandbox import Exit
from envbuilder.languages.protocols import EnvironmentSpec
from envbuilder.languages.registry import language_named
from envbuilder.runner.report import TestReport, TestResult
from envbuilder.runner.script import spec_in
from tests.support import manifest
from verifier.context import WorkerContext

PASSED = TestResult(status="passed")
FAILED = TestResult(status="failed", kind="assertion", message="E assert 0")
CPU_SECONDS_A_RUN = 100
_TEST = "import kit\n\ndef test_it():\n    assert kit.A == {}\n"


def raising(error):
    return TestResult(status="failed", kind="exception", message=f"E {error}")


def lacking(package):
    return TestResult(status="failed", kind="import", message=f"E No module named {package}")


class PackageList(EnvironmentSpec):
    packages: list[str]
    # The prompts read these.
    python: str = "3.11"
    cutoff: str = "2025-03-03"
    pins: list[str] = []


def script_installs(monkeypatch):
    """Python keeps its rules for tests, but installs the lines of `packages.txt`.

    Its one autofix adds a missing module, unless the name starts with `rare`.
    """

    def make_spec(split, platform):
        return PackageList(packages=split.change.fix.read("packages.txt").split())

    def layers(spec, split, patches=""):
        return [Layer(name="task", script=" ".join(["install", *spec.packages]))]

    def autofix(spec, split, log):
        _, found, rest = log.partition("No module named ")
        if not found or rest.startswith("rare"):
            return None
        name = rest.split()[0]
        return spec.but(packages=[*spec.packages, name]), f"Added {name}."

    def apply_patch(spec, patch):
        new = [name for name in patch.packages + patch.system_packages if name not in spec.packages]
        return spec.but(packages=spec.packages + new, variables=spec.variables | patch.variables)

    def alternatives(spec, split, skipped):
        others = split.change.fix.read("alternatives.txt").split()
        return [(spec.but(packages=[name]), f"Tried {name}.") for name in others]

    python = type(language_named("python"))
    monkeypatch.setattr(python, "spec_type", PackageList)
    for name, function in {
        "make_spec": make_spec,
        "resolve": lambda spec, split, images, known: spec,
        "reuse": lambda spec, cached: cached,
        "could_differ": lambda own, reused, imported, resolve_own: True,
        "layers": layers,
        "autofix": autofix,
        "alternatives": alternatives,
        "apply_patch": apply_patch,
    }.items():
        monkeypatch.setattr(python, name, staticmethod(function))


class ScriptedDocker:
    """`on_build(packages)` may raise. `old_test` and `new_test` take the packages and the side."""

    platform = "linux/amd64"

    def __init__(self, settings):
        self.settings = settings
        self.images = {}
        self.builds = []
        self.runs = []
        """Each is "warm" or "fresh", the one under way included."""
        self.discarded_warm = 0
        self.on_build = lambda packages: None
        self.old_test = lambda packages, fixed: PASSED
        self.new_test = lambda packages, fixed: PASSED if fixed else FAILED
        self.load_error = lambda packages, fixed: None
        """What keeps `test_new.py` from loading."""

    def run(self, packages, test_spec, fixed, warm):
        self.runs.append("warm" if warm else "fresh")
        charge_cpu(CPU_SECONDS_A_RUN)
        tests = {}
        errors = {}
        for suite in test_spec.suites:
            for file in suite.files:
                if file == "test_new.py" and self.load_error(packages, fixed):
                    errors[file] = self.load_error(packages, fixed)
                    continue
                test = self.old_test if "old" in file else self.new_test
                tests[f"{file}::test_it"] = test(packages, fixed)
        imported = ["core"] if warm else []
        return TestReport(tests=tests, collection_errors=errors, warm=warm, packages=imported)

    def translating_errors(self):
        return nullcontext()

    def context(self, candidate, judge):
        return _Context(self.settings, judge, lambda: Path(candidate.clone), self)


@dataclass(frozen=True)
class _Context(WorkerContext):
    def image_builder(self, repo, tree, attempt_log):
        return _ImageBuilder(self.docker, attempt_log)

    @contextmanager
    def sandboxes(self, repo, language):
        yield lambda image: nullcontext(_Sandbox(self.docker, self.docker.images[image]))

    @contextmanager
    def warm_container(self, driver, repo, image, recipe):
        yield _WarmContainer(self.docker, self.docker.images[image])

    def discard_images(self, images):
        for image in images:
            self.docker.images.pop(image, None)


class _ImageBuilder:
    reached = ""
    open_other_repo = None

    def __init__(self, docker, attempt_log):
        self.docker = docker
        self.attempt_log = attempt_log

    def build(self, recipe, name=None):
        tag = recipe.tag(name)
        if tag not in self.docker.images:
            packages = recipe.layers[-1].script.split()[1:]
            self.docker.builds.append(packages)
            self.docker.on_build(packages)
            self.docker.images[tag] = packages
        self.reached = tag
        return tag


class _Sandbox:
    def __init__(self, docker, packages):
        self.docker = docker
        self.packages = packages

    def run(self, script, timeout, files):
        test_spec = spec_in(files["eval.sh"].decode())
        report = self.docker.run(self.packages, test_spec, bool(files["patch"]), warm=False)
        return Exit(0, f"{report.model_dump_json()}\nThe end")


class _WarmContainer(_Sandbox):
    def run(self, test_spec, patch, learn):
        return self.docker.run(self.packages, test_spec, bool(patch), warm=True)

    def close(self):
        self.docker.discarded_warm += 1


class Kit:
    """A small project for the scripted engine, with as many fixes as a test asks for."""

    def __init__(self, repository):
        self.repository = repository
        self.fixes = 0
        files = {"kit.py": "A = 0\n", "test_old.py": _TEST.format("kit.A"), "packages.txt": "core"}
        repository.commit("Start", files | {"pyproject.toml": manifest("kit")})

    def fix(self, packages=None, *, with_test=True):
        self.fixes += 1
        if packages:
            self.repository.commit("Change the packages", {"packages.txt": packages})
        files = {"kit.py": f"A = {self.fixes}\nNAME = {self.repository.path.name!r}\n"}
        if with_test:
            files["test_new.py"] = _TEST.format(self.fixes)
        return self.repository.fix(files)
