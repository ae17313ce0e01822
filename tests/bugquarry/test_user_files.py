"""Files that users hand in are read exactly, or the fault is named."""

import json
import os
from contextlib import suppress
from pathlib import Path
from threading import Thread

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugquarry import user_files
from bugquarry.errors import InputError
from bugquarry.json_values import json_values
from bugquarry.tables import read_rows
from bugquarry.text import decode, printable
from evaluation.predictions import read_predictions
from miners.discovery.lists import read_list
from miners.pairs import read_pairs

IDS = ["a-1", "a-2", "a-3"]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "file"


@pytest.mark.parametrize(
    "content",
    [
        'instance_id,model_patch\na-1,+ café\na-2,+ BAD\na-3,"+ 日本"\n',
        "".join(
            json.dumps({"instance_id": name, "model_patch": patch}, ensure_ascii=False) + "\n"
            for name, patch in zip(IDS, ["+ café", "+ BAD", "+ 日本"], strict=True)
        ),
    ],
)
def test_a_bad_byte_costs_only_its_own_row(file, content):
    file.write_bytes(content.encode().replace(b"BAD", b"\xe9"))
    found, (problem,) = read_predictions(file, IDS)
    assert [each.patch for each in found] == ["+ café", "+ 日本"]
    assert "is left out: its model_patch has a byte that is not UTF-8" in problem


def test_a_bad_byte_in_an_ignored_column_costs_nothing(file):
    file.write_bytes(b"instance_id,model_patch,note\na-1,diff,caf\xe9\n")
    found, problems = read_predictions(file, IDS)
    assert ([each.patch for each in found], problems) == (["diff"], [])


def test_a_bad_byte_makes_no_other_repository_of_a_listed_one(file, settings):
    file.write_bytes(
        b"acme/one\nhttps://github.com/acme/tw\xe9o\nacme/thr\xe9e\nacme/four # \xe9\n"
    )
    assert read_list(str(file), settings) == (["acme/one", "acme/four"], [2, 3])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_decides_the_encoding(file, encoding):
    file.write_bytes("\ufeffcafé 日本".encode(encoding))
    assert user_files.read_text(file) == decode(file.read_bytes()) == "café 日本"


def test_a_bad_byte_is_named_in_a_users_text_and_stops_no_mined_text(file):
    file.write_bytes("café\n".encode() + b"\xe9\n")
    assert decode(file.read_bytes()) == "café\n\ufffd\n"
    with pytest.raises(InputError, match="line 2 has a byte that is not UTF-8"):
        user_files.read_text(file)


@pytest.mark.parametrize("later", ["3,plain", '3,"quoted"', '3,a 5"', '3,x\n4,a 5"'])
def test_an_unclosed_quote_is_an_error_with_its_line(file, later):
    file.write_text(f'Title\nname,text\n1,"two\nlines"\n2,"open\n{later}\n')
    with pytest.raises(InputError, match="line 5 opens a quote"):
        read_rows(file, ["name"])


@pytest.mark.parametrize(
    "rows",
    [
        'repo,text,commit\na/b,"open,abc1234\na/c,a 5",abc1235\n',
        'text,repo,commit\n"open,a/b,abc1234\na 5",a/c,abc1235\n',
    ],
)
def test_a_quote_that_a_later_row_closes_is_an_error_in_any_column(file, rows):
    file.write_text(rows)
    with pytest.raises(InputError, match="line 2 opens a quote"):
        read_rows(file, ["repo"])


def test_lines_with_commas_in_a_cell_are_its_text(file):
    text = "Try a,1,2\n1,2,3\n+f(a, b, c)\nx/y,z,w"
    file.write_text(f'instance_id,model,patch\na__b-1,m,"{text}"\n')
    assert [row.fields["patch"] for row in read_rows(file, ["patch"])] == [text]


def test_a_column_that_is_given_twice_is_not_chosen_in_silence(file):
    file.write_text("name,text,Text\n1,a,a\n2,a,b\n")
    same, different = read_rows(file, ["name"])
    assert same.fields == {"name": "1", "text": "a"}
    assert "two different values for text" in different.problem


@pytest.mark.parametrize("invalid", ['{"name": oops}\n', '{"name":\n'])
def test_each_of_many_invalid_lines_is_named(file, invalid):
    file.write_text(invalid * 40_000 + '{"name": "last"}')
    *broken, last = read_rows(file, ["name"])
    assert [row.place for row in broken if row.problem] == [f"line {n}" for n in range(1, 40_001)]
    assert last.fields == {"name": "last"}


@given(
    st.integers(4050, 4100),
    st.lists(st.none() | st.booleans() | st.floats(allow_nan=False) | st.text(max_size=5)),
    st.sampled_from([None, 1]),
)
def test_a_long_json_value_is_read_whole(padding, items, indent):
    value = ["x" * padding, *items]
    text = json.dumps(value, indent=indent)
    assert [each.value for each in json_values(f"{text}\n{text}")] == [value, value]


@pytest.fixture(params=["pairs", "predictions", "list"])
def read(request, settings):
    return {
        "pairs": read_pairs,
        "predictions": lambda path: read_predictions(path, IDS),
        "list": lambda path: read_list(str(path), settings),
    }[request.param]


def test_an_endless_device_is_refused(read):
    with pytest.raises(InputError, match="over the limit"):
        read(Path("/dev/zero"))


def test_a_pipe_that_never_ends_is_refused(read, file, monkeypatch):
    monkeypatch.setattr(user_files, "PATIENCE", 0.05)
    os.mkfifo(file)
    with pytest.raises(InputError, match="has not ended"):
        read(file)


def test_a_pipe_that_ends_is_read(file):
    def write():
        with suppress(BrokenPipeError):
            file.write_bytes(b"x" * 200_000)

    os.mkfifo(file)
    Thread(target=write, daemon=True).start()
    assert user_files.read_bytes(file, 1) == b"x" * 200_000


def test_characters_that_hide_or_reorder_text_are_spelled_out():
    hidden = "a\u202eb\u2066c\u200bd\u200de\U000e0041\x1b[31m"
    assert printable(hidden) == r"a\u202eb\u2066c\u200bd\u200de\U000e0041"
    honest = "שלום, café\t👩\u200d💻\n"
    assert printable(honest) == honest
