"""Other environments, in which a bug may show that does not in the usual one."""

import re

from envbuilder.languages.protocols import Split
from envbuilder.languages.python.spec import PythonSpec
from envbuilder.languages.python.versions import PYTHONS

_ASCII_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
_SETS_AN_ENCODING = re.compile(r"(?im)^\+.*(encoding *=|utf-?8)")


def alternatives(spec: PythonSpec, split: Split, *, skipped: bool) -> list[tuple[PythonSpec, str]]:
    """Return the spec with another default encoding, CI's oldest Python, and its later ones.

    Each costs a build, so all but the oldest Python are tried only on a sign from the fix.
    """
    change = split.change
    found = []
    if _SETS_AN_ENCODING.search(change.patch(split.source_paths)):
        note = "Tried a locale whose encoding is not UTF-8, as is usual on Windows."
        found.append((spec.but(variables=spec.variables | _ASCII_LOCALE), note))

    tested = [version for version in spec.ci_pythons if version in spec.pythons]
    position = list(PYTHONS).index
    others = [version for version in tested[:1] if position(version) < position(spec.python)]
    later = [version for version in tested if position(version) > position(spec.python)]
    text = change.patch(change.paths)
    if skipped or any(sign in text for sign in ["version_info", *later]):
        others += later
    for version in others:
        note = f"Tried Python {version}, which CI runs too."
        found.append((spec.but(python=version, pythons=[version]), note))
    return found
