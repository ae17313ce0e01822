"""Jinja templates that lie beside the code that uses them."""

import shlex
from functools import cache

import jinja2

from bugquarry.text import resource

_JINJA = jinja2.Environment(
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_JINJA.filters["word"] = shlex.quote
_JINJA.filters["words"] = shlex.join


def render(package: str, name: str, /, **values: object) -> str:
    """Fill a template. In shell templates, mined text goes through `word` or `words`."""
    return _template(package, name).render(values)


@cache
def _template(package: str, name: str) -> jinja2.Template:
    return _JINJA.from_string(resource(package, name))
