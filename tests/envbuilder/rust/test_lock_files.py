import pytest

from envbuilder.languages.rust.lock_files import crates_built_on, locked_versions


def lock(**needs):
    return "".join(
        f'[[package]]\nname = "{name}"\nversion = "1.0.0"\nsource = "registry"\n'
        f'dependencies = [\n "{needed}",\n]\n\n'
        for name, needed in needs.items()
    )


def test_all_that_is_built_on_a_release_of_the_project_is_found():
    text = lock(a="b", b="core 1.0.0", core="libc", libc="x", other="libc")
    assert crates_built_on(text, ["core"]) == {"a", "b", "core"}


def test_only_third_party_crates_are_locked_versions():
    own = '[[package]]\nname = "own"\nversion = "0.1.0"\n\n'
    assert locked_versions(own + lock(a="b")) == {("a", "1.0.0")}


@pytest.mark.parametrize("text", ["", "<<<<<<< HEAD\n", "package = 1", "package = [1]\npatch = 2"])
def test_a_broken_lock_file_has_no_crates(text):
    assert locked_versions(text) == set()
