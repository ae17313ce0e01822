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
    def __init__(self, sources: str) -> None:
        """Each module's text follows a line `mod NAME;`."""
        self._known: dict[str, str] = {}
        module = ""
        for found in _DECLARATION.finditer(sources.replace("\r", "")):
            module = found["module"] or module
            if name := found["called"] or found["named"] or found["shaped"]:
                text = re.sub(r" ?:: ?", "::", found["function"] or found["item"]).replace(
                    " : ", ": "
                )
                text = re.sub(r"(super::)+(\w+::)*|windows_sys::core::", "", text)
                self._known[name] = f"use windows_sys::Win32::{module}::{name};\n{text}"

    def look_up(self, name: str) -> str:
        """With the types that it mentions. For an unknown name, those like it."""
        if declaration := self._known.get(name := name.strip().rpartition("::")[2]):
            words = dict.fromkeys(re.findall(r"\b[A-Z]\w+", declaration.partition("\n")[2]))
            types = [self._known[word] for word in words if word != name and word in self._known]
            return "\n\n".join([declaration, *types[:_MAX_TYPES]])
        holding = [known for known in self._known if name.lower() in known.lower()]
        holding.sort(key=lambda known: (not known.startswith(name), len(known)))
        near = holding[:_MAX_MATCHES] or difflib.get_close_matches(name[:100], self._known, 5)
        return f"There is no {name}." + (f" There are: {', '.join(near)}." if near else "")
