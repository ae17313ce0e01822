import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import verified
from verifier.audit.statements import with_final_statement

FIX = "1a2b3c4d" * 5
SITE = "https://github.com/acme/agent"


def final(text, **changes):
    task = verified(3769, fix_commit=FIX, original_statement=text, **changes).task
    return with_final_statement(task)


@pytest.mark.parametrize(
    ("written", "told"),
    [
        ("Flush the bar (#3769)", "Flush the bar"),
        ("Flush the bar (#3700) (#3769)\r\n\r\nIt lags.", "Flush the bar\r\n\r\nIt lags."),
        ("Merge pull request #3769 from ann/flush\n\nFlush the bar", "Flush the bar"),
        (f"It lags. See {SITE}/pull/3769/files#diff-1.", "It lags. See."),
        (f"It lags; [this]({SITE}/pull/3769) helps", "It lags; this helps"),
        (f"It lags <{SITE}/commit/{FIX}>", "It lags"),
        (f"It lags {SITE}/pull/12/commits/{FIX[:9]}", "It lags"),
        (f"It lags until {FIX[:7]} or acme/agent#3769", "It lags until or"),
        ("It lags\n\n(cherry picked from commit abcdef1)\n", "It lags"),
        ("It lags, and PR #3769 helps", "It lags, and helps"),
    ],
)
def test_a_pointer_to_the_fix_is_removed(written, told):
    task = final(written)
    assert (task.problem_statement, task.original_statement) == (told, written)


@pytest.mark.parametrize(
    "written",
    [
        "Port 3769 is refused since #37690 (#12)\n",
        f"It began with {SITE}/pull/376 and https://github.com/else/where/pull/3769",
        "The colour &#3769; and else/where#3769 are fine",
    ],
)
def test_an_issue_keeps_its_other_numbers_and_links(written):
    assert final(written, statement_source="issue").problem_statement == written


def test_a_stored_tasks_names_move_into_its_statement():
    task = final("It lags.", interface=["bar.flush(force)"], flags=["needs_new_names", "other"])
    assert task.problem_statement.startswith("It lags.\n\n")
    assert "- `bar.flush(force)`" in task.problem_statement
    assert (task.flags, task.repairs) == (["other"], ["needs_new_names"])
    assert with_final_statement(task) == task


def test_a_backtick_in_a_signature_stays_code():
    task = final("It lags.", interface=["fence(mark='`')"])
    assert "- `` fence(mark='`') ``" in task.problem_statement


WORDS = st.text(st.characters(categories=["L", "P", "Zs"]), max_size=20)
POINTERS = st.sampled_from(["#3769", "(#3769)", f"{SITE}/pull/3769", f"{SITE}/commit/{FIX}", FIX])


@given(st.lists(WORDS | POINTERS, max_size=6))
def test_no_pointer_survives_whatever_stands_around_it(parts):
    told = final(" ".join(parts)).problem_statement
    assert "3769" not in told and FIX[:7] not in told
