"""Rendering the templates in this folder."""

from bugquarry.templates import render


def render_template(name: str, /, **values: object) -> str:
    """Return the text of one of this folder's templates, filled with these values."""
    return render("envbuilder.languages.python", name, **values)
