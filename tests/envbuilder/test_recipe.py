import json
import re
from hashlib import sha256
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bugquarry.errors import InputError
from envbuilder.docker.recipe import Layer, Recipe, parse, render
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.runner.in_image.ids import encode_id

LAYERS = st.builds(
    Layer,
    name=st.sampled_from(["base", "task"]),
    script=st.text(min_size=1) | st.text('#\\"\n $RUN', min_size=1),
    folders=st.sampled_from([(), ("/a", "/b")]),
    variables=st.dictionaries(st.sampled_from("AB"), st.text('a "$\\=')),
    needs_checkout=st.booleans(),
)


def recipe_of(script, platform):
    return Recipe(base="debian:12", platform=platform, layers=[Layer(name="task", script=script)])


@given(st.lists(LAYERS, min_size=1, max_size=3), st.sampled_from([None, "linux/arm64"]))
def test_a_dockerfile_gives_its_recipe_back(layers, platform):
    recipe = Recipe(base="debian:12", platform=platform, layers=layers)
    assert parse(render(recipe)) == recipe


@settings(max_examples=15)
@given(st.text('#\\" \né🦀', min_size=1), st.sampled_from([70_000, 131_072, 500_000]))
def test_a_large_script_keeps_within_the_limits_of_linux_and_docker(unit, size):
    recipe = recipe_of((unit * (size // len(unit) + 1))[:size], "linux/amd64")
    dockerfile = render(recipe)
    assert parse(dockerfile) == recipe
    assert max(len(line.encode()) for line in dockerfile.split("\n")) < 65_535
    for instruction in re.findall(r"(?m)^RUN (.*)", dockerfile.replace("\\\n", "")):
        sizes = [len(argument.encode()) for argument in json.loads(instruction)]
        assert max(sizes) < 128 << 10
        assert sum(sizes) < 2_000_000


def test_a_large_dockerfile_of_the_first_release_keeps_its_text_and_its_tag():
    head = 'ARG BASE=debian:12\nFROM $BASE\n\n# Layer task\nRUN ["bash", "-ec", "\\\n'
    stored = head + "true\\n\\\n" * 30_000 + '"]\n\nWORKDIR /testbed\n'
    assert parse(stored) == recipe_of("true\n" * 30_000, None)
    assert parse(stored).tag() == f"bugquarry/task:{sha256(stored.encode()).hexdigest()[:16]}"


def test_a_small_recipe_gains_only_its_platform():
    old, new = (recipe_of("# Hello\ntrue\n", platform) for platform in (None, "linux/arm64"))
    assert render(new) == render(old).replace("FROM ", "FROM --platform=linux/arm64 ")
    assert re.fullmatch(r"bugquarry/task:arm64-[0-9a-f]{16}", new.tag())


def test_a_variable_too_long_for_a_dockerfile_is_refused():
    with pytest.raises(ValueError, match="characters at most"):
        EnvironmentPatch(variables={"A": "x" * 70_000})


def test_an_edited_dockerfile_is_refused():
    dockerfile = render(Recipe(base="debian:12", layers=[Layer(name="base", script="true")]))
    with pytest.raises(InputError):
        parse(dockerfile.replace("\nRUN", "\nUSER nobody\nRUN"))


@given(st.text())
def test_an_id_is_one_word_and_loses_nothing(name):
    encoded = encode_id(f"[{name}]")
    assert encoded.split() == [encoded]
    assert unquote(encoded) == f"[{name}]"
