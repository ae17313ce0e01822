"""Which `cfg` options are on or off in our images, whatever the project."""

import re
from collections.abc import Iterable

from envbuilder.languages.rust.cargo import Package
from envbuilder.languages.rust.in_image.cfg import CfgOptions, required_options

_ALWAYS_ON = re.compile(
    r'test|true|unix|debug_assertions|panic="unwind"|target_has_atomic.*|target_(os="linux"'
    r'|family="unix"|env="gnu"|pointer_width="64"|endian="little")'
)
_PLATFORM_OR_TOOL = re.compile(
    r"false|windows|doc|docsrs|doctest|clippy|miri|fuzzing|loom|shuttle|coverage|(target_|panic=).*"
)
_IGNORED_IF = re.compile(r'(?s)^#\[\s*cfg_attr\s*\((.*),\s*ignore\s*(=\s*".*")?\s*\)\s*\]$')
_ARCHITECTURES = ('target_arch="x86_64"', 'target_arch="aarch64"')
"""An image may have either, so only the run decides."""


def options_to_compile(attributes: Iterable[str], package: Package) -> CfgOptions | None:
    """Return the options to set for an item to be compiled and not ignored, or `None` if none do.

    Only the package's own features can be switched on. Its default ones are preferred.
    """

    def known_value(option: str) -> bool | None:
        feature = re.fullmatch(r'feature="(.*)"', option)
        if feature and feature[1] not in [*package.features, "default"]:
            return False
        return _value_in_image(option)

    conditions = [_IGNORED_IF.sub(r"#[cfg(not(\1))]", attribute) for attribute in attributes]
    by_default = [f'feature="{name}"' for name in package.implied_by("default")]
    options = required_options(conditions, known_value, by_default)
    if options is None:
        return None
    return {option: is_on for option, is_on in options.items() if option not in _ARCHITECTURES}


def is_platform_or_tool(option: str) -> bool:
    """Return whether an option names a platform, or a tool such as Miri. We never pass those."""
    return bool(_PLATFORM_OR_TOOL.fullmatch(option))


def _value_in_image(option: str) -> bool | None:
    if _ALWAYS_ON.fullmatch(option):
        return True
    if is_platform_or_tool(option) and option not in _ARCHITECTURES:
        return False
    return None
