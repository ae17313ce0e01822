"""A repository's licence, from the licence files at its top. In doubt there is none."""

import posixpath
import re

from bugquarry.git import Tree
from envbuilder.languages.registry import is_source_file, languages
from verifier.audit.license_texts import spdx_id_of

_LICENSE_FILE = re.compile(r"(?i)([\w.-]+[-_.])?(licen[cs]e|copying|unlicense)([-_.][\w.-]+)?")
_MAIN_FILE = re.compile(r"(?i)(licen[cs]e|copying)(\.(md|rst|txt))?")
_NOT_THE_PROJECTS_TERMS = re.compile(
    r"(?i)(third|3rd).?party|dependenc|vendor|notice|header|template"
    r"|\.(sh|js|toml|json|ya?ml|cfg|ini|hbs|tpl|spdx)$"
)
_MAX_FILES = 8
_MAX_LINKS = 4
_BUILT_ON = {"LGPL-3.0": "GPL-3.0", "LGPL-2.1": "GPL-2.0"}
"""The LGPL is shipped together with the GPL that it refers to."""


def license_of(tree: Tree) -> str | None:
    """Return the SPDX expression of the repository's licence, or None if it is not certain."""
    paths = [path for path in tree.paths if _is_license_file(path)]
    if len(paths) > _MAX_FILES:
        return None
    found = {path: spdx_id_of(_text(tree, path)) for path in paths}
    unrecognised = [path for path, spdx_id in found.items() if spdx_id is None]
    # Only a plain LICENSE may be unrecognised, as it may just explain the others.
    if not all(_MAIN_FILE.fullmatch(path) for path in unrecognised):
        return None
    ids = {spdx_id for spdx_id in found.values() if spdx_id}
    ids -= {_BUILT_ON[spdx_id] for spdx_id in ids if spdx_id in _BUILT_ON}
    if len(ids) > 1:
        return _combination(ids, found, _declared_expression(tree))
    if unrecognised or not ids:
        return None
    return ids.pop()


def _combination(ids: set[str], found: dict[str, str | None], declared: str) -> str | None:
    """Return the expression that joins several licences, if it is certain.

    They are a choice where each has a file of its own, as LICENSE-MIT and LICENSE-APACHE. Beside
    a plain LICENSE, the others may cover only a part of the code, so they count only as the
    project's manifest combines them.
    """
    for operator in (" OR ", " AND "):
        if set(declared.replace("/", " OR ").split(operator)) == ids:
            return operator.join(sorted(ids))
    if " AND " in declared or any(_MAIN_FILE.fullmatch(path) for path in found):
        return None
    if not all(_is_named_after(path, spdx_id or "") for path, spdx_id in found.items()):
        return None
    return " OR ".join(sorted(ids))


def _is_license_file(path: str) -> bool:
    if not _LICENSE_FILE.fullmatch(path):
        return False
    return not _NOT_THE_PROJECTS_TERMS.search(path) and not is_source_file(path.lower())


def _is_named_after(path: str, spdx_id: str) -> bool:
    """Return whether a file has its licence's name, as LICENSE-APACHE has and LICENSE-DOCS not."""
    return spdx_id.partition("-")[0].lower() in path.lower()


def _text(tree: Tree, path: str) -> str:
    """Return a file's text. Git stores a symbolic link as a file that holds its target's path."""
    for _ in range(_MAX_LINKS):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), tree.read(path)))
        if target not in tree:
            break
        path = target
    return tree.read(path)


def _declared_expression(tree: Tree) -> str:
    """Return the licence expression in the first manifest, by name, that declares one."""
    declared: dict[str, str] = {}
    for language in languages():
        declared |= language.declared_licenses(tree)
    return declared[min(declared)] if declared else ""
