"""The `eval_script`: one file that carries the runner, a driver and a test spec."""

import base64
import zlib
from importlib import resources
from typing import NamedTuple

from bugquarry.errors import InputError
from bugquarry.templates import render
from bugquarry.text import resource
from envbuilder.runner.spec import TestSpec

_JOB_OPENING = """cat >"$runner/job" <<'END_OF_FILE'"""


class Driver(NamedTuple):
    """The package with which the runner runs a language's tests. One module is named `driver`."""

    package: str


def eval_script(test_spec: TestSpec, driver: Driver) -> str:
    """A script that carries the runner, the language's driver and the hidden tests."""
    files = {
        f"{package.replace('.', '/')}/{module}": resource(package, module)
        for package in ("envbuilder.runner.in_image", driver.package)
        for module in sorted(file.name for file in resources.files(package).iterdir())
        if module.endswith(".py")
    }
    files["job"] = base64.encodebytes(zlib.compress(test_spec.model_dump_json().encode())).decode()
    return render("envbuilder.runner", "eval.sh.j2", files=files, driver=driver.package)


def spec_in(script: str) -> TestSpec:
    """The job that an `eval_script` carries."""
    try:
        packed = script.split(_JOB_OPENING)[-1].partition("END_OF_FILE")[0]
        return TestSpec.model_validate_json(zlib.decompress(base64.b64decode(packed)))
    except (ValueError, zlib.error):
        raise InputError("its eval_script is not as Bugquarry wrote it") from None
