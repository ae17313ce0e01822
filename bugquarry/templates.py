"""Jinja templates that lie beside the code that uses them."""

import hashlib
import shlex

import jinja2

from bugquarry.text import resource, shorten, storable


def _quoted(text: str, label: str) -> str:
    """Return the text between tags. They hold its hash, so it cannot contain the closing one."""
    text = storable(text)
    tag = f"{label}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    return f"<{tag}>\n{text}\n</{tag}>"


def _load(path: str) -> str:
    package, _, name = path.partition("/")
    return resource(package, name)


_JINJA = jinja2.Environment(
    loader=jinja2.FunctionLoader(_load),
    undefined=jinja2.StrictUndefined,
    autoescape=jinja2.select_autoescape(["html.j2"], default_for_string=False),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_JINJA.filters["word"] = shlex.quote
_JINJA.filters["words"] = shlex.join
_JINJA.filters["quoted"] = _quoted
_JINJA.filters["shorten"] = shorten


def render(package: str, name: str, /, **values: object) -> str:
    """Return a package's template, filled with the values.

    A template must pass mined text through the filter `word` or `words` in a shell script, and
    through `quoted` in a prompt. In HTML, all text is escaped automatically.
    """
    return _JINJA.get_template(f"{package}/{name}").render(values)
