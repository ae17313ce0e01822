"""A repository's licence, from the licence files at its top. In doubt there is none."""

import posixpath
import re
import tomllib
from contextlib import suppress

from bugquarry.git import Tree
from verifier.audit.license_texts import spdx_id_of

_LICENSE_FILE = re.compile(r"(?i)([\w.-]+[-_.])?(licen[cs]e|copying|unlicense)([-_.][\w.-]+)?")
_MAIN_FILE = re.compile(r"(?i)(licen[cs]e|copying)(\.(md|rst|txt))?")
_NOT_THE_PROJECTS_TERMS = re.compile(
    r"(?i)(third|3rd).?party|dependenc|vendor|notice|header|template"
    r"|\.(py|rs|sh|js|toml|json|ya?ml|cfg|ini|hbs|tpl|spdx)$"
)
_MOST_FILES = 8
_MOST_LINKS = 4
_BUILT_ON = {"LGPL-3.0": "GPL-3.0", "LGPL-2.1": "GPL-2.0"}
"""The LGPL is shipped together with the GPL that it refers to."""


def license_of(tree: Tree) -> str | None:
    """Return the SPDX expression of the repository's licence, or `None` if it is not certain.

    Several licences are a choice where each has a file of its own, as LICENSE-MIT and
    LICENSE-APACHE. Beside a plain LICENSE, the others may cover only a part of the code, so they
    count only as the project's manifest combines them.
    """
    paths = [path for path in tree.paths if _is_license_file(path)]
    if len(paths) > _MOST_FILES:
        return None
    found = {path: spdx_id_of(_text(tree, path)) for path in paths}
    if any(spdx_id is None for path, spdx_id in found.items() if not _MAIN_FILE.fullmatch(path)):
        return None
    ids = {spdx_id for spdx_id in found.values() if spdx_id}
    ids -= {_BUILT_ON[spdx_id] for spdx_id in ids if spdx_id in _BUILT_ON}
    if len(ids) < 2:
        return ids.pop() if ids and all(found.values()) else None
    declared = _declared(tree)
    for operator in (" OR ", " AND "):
        if set(declared.replace("/", " OR ").split(operator)) == ids:
            return operator.join(sorted(ids))
    if " AND " in declared or any(map(_MAIN_FILE.fullmatch, paths)):
        return None
    if not all(_is_named_after(path, spdx_id or "") for path, spdx_id in found.items()):
        return None
    return " OR ".join(sorted(ids))


def _is_license_file(path: str) -> bool:
    return bool(_LICENSE_FILE.fullmatch(path)) and not _NOT_THE_PROJECTS_TERMS.search(path)


def _is_named_after(path: str, spdx_id: str) -> bool:
    """LICENSE-APACHE is, and LICENSE-DOCS is not."""
    return spdx_id.partition("-")[0].lower() in path.lower()


def _text(tree: Tree, path: str) -> str:
    """Return a file's text. Git stores a symbolic link as a file that holds its target's path."""
    for _ in range(_MOST_LINKS):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), tree.read(path)))
        if target not in tree:
            break
        path = target
    return tree.read(path)


def _declared(tree: Tree) -> str:
    """Return the licence expression in Cargo.toml or pyproject.toml, or an empty string."""
    places = [
        ("Cargo.toml", ["package", "license"]),
        ("Cargo.toml", ["workspace", "package", "license"]),
        ("pyproject.toml", ["project", "license"]),
        ("pyproject.toml", ["project", "license", "text"]),
    ]
    for path, keys in places:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            value = tomllib.loads(tree.read(path))
            for key in keys:
                value = value[key]
            if isinstance(value, str):
                return value
    return ""
