"""POSIX shell, with only what a language must have. It is docs/adding-a-language.md's example.

The tests of `NAME.sh` are the functions `it_*` in `spec/NAME_spec.sh`.
"""

from pathlib import PurePosixPath

from envbuilder.docker.checkout import IGNORE_INSTALLED_FILES, checkout_script
from envbuilder.docker.recipe import Layer
from envbuilder.languages.protocols import EnvironmentSpec, Language
from envbuilder.runner.script import Driver
from envbuilder.runner.spec import Suite, TestSpec
from tests.languages.shell.in_image.driver import STEERING


class Shell(Language):
    name = "shell"
    title = "Shell"
    package = "tests.languages.shell"
    suffixes = (".sh",)
    spec_type = EnvironmentSpec
    driver = Driver("tests.languages.shell.in_image")
    steering = STEERING
    test_path_hints = (r"(^|/)spec(/|$)",)

    def make_spec(self, split, platform):
        return EnvironmentSpec()  # The base image has a shell, so there is nothing to choose.

    def layers(self, spec, split, environment_patches=""):
        checkout = checkout_script(split.change.base.commit)
        script = checkout + environment_patches + IGNORE_INSTALLED_FILES
        return [Layer(name="task", script=script, needs_checkout=True)]

    def is_test(self, path, tree):
        return path.startswith("spec/")

    def select_tests(self, split, settings):
        existing = _test_files(split.change.fix)
        changed = [path for path in split.test_paths if path in existing]
        of_the_code = [f"spec/{PurePosixPath(path).stem}_spec.sh" for path in split.source_paths]
        related = [path for path in of_the_code if path in existing and path not in changed]
        test_spec = _spec_for(changed + related, split, settings)
        return test_spec.but(changed=changed, touched=changed)

    def smoke_tests(self, split, settings):
        return [_spec_for(_test_files(split.change.base), split, settings)]


def _test_files(tree):
    return [path for path in tree.paths if path.startswith("spec/") and path.endswith("_spec.sh")]


def _spec_for(files, split, settings):
    return TestSpec(
        base_commit=split.change.base.commit,
        suites=[Suite(folder="", files=files)] if files else [],
        test_timeout=settings.test_timeout,
    )
