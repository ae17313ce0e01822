"""The places where each language lets the audit vary a fix."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuilder.languages.registry import language_named
from envbuilder.languages.rust.in_image.syntax import syntax_tree
from envbuilder.languages.variation import replaced

PYTHON, RUST = language_named("python"), language_named("rust")
PYTHON_LINES = [
    "if a and not b:  # é\n    go(a, fast=True, n=3)\nelif a in ('x', 'y'):\n    return True",
    "try:\n    self.n += 1\nexcept (KeyError, OSError):\n    log.info('é')\n    raise Bad('no')",
    "x = [i for i in a if i] if a else ', '.join(sorted(b))",
    "warnings.warn(\n    f'{a} is old',  # Why.\n    DeprecationWarning,\n)",
    "TABLE = [\n    'a',  # First.\n    'b',\n]",
]
RUST_LINES = [
    'if a && b > 10 { go("é", true)?; } else { return Err(Bad::Empty); }',
    "while n < m { n += 1; }",
    "let limit = 3u8; v.sort(); v.join(s); // é",
    "match c { 'a' | 'b' => return Err(Bad::Long), _ => s.find(['k', 'K']) };",
    'if let Some(x) = y { warn!("{x} is old"); }',
]


def variants(language, source):
    changes = [(each.span, each.replacement) for each in language.mutations(source)]
    changes += [(each.span, each.other) for each in language.choices(source) if each.other]
    return [replaced(source, [change]) for change in changes]


@given(st.lists(st.sampled_from(PYTHON_LINES), min_size=1, max_size=3), st.booleans())
def test_every_python_variant_is_another_valid_program(lines, crlf):
    source = "def f():\n    " + "\n".join(lines).replace("\n", "\n    ") + "\n"
    source = source.replace("\n", "\r\n") if crlf else source
    found = variants(PYTHON, source)
    assert found
    assert ast.dump(ast.parse(source)) not in [ast.dump(ast.parse(text)) for text in found]


@given(st.lists(st.sampled_from(RUST_LINES), min_size=1, max_size=3))
def test_every_rust_variant_is_another_valid_program(lines):
    source = "fn f() {\n" + "\n".join(lines) + "\n}\n"
    found = variants(RUST, source)
    assert found and source not in found
    assert not any(syntax_tree(text.encode()).has_error for text in found)


@given(st.text("adfi01 \n\"'(){}=:,.!;", max_size=40), st.sampled_from([PYTHON, RUST]))
def test_broken_code_gives_spans_inside_it(text, language):
    places = [*language.choices(text), *language.mutations(text)]
    assert all(0 <= place.span.start <= place.span.end <= len(text) for place in places)


def test_python_logging_hints_and_messages_are_not_mutated():
    source = (
        "def f(a: Literal[True]):\n    log.info('x', extra=1)\n    raise Bad('x', code=a + 1)\n"
    )
    assert PYTHON.mutations(source) == []


@pytest.mark.parametrize(
    ("language", "before", "incidental", "real"),
    [
        (PYTHON, "def f(a):\n %s", "def f(a: int) -> int:\n log.debug(a)\n %s", "return a"),
        (RUST, "fn f() { %s }", 'fn f() { log::debug!("in"); %s }', "go();"),
    ],
)
def test_logging_and_hints_are_no_behaviour(language, before, incidental, real):
    assert language.same_behaviour(before % real, incidental % real)
    assert not language.same_behaviour(before % real, incidental % "stop()")


def test_rust_sorting_as_a_means_is_no_choice():
    assert RUST.choices("fn median(mut v: Vec<u8>) -> u8 { v.sort(); v[v.len() / 2] }") == []


def test_rust_choices_leave_placeholders_alone():
    found = RUST.choices('fn f() { Err(Bad::A)?; Err(Bad::B)?; panic!("bad {name} here") }')
    assert [(each.value, each.other, each.purpose) for each in found] == [
        ("bad ", "", "error"),
        (" here", "", "error"),
        ("A", "Bad::B", "other"),
        ("B", "Bad::A", "other"),
    ]


@pytest.mark.parametrize(
    ("language", "body", "found"),
    [
        (PYTHON, "assert show(1) == 'one'", ("show(1)", "equals", ["one"], True)),
        (PYTHON, "x = 'one'; assert show(1) == x", ("show(1)", "equals", ["one"], True)),
        (PYTHON, "out = run(); assert 'one' in out", ("out", "contains", ["one"], False)),
        (PYTHON, "self.assertEqual('one', show(1))", ("show(1)", "equals", ["one"], True)),
        (RUST, 'assert_eq!(show(1, 2), "one", "why");', ("show(1, 2)", "equals", ["one"], True)),
        (RUST, 'let x = 1; assert_eq!("one", show(x));', ("show(x)", "equals", ["one"], False)),
    ],
)
def test_an_exact_text_is_found_with_what_gives_it(language, body, found):
    source = f"def test(self):\n    {body}\n" if language is PYTHON else f"fn test() {{ {body} }}"
    (each,) = language.expectations(source)
    assert (each.subject, each.relation, each.strings, each.stands_alone) == found


def test_each_row_of_a_table_is_an_expectation():
    source = (
        "@pytest.mark.parametrize('n, text', [(1, 'one'), pytest.param(2, 'two', id='even')])\n"
        "def test(n, text):\n    assert show(n) == text\n"
    )
    found = [
        (each.subject, each.strings, each.stands_alone) for each in PYTHON.expectations(source)
    ]
    assert found == [("show(1)", ["one"], True), ("show(2)", ["two"], True)]
