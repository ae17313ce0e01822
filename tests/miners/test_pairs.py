import csv
import io
import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugquarry import tables
from bugquarry.errors import InputError
from miners.clones.opening import Clone
from miners.history import find_fixes
from miners.pairs import Pair, candidates_from, read_pairs

ROW = {"repo": "acme/agent", "base_commit": "a" * 40, "fix_commit": "b" * 40, "pull_number": 7}
PAIR = Pair(**ROW)
CELLS = f"acme/agent,{'a' * 40},{'B' * 40},7"


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ROW | {"other": {"field": 1}, "issue_numbers": None}).encode(),
        f"\ufeff\r\n{json.dumps(ROW)}\r\n\r\n{json.dumps(ROW)}\r\n".encode(),
        json.dumps([ROW | {"pull_number": 7.0}], indent=2).encode("utf-16"),
        f"repo,base_commit,fix_commit,pull_number\n{CELLS}\n,,,\n".encode(),
        f"My fixes\n\nRepo;Base Commit;fixCommit;Pull-Number\r\n{CELLS.replace(',', ';')}".encode(),
        f"repo,base_commit,fix_commit,pull_number\r{CELLS}".replace(",", "\t").encode("utf-16"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    (tmp_path / "pairs").write_bytes(content)
    assert read_pairs(tmp_path / "pairs") == ([PAIR], [])


def test_parquet(tmp_path):
    table = pyarrow.Table.from_pylist([ROW | {"issue_numbers": [1, 2]}])
    pyarrow.parquet.write_table(table, tmp_path / "pairs.parquet")
    assert read_pairs(tmp_path / "pairs.parquet") == ([PAIR.but(issue_numbers=[1, 2])], [])


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r")), st.sampled_from(",;\t|"))
def test_any_statement_survives(tmp_path_factory, words, separator):
    row = ROW | {"problem_statement": f"<{words}>"}
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([row, row.values()])
    file = tmp_path_factory.getbasetemp() / "statement"
    for content in (text.getvalue(), json.dumps(row, ensure_ascii=False)):
        file.write_bytes(content.encode())
        assert read_pairs(file) == ([Pair(**row)], [])


@given(st.binary(max_size=60) | st.text('{}[]",:\n ab\\', max_size=30).map(str.encode))
def test_no_bytes_crash_the_reader_or_make_a_pair(tmp_path_factory, content):
    file = tmp_path_factory.getbasetemp() / "noise"
    file.write_bytes(content)
    try:
        assert read_pairs(file)[0] == []
    except InputError as error:
        assert str(file) in str(error)


def test_each_bad_row_is_named_and_the_rest_are_read(tmp_path):
    rows = [
        '{"repo": "acme/agent", ',
        json.dumps(ROW | {"repo": "../up"}),
        json.dumps(ROW | {"fix_commit": "--output=x"}),
        json.dumps({"repo": "acme/agent"}),
        json.dumps(ROW),
        json.dumps(ROW | {"base_commit": "c" * 40}),
        "3",
    ]
    (tmp_path / "p.jsonl").write_text("\n".join(rows))
    pairs, problems = read_pairs(tmp_path / "p.jsonl")
    causes = ["not valid JSON", "owner/name", "hash", "no base_commit", "line 5 already", "object"]
    assert pairs == [PAIR]
    for line, cause, problem in zip([1, 2, 3, 4, 6, 7], causes, problems, strict=True):
        assert f"line {line} is left out" in problem
        assert cause in problem


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.jsonl").open("wb") as file:
        file.truncate((tables.MAX_MEGABYTES << 20) + 1)
    with pytest.raises(InputError, match="over the limit"):
        read_pairs(tmp_path / "huge.jsonl")


@pytest.mark.parametrize(
    ("given_as", "meant"),
    [
        ({"pull_number": None, "pr_number": 7}, {}),
        ({"pull_number": "https://github.com/acme/agent/pull/7"}, {}),
        ({"repo": "acme/agent.git"}, {}),
        ({"statement": "It breaks"}, {"problem_statement": "It breaks"}),
        ({"problem_statement": {"title": "A", "body": "B"}}, {"problem_statement": "A\n\nB"}),
    ],
)
def test_a_row_is_read_as_it_was_meant(tmp_path, given_as, meant):
    (tmp_path / "pairs").write_text(json.dumps(ROW | given_as))
    assert read_pairs(tmp_path / "pairs") == ([PAIR.but(**meant)], [])


@pytest.mark.parametrize(
    ("cells", "pairs", "message"),
    [
        ({"issue_opened_at": "3/4/2025"}, [PAIR], "line 1 is read without its date"),
        ({"issue_opened_at": "0001-01-01T00:00+02:00"}, [PAIR], "between 1971 and today"),
        (
            {
                "pull_number": None,
                "pull_request": {"number": 4},
                "pull": "x",
                "pr": 7,
                "issues": "none",
            },
            [PAIR],
            "without its issues",
        ),
        (
            {"pull_number": None, "pull_request": {"number": 4}},
            [PAIR.but(pull_number=None)],
            "without its pull_request",
        ),
        ({"problem": {"words": 1}}, [PAIR], "without its problem"),
        ({"problem_statment": "It breaks"}, [PAIR], "Did you mean problem_statement?"),
        ({"problem_statement": {"words": 1}}, [], "must be text"),
    ],
)
def test_what_cannot_be_used_of_a_row_is_named(tmp_path, cells, pairs, message):
    (tmp_path / "pairs").write_text(json.dumps(ROW | cells))
    found, (problem,) = read_pairs(tmp_path / "pairs")
    assert found == pairs
    assert message in problem


@pytest.mark.parametrize("title", ["[Draft] Fixes", "{old} fixes", '"Fixes, so far'])
def test_any_title_may_stand_above_the_header(tmp_path, title):
    (tmp_path / "pairs").write_text(f"{title}\nrepo,base_commit,fix_commit,pull_number\n{CELLS}")
    assert read_pairs(tmp_path / "pairs") == ([PAIR], [])


def test_rows_become_the_candidates_that_history_gives(repository):
    repository.commit("Start", {"a.py": "0"})
    repository.git("switch", "--create", "topic")
    repository.commit("Fix\n\nFixes #2", {"b.py": "1"})
    repository.git("switch", "main")
    repository.commit("Other (#1)", {"a.py": "1"})
    repository.git("merge", "topic", "--message", "Merge pull request #3 from x/topic")
    clone = Clone("acme/agent", repository.path)
    mined = find_fixes(clone)
    rows = [
        Pair(repo=clone.repo, base_commit=each.base_commit[:8], fix_commit=each.fix_commit[:8])
        for each in mined
    ]
    lacking, *found = candidates_from([PAIR, *rows], clone)
    assert found == mined
    assert (lacking.outcome, "has no commit aaaa" in lacking.reason) == ("error", True)
