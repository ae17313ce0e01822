"""The `eval_script`: one file that carries the runner, a driver and a test spec."""

import base64
import zlib
from importlib import resources
from typing import NamedTuple

from bugquarry.errors import InputError
from bugquarry.templates import render
from bugquarry.text import resource
from envbuilder.runner.in_image.runner import SPEC_FILE
from envbuilder.runner.spec import TestSpec

_RUNNER_PACKAGE = "envbuilder.runner.in_image"
_SPEC_OPENING = f"""cat >"$runner/{SPEC_FILE}" <<'END_OF_FILE'"""


class Driver(NamedTuple):
    """The package with which the runner runs a language's tests. One module is named `driver`."""

    package: str
    warm_package: str | None = None
    """The package that runs them in a warm container, if the language has one."""
    task_folders: tuple[str, ...] = ()
    """The folders that a warm container takes from each task's own image."""


def eval_script(test_spec: TestSpec, driver: Driver) -> str:
    """Return a bash script that carries the runner, the language's driver and the test spec."""
    files = runner_files(driver)
    folders = sorted({path.rpartition("/")[0] for path in files})
    packed = zlib.compress(test_spec.model_dump_json().encode())
    files[SPEC_FILE] = base64.encodebytes(packed).decode()
    return render(
        "envbuilder.runner", "eval.sh.j2", files=files, folders=folders, driver=driver.package
    )


def spec_in(script: str) -> TestSpec:
    """Return the test spec that an `eval_script` of any version carries, or raise `InputError`."""
    try:
        packed = script.split(_SPEC_OPENING)[-1].partition("END_OF_FILE")[0]
        return TestSpec.model_validate_json(zlib.decompress(base64.b64decode(packed)))
    except (ValueError, zlib.error):
        raise InputError("its eval_script is not as Bugquarry wrote it") from None


def runner_files(driver: Driver) -> dict[str, str]:
    """Return the source of the runner and of a driver, by path."""
    return source_files(_RUNNER_PACKAGE) | source_files(driver.package)


def source_files(package: str) -> dict[str, str]:
    """Return the text of each module of a package and its sub-packages, by its path."""
    files = {}
    for entry in sorted(resources.files(package).iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            files[f"{package.replace('.', '/')}/{entry.name}"] = resource(package, entry.name)
        elif entry.joinpath("__init__.py").is_file():
            files |= source_files(f"{package}.{entry.name}")
    return files
