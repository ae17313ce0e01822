"""Jinja templates that lie beside the code that uses them."""

import hashlib
import shlex

import jinja2

from bugquarry.text import resource, shorten, storable


def _quoted(text: str, label: str) -> str:
    """The closing tag holds the text's own hash, so the text cannot contain it."""
    text = storable(text)
    tag = f"{label}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    return f"<{tag}>\n{text}\n</{tag}>"


_JINJA = jinja2.Environment(
    loader=jinja2.FunctionLoader(lambda path: resource(*path.split("/", 1))),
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
    """Fill a template. Mined text goes through `word` or `words` in shell, `quoted` in prompts.

    In HTML it is escaped unasked.
    """
    return _JINJA.get_template(f"{package}/{name}").render(values)
