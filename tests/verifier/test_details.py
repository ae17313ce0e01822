"""Which details of a fix get a witness, and what is made of the witness's run."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.support import verified
from verifier.audit.details import Detail, as_code
from verifier.audit.graded_code import read_graded_code
from verifier.audit.proved_task import ProvedTask
from verifier.audit.strength import variants_of
from verifier.audit.variants import Verdict
from verifier.audit.witnesses import findings_on, unstated_details
from verifier.triage.rules import read_fix

BEFORE = "def get(url):\n    if not url:\n        raise KeyError('no address was given')\n"


def details_of(candidate, statement, settings):
    fix = read_fix(candidate, settings)
    task = verified(1, original_statement=statement, FAIL_TO_PASS=fix.test_spec.touched).task
    proved = ProvedTask(task, fix, fix.test_spec, {}, 0, None)
    return unstated_details(proved, read_graded_code(proved, fix.language), fix.language)


@pytest.fixture
def details(repository, settings):
    def find(added, assertion, statement="It fails.", requirements=False):
        repository.commit("Start", {"web.py": BEFORE, "test_web.py": ""})
        test = f"import web\n\ndef test_it():\n    {assertion}\n"
        candidate = repository.fix({"web.py": f"{BEFORE}    {added}\n", "test_web.py": test})
        found = details_of(candidate, statement, settings)
        if requirements:
            return [requirement for detail in found for requirement in detail.requirements]
        return [detail.witness["web.py"].removeprefix(BEFORE).strip() for detail in found]

    return find


@pytest.mark.parametrize(
    ("added", "assertion", "told", "witness"),
    [
        ("send(hops=3)", "get(1)", "Take 3 hops.", "send(hops=7)"),
        ("size = 65_536", "get(1)", "Read 65,536 bytes.", "size = 131073"),
        ("fail('--co')", "get('--co')", "Add --co.", "fail('--cqox')"),
        ("raise KeyError('it is empty')", "get(match='empty')", "It is empty.", None),
        ("return sorted(url)", "get(1)", "Sort them.", "return sorted(url)[::-1]"),
    ],
)
def test_a_detail_has_a_witness_unless_the_statement_gives_it(
    details, added, assertion, told, witness
):
    near_misses = "On Python 3.11 and Python 3:\n3. --collect gives status 301 at a.py:3, as in #3."
    assert details(added, assertion, near_misses) == [witness or added.replace("empty", "emptqyx")]
    assert details(added, assertion, told) == []


@pytest.mark.parametrize(
    ("added", "assertion"),
    [
        ("raise KeyError('no address was given')", "raises(KeyError, 'no address was given')"),
        ("raise OSError", "raises(Exception)"),
        ("return url[2] ** 2 + send(retries=0)", "get(2)"),
        ("return sorted(url)[0]", "get(1)"),
    ],
    ids=["as the base has it", "an unnamed error", "arithmetic", "sorting as a means"],
)
def test_what_a_solver_can_know_has_no_witness(details, added, assertion):
    assert details(added, assertion) == []


PROMPT = "Be brief and kind. Cite every source. Never guess dates. Ask when unsure. " + "Go. " * 99


@pytest.mark.parametrize(
    ("added", "assertion", "told"),
    [
        (
            "raise KeyError('Size is too small.')",
            "assert get() == 'Size is too small.'",
            ['An error\'s message is exactly `"Size is too small."`.'],
        ),
        (
            "raise KeyError(f'Unsupported: {url}')",
            "raises(match='^Unsupported: ftp$')",
            ['An error\'s message includes `"Unsupported: ftp"`.'],
        ),
        (
            "return 'quota has run out' in url",
            "assert get('429: quota has run out for org-17')",
            ['The code writes or recognises the exact words `"quota has run out"`.'],
        ),
        (
            f"return {PROMPT!r}",
            "assert 'Cite every source' in get()\n    assert 'Never guess dates' in get()",
            [
                'A text that is produced includes `"Cite every source"`.',
                'A text that is produced includes `"Never guess dates"`.',
            ],
        ),
        (
            "raise KeyError(f'port is too large ({url})')",
            r"raises(match=r'is too large \(\d+\)')",
            [r"An error's message matches the regular expression `is too large \(\d+\)`."],
        ),
        (
            "raise KeyError('Blank')",
            "raises(match='Blank')",
            ['An error\'s message includes `"Blank"`.'],
        ),
        (
            "raise KeyError(f'missing required setting {url}')",
            f"check({[f'missing required setting k{n}' for n in range(10, 40)]})",
            [
                'An error\'s message is worded `"missing required setting"`.',
                *(
                    f'An error\'s message includes `"missing required setting k{n}"`.'
                    for n in (10, 11, 12)
                ),
            ],
        ),
        ("return len(url) > 72", "get(1)", ["The limit on `len(url)` is 72."]),
        ("return len(url.encode().strip()) > 72", "get(1)", ["The limit is 72."]),
    ],
    ids=[
        *["to the last stop", "one word", "an input", "parts of a long text", "a pattern"],
        *["a whole message of one word", "many cases", "a limit", "none of the fix's code"],
    ],
)
def test_a_requirement_says_just_what_the_test_demands(details, added, assertion, told):
    assert details(added, assertion, requirements=True) == told


@pytest.mark.parametrize("graded", ["TestNew::test_one", "TestNew::test_two", "TestOther::test_it"])
def test_only_the_graded_tests_of_a_new_class_are_read(repository, settings, graded):
    repository.commit("Start", {"web.py": BEFORE, "test_web.py": ""})
    tests = (
        "class TestNew:\n    def test_one(self): one\n    def test_two(self): two\n"
        "class TestOther:\n    def test_it(self): it\n"
    )
    fix = read_fix(repository.fix({"web.py": f"{BEFORE}    x\n", "test_web.py": tests}), settings)
    task = verified(1, FAIL_TO_PASS=[f"test_web.py::{graded}"]).task
    code = read_graded_code(ProvedTask(task, fix, fix.test_spec, {}, 0, None), fix.language)
    assert re.findall(r"class (\w+)|def (\w+)", code.text) == [
        (graded.partition("::")[0], ""),
        ("", graded.partition("::")[2]),
    ]


def test_an_old_assertion_counts_if_its_variable_has_a_new_text(repository, settings):
    test = (
        "def test_it():\n    box = '{}'\n    assert draw(1) == box\n"
        "    dot = '.'\n    assert draw(0) == dot\n"
    )
    repository.commit("Start", {"web.py": BEFORE, "test_web.py": test.format("[ ]")})
    candidate = repository.fix({"web.py": f"{BEFORE}    x\n", "test_web.py": test.format("[_]")})
    fix = read_fix(candidate, settings)
    task = verified(1, FAIL_TO_PASS=["test_web.py::test_it"]).task
    code = read_graded_code(ProvedTask(task, fix, fix.test_spec, {}, 0, None), fix.language)
    assert [each.strings for _, each in code.expectations] == [["[_]"]]


SHAPES = """
def _sides(shape):
    return shape.{age}

def perimeter(shape):
    return sum(_sides(shape))

def body_len(shape):
    return shape.{age}

def outline(shape):
    return shape.{age}

class Pen:
    def stroke(self, shape):
        return shape.{age}

def draw(shape):
    return body_len(shape), outline(shape), Pen().stroke(shape)

def area(shape):
    return shape.{age}
"""


@pytest.mark.parametrize(
    ("statement", "call", "found"),
    [
        ("`area` is wrong.", "perimeter(1)", ["a change to `_sides`"]),
        ("`area` and `perimeter` are wrong.", "perimeter(1)", []),
        ("Areas are wrong, and `draw` hangs.", "body_len(1)", ["a change to `body_len` itself"]),
        ("The areas are wrong, and so is a body's length.", "body_len(1)", []),
        ("Shapes have the wrong size.", "draw(1)", []),
        ("Shapes have the wrong size.", "outline(1)", []),
        ("Shapes have the wrong size.", "Pen().stroke(1)", []),
        ("`sketch(1)` is too big.", "Pen().stroke(1)", ["a change to `Pen` itself"]),
        ("`sketch(1)` is too big.", "check(Pen, 1)", ["a change to `Pen` itself"]),
        ("`sketch(1)` has the wrong area and stroke.", "Pen().stroke(1)", []),
        ("`sketch(1)` takes the wrong pen.", "Pen().stroke(1)", []),
    ],
    ids=[
        *["aside", "both asked", "a helper", "in prose", "outside", "documented"],
        *["no other way in", "a class", "handed on", "its method is named", "the class is named"],
    ],
)
def test_a_change_to_a_function_has_a_witness_unless_the_statement_leads_to_it(
    repository, settings, statement, call, found
):
    before = SHAPES.format(age="old")
    others = {
        "api.md": "`outline`",
        "art.py": "def sketch(shape):\n    return Pen().stroke(shape)\n",
    }
    repository.commit("Start", {"shapes.py": before, "test_shapes.py": "", **others})
    tests = f"from shapes import *\n\ndef test_one():\n    area(1)\n\ndef test_two():\n    {call}\n"
    after = SHAPES.format(age="new")
    candidate = repository.fix({"shapes.py": after, "test_shapes.py": tests})
    details = details_of(candidate, statement, settings)
    assert [detail.description for detail in details] == found
    for detail in details:
        assert detail.witness["shapes.py"].count("shape.old") == 1


def test_a_tools_file_or_a_manifest_has_no_variant_and_a_crude_one_comes_last(repository, settings):
    repository.commit("Start", {"web.py": BEFORE, "test_web.py": "", ".mailmap": "A\n"})
    code = f"{BEFORE}    if url:\n        return url\n    send(url)\n"
    files = {"web.py": code, "test_web.py": "def test_it(): pass\n", ".mailmap": "B\n"}
    files["requirements.txt"] = "requests\n"
    fix = read_fix(repository.fix(files), settings)
    found = list(variants_of(ProvedTask(verified(1).task, fix, fix.test_spec, {}, 0, None)))
    assert {variant.edit.path for variant in found} == {"web.py"}
    assert [variant.is_crude for variant in found] == [False, False, False, True]


FAILS = Verdict(["t.py::new"], loads=True, builds=True)


@pytest.mark.parametrize(
    ("changes", "verdict", "found"),
    [
        ({}, FAILS, [("doubt", True, "Say so.")]),
        ({}, FAILS._replace(failed=[]), []),
        ({}, None, [("doubt", False, None)]),
        ({"is_in_tests": False}, None, []),
        ({"is_apart": True}, FAILS, [("doubt", False, "Say so.")]),
        ({"requirements": ("long " * 100,)}, FAILS, [("rejects_right_fix", False, None)]),
    ],
    ids=["demanded", "free", "not run", "not run or seen", "never asked for", "too long"],
)
def test_only_a_demand_that_is_proved_and_told_is_cured(changes, verdict, found):
    detail = Detail("doubt", "a thing", {}, ("Say so.",))._replace(**changes)
    findings = findings_on(detail, verdict)
    assert [(each.flag, each.cured, each.requirement) for each in findings] == found


@given(st.text("`a<b>*\n", min_size=1).filter(str.strip))
def test_mined_text_in_a_requirement_stays_code(text):
    (line,) = MarkdownIt().parseInline(as_code(text))
    assert [token.type for token in line.children] == ["code_inline"]
