from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugquarry.errors import InputError
from envbuilder.in_image.runner import encode_id
from envbuilder.recipe import Layer, Recipe, parse, render

LAYERS = st.builds(
    Layer,
    name=st.sampled_from(["base", "task"]),
    script=st.text(min_size=1) | st.text('#\\"\n $RUN', min_size=1),
    folders=st.sampled_from([(), ("/a", "/b")]),
    variables=st.dictionaries(st.sampled_from("AB"), st.text('a "$\\=')),
    needs_checkout=st.booleans(),
)


@given(st.lists(LAYERS, min_size=1, max_size=3))
def test_a_dockerfile_gives_its_recipe_back(layers):
    recipe = Recipe(base="debian:12", layers=layers)
    assert parse(render(recipe)) == recipe


def test_an_edited_dockerfile_is_refused():
    dockerfile = render(Recipe(base="debian:12", layers=[Layer(name="base", script="true")]))
    with pytest.raises(InputError):
        parse(dockerfile.replace("\nRUN", "\nUSER nobody\nRUN"))


@given(st.text())
def test_an_id_is_one_word_and_loses_nothing(name):
    encoded = encode_id(f"[{name}]")
    assert encoded.split() == [encoded]
    assert unquote(encoded) == f"[{name}]"
