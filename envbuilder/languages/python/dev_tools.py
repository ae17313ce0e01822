"""Leaving out the linters, type checkers and documentation tools that come with a `dev` extra."""

import re
from collections.abc import Collection

from bugquarry.git import Tree
from envbuilder.languages.python import layout
from envbuilder.languages.python.knowledge import KNOWLEDGE
from envbuilder.languages.python.requirements import name_of

_TOOL = "|".join(KNOWLEDGE.dev_tools)
_USE_OF_A_NAME = """(import |from |-m |["'])({})([^[:alnum:]_]|$)"""


def unused_tools(
    required_by: dict[str, list[str]], wanted: Collection[str], tree: Tree
) -> set[str]:
    """Return the resolved packages that are such tools, and that nothing else needs.

    `required_by` has the packages that require each one, and `wanted` must stay. What a tool itself
    requires stays too, as a test may import that without declaring it.
    """
    tools = {name for name in required_by if re.fullmatch(_TOOL, name) and name not in wanted}
    for used in _used_by_code(tools, tree):
        # A tool's plugins and themes match the same pattern, and are imported under other names.
        family = "|".join(each for each in KNOWLEDGE.dev_tools if re.fullmatch(each, used))
        tools = {name for name in tools if not re.fullmatch(family, name)}
    while True:
        needed = {name for name in tools if not tools.issuperset(required_by[name])}
        if not needed:
            return tools
        tools -= needed


def _used_by_code(names: set[str], tree: Tree) -> set[str]:
    """Return the names that the project or its tests import, or quote as they would a command."""
    if not names:
        return set()
    spellings = "|".join(name.replace("-", "[-_]") for name in sorted(names, reverse=True))
    used = set()
    for path, text in tree.grep(_USE_OF_A_NAME.format(spellings), "*.py"):
        is_build_script = path.endswith(("setup.py", "noxfile.py"))
        if not is_build_script and (layout.is_product(path) or layout.is_test(path, tree)):
            used.add(name_of(re.findall(spellings, text)[-1]))
    return used
