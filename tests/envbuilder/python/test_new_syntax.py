import ast
import gc
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuilder.languages.python import new_syntax, outline, parsing

MODERN = """\
type Pair[
    T = int,
] = tuple[T, T]


class Box[T: (int, str), *Ts](Base):
    def get[
        K  # The key.
    ](self, key: K, joint=f"{"\\n".join("ab")}") -> T:
        try:
            type(self).seen = t"{key!r:>{self.sizes["wide"]}}"
        except KeyError, ValueError:
            return f"no {
                self.names["key"]  # Why.
            } here"


def last(): ...
"""


def test_newer_syntax_has_its_definitions_and_strings_on_their_lines(repository):
    found = outline.definitions(repository.tree({}), "app.py", MODERN)
    lines = {each.name: each.lines for each in found}
    assert lines == {
        "app": range(0),
        "Pair": range(3),
        "Box": range(5, 15),
        "get": range(6, 15),
        "last": range(17, 18),
    }
    assert found[3].parameters == ("self", "key", "joint")
    assert (range(13, 14), "key") in outline.literals(MODERN)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("# The key.", "", True),
        ('names["key"]', "names['key']", True),
        ("KeyError, ValueError", "(KeyError, ValueError)", True),
        ("T = int", "T = str", False),
        ("(int, str)", "(int, bytes)", False),
        ('names["key"]', 'names["value"]', False),
        ('t"{key', 'f"{key', False),
        ("!r", "!s", False),
    ],
)
def test_newer_syntax_is_compared_by_meaning(old, new, same):
    assert outline.same_program(MODERN, MODERN.replace(old, new)) == same


def test_older_syntax_gives_the_tree_that_ast_gives():
    source = "x = f'a{b!r:>{c[1]}} {{d}}' 'é' f'''{e, 1}\n'''\ntype(x).y = 1\n"
    assert ast.dump(new_syntax.parse(source)) == ast.dump(ast.parse(source))


def test_a_mistake_is_still_one():
    assert parsing.parse(MODERN + "def broken(:\n") is None


@given(st.integers(0, len(MODERN)), st.integers(0, 9), st.text("[]{}()\"'\\\n:=,tfé ", max_size=4))
def test_damaged_text_is_parsed_or_refused(at, cut, added):
    module = parsing.parse(MODERN[:at] + added + MODERN[at + cut :])
    assert module is None or isinstance(module, ast.Module)


def test_threads_may_parse_at_once_though_a_collection_switches_between_them():
    def let_another_thread_run(*_):
        time.sleep(0.001)

    def parse_from_depth(depth):
        if depth:
            return parse_from_depth(depth - 1)
        return len(parsing.parse("x = [f(y)]\n" * 1000).body)

    gc.callbacks.append(let_another_thread_run)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(parse_from_depth, range(8))) == [1000] * 8
    finally:
        gc.callbacks.remove(let_another_thread_run)
