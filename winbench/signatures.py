"""The real declarations of windows-sys, by name."""

import difflib
import re

_DECLARATION = re.compile(
    r"(?m)^mod (?P<module>[\w:]+);"
    r'|^windows_targets::link!\("[^"]+" "\w+" (?:"\w+" )?(?P<function>fn (?P<called>\w+).*)\);'
    r"|^pub (?P<item>(?:const|type) (?P<named>\w+).*|(?:struct|union) (?P<shaped>\w+) \{[^}]*\})"
)
_MAX_TYPES = 12
_MAX_MATCHES = 30


class Signatures:
    """An index of declarations. In `sources`, each module's text follows a line `mod NAME;`."""

    def __init__(self, sources: str) -> None:
        self._declarations: dict[str, str] = {}
        module = ""
        for match in _DECLARATION.finditer(sources.replace("\r", "")):
            if match["module"]:
                module = match["module"]
                continue
            name = match["called"] or match["named"] or match["shaped"]
            text = _tidy(match["function"] or match["item"])
            self._declarations[name] = f"use windows_sys::Win32::{module}::{name};\n{text}"

    def look_up(self, path: str) -> str:
        """Return a declaration and the types that it mentions, or else names that are like it."""
        name = path.strip().rpartition("::")[2]
        if name in self._declarations:
            return self._with_types(name)
        similar = self._similar_names(name)
        if similar:
            return f"There is no {name}. There are: {', '.join(similar)}."
        return f"There is no {name}."

    def _with_types(self, name: str) -> str:
        text = self._declarations[name].partition("\n")[2]
        words = dict.fromkeys(re.findall(r"\b[A-Z]\w+", text))
        types = [word for word in words if word != name and word in self._declarations]
        return "\n\n".join(self._declarations[each] for each in [name, *types[:_MAX_TYPES]])

    def _similar_names(self, name: str) -> list[str]:
        containing = [known for known in self._declarations if name.lower() in known.lower()]
        if not containing:
            return difflib.get_close_matches(name[:100], self._declarations, 5)
        containing.sort(key=lambda known: (not known.startswith(name), len(known)))
        return containing[:_MAX_MATCHES]


def _tidy(declaration: str) -> str:
    """Return a declaration without the generator's odd spaces and long paths."""
    text = re.sub(r" ?:: ?", "::", declaration).replace(" : ", ": ")
    return re.sub(r"(super::)+(\w+::)*|windows_sys::core::", "", text)
