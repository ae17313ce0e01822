"""The script with which an image's last layer applies a model's or a user's environment patches."""

from bugquarry.templates import render
from envbuilder.docker.recipe import TESTBED
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.registry import languages


def patch_script(environment_patches: list[EnvironmentPatch]) -> str:
    """Return a script that runs the patches' own, and fails if they change the project.

    It is empty if none of them has a script.
    """
    scripts = [patch.script for patch in environment_patches if patch.script.strip()]
    if not scripts:
        return ""
    sources = [f"*{suffix}" for language in languages() for suffix in language.suffixes]
    others = [pattern for language in languages() for pattern in language.protected_files]
    return render(
        "envbuilder.languages",
        "environment_patch.sh.j2",
        scripts=scripts,
        protected=sources + others,
        testbed=TESTBED,
    )
