"""Other environments, in which a bug may show that does not in the usual one."""

import re

from envbuilder.languages.protocols import Split
from envbuilder.languages.python.spec import PythonSpec
from envbuilder.languages.python.versions import PYTHONS

_ASCII_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
_SETS_AN_ENCODING = re.compile(r"(?im)^\+.*(encoding *=|utf-?8)")


def alternatives(spec: PythonSpec, split: Split, *, skipped: bool) -> list[tuple[PythonSpec, str]]:
    """Return the spec with another default encoding, and with CI's oldest and newest Python.

    Each costs a build, so the first and the last are tried only on a sign from the fix.
    """
    change = split.change
    found = []
    if _SETS_AN_ENCODING.search(change.patch(split.source_paths)):
        note = "Tried a locale whose encoding is not UTF-8, as is usual on Windows."
        found.append((spec.but(variables=spec.variables | _ASCII_LOCALE), note))

    tested = [version for version in spec.ci_pythons if version in spec.pythons]
    position = list(PYTHONS).index
    others = []
    if tested and position(tested[0]) < position(spec.python):
        others.append((tested[0], "oldest"))
    if tested and position(tested[-1]) > position(spec.python):
        later = [version for version in tested if position(version) > position(spec.python)]
        text = change.patch(change.paths)
        if skipped or any(sign in text for sign in ["version_info", *later]):
            others.append((tested[-1], "newest"))
    for version, which in others:
        note = f"Tried Python {version}, the {which} that CI runs."
        found.append((spec.but(python=version, pythons=[version]), note))
    return found
