import pytest

from envbuilder.languages.python.lock_files import locked_pins

SIX = 'name = "six"\nversion = "1.16.0"\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("uv.lock", f'version = 1\n[[package]]\nname = "app"\n[[package]]\n{SIX}'),
        ("uv.lock", f"[[distribution]]\n{SIX}"),
        ("pdm.lock", f"[[package]]\n{SIX}"),
        ("poetry.lock", f'[[package]]\n{SIX}category = "main"\n'),
    ],
)
def test_pins_come_from_a_lock_file_above_the_project(repository, name, text):
    assert locked_pins(repository.tree({name: text}), "libs/app") == ["six==1.16.0"]


@pytest.mark.parametrize(
    "text",
    [
        "<<<<<<< HEAD",
        "package = 3",
        "package = [3, {name = 'a b', version = '1'}]",
        "package = [{category = 'main', name = 'a', version = '1'}]",
    ],
)
def test_a_lock_file_with_no_usable_pin_is_passed_over(repository, text):
    tree = repository.tree({"app/uv.lock": text, "poetry.lock": f"[[package]]\n{SIX}"})
    assert locked_pins(tree, "app") == ["six==1.16.0"]
