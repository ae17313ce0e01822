import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugquarry.errors import InputError
from bugquarry.settings import Settings
from miners.discovery.lists import MAX_MEGABYTES, parse_list, read_list
from tests.stand_ins.server import Response

AWESOME = """# Awesome agents [![stars](https://img.shields.io/github/stars/list/itself)](#)
Tools for reading and/or writing.
input/output is hard.
acme/zero

- [One](https://github.com/acme/one): see <a href="https://www.github.com/Acme/One/tree/x">it</a>.
## [Two](http://github.com/acme/two.js#readme)
| Three | https://github.com/acme/three. |
* acme/four - no link
- https://github.com/topics/llm https://github.com/sponsors/acme https://gist.github.com/acme/1
"""


def test_an_awesome_list():
    assert parse_list(AWESOME) == (
        ["acme/zero", "acme/one", "acme/two.js", "acme/three", "acme/four"],
        [],
    )


def test_a_plain_list_names_its_unread_lines():
    text = "# mine\nacme/one acme/two\n\n# github.com/acme/off\njust-a-name\nacme/three # good\n"
    assert parse_list(text) == (["acme/one", "acme/two", "acme/three"], [5])


FORMS = [
    *("{}", "  {}/ ", '"{}",', "- {}", "3. `{}`", "{};12;good", "{} - a framework", "{}.git"),
    *(
        "https://GitHub.com/{}/issues/3",
        "git@github.com:{}.git",
        "Name\t{}",
        "- [x] {}",
        "{} is good",
        "{}@main",
        "{}#12",
        "**{}**: fine",
    ),
]


@given(
    st.lists(
        st.tuples(
            st.from_regex("ac[a-z0-9-]{0,5}/x[A-Z_-]{0,5}", fullmatch=True), st.sampled_from(FORMS)
        ),
        unique_by=lambda pair: pair[0].lower(),
        max_size=5,
    ),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_names_come_back_however_they_are_typed(entries, ending):
    text = ending.join(form.format(name) for name, form in entries)
    assert parse_list(text) == ([name for name, _ in entries], [])


def test_a_list_from_a_file_a_url_or_a_repository(tmp_path, settings, archive, repository):
    (tmp_path / "l.txt").write_text("acme/one\n", encoding="utf-16")
    archive.script = [Response(200, b"acme/one")]
    repository.commit("List", {"readme.md": "[a](https://github.com/acme/one)"})
    settings = Settings(home=settings.home, clone_url=f"{tmp_path}/{{name}}")
    for source in (str(tmp_path / "l.txt"), f"{archive.url}/l", "lists/project"):
        assert read_list(source, settings).repos == ["acme/one"]


@pytest.mark.parametrize(
    ("size", "message"),
    [(None, "cannot be read"), (9, "no repository"), (MAX_MEGABYTES << 21, "limit")],
)
def test_a_useless_list_is_refused(tmp_path, settings, size, message):
    if size:
        with (tmp_path / "l.md").open("wb") as file:
            file.truncate(size)
    with pytest.raises(InputError, match=message):
        read_list(str(tmp_path / "l.md"), settings)
