import pytest
from hypothesis import given
from hypothesis import strategies as st

from miners.messages import issue_numbers, pull_number, statement


@pytest.mark.parametrize(
    ("message", "pull", "issues"),
    [
        ("Fix the loop (#12)\n\nFixes #7, #8 and #9", 12, [7, 8, 9]),
        ("Merge pull request #5 from a/b\n\ncloses: #2", 5, [2]),
        ('Revert "Add x (#3)" (#4)', 4, []),
        ("Stop the crash (fixes #12)", None, [12]),
        ("Resolve https://github.com/a/b/issues/31", None, [31]),
        ("Merge branch 'x' into 'main'\n\nSee merge request a/b!17", 17, []),
        ("Use prefixes #1 and colour #123456a\n\n* step (#6)", None, []),
    ],
)
def test_numbers(message, pull, issues):
    assert (pull_number(message), issue_numbers(message)) == (pull, issues)


@given(st.text(st.characters(exclude_characters="\n#")), st.integers(1, 10**8))
def test_any_squashed_subject_gives_its_number(subject, number):
    assert pull_number(f"x{subject} (#{number})\n\nbody (#1)") == number


def test_a_statement_holds_no_address():
    message = "Merge pull request #5 from a/b\n\nIt hangs\n\nCo-authored-by: A <a@example.invalid>"
    assert statement(message) == "It hangs"
