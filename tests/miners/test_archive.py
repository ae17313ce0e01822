import gzip
import zlib
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugquarry.errors import InputError, TransientError
from bugquarry.records import ArchiveHour
from bugquarry.web import web_client
from miners.archive import hours
from miners.archive.lines import MAX_LINE_BYTES
from tests.stand_ins.archive import early_merge, event, full_merge, lines, merge
from tests.stand_ins.server import Response
from tests.support import outside_data

HOUR = datetime(2026, 3, 4, 5, tzinfo=UTC)
H = timedelta(hours=1)
MANY = lines(merge(f"acme/r{n}", actor=f"{n * 7919:x}") for n in range(3000))


def counts(data):
    hour = hours.read_hour(HOUR, [data]).hour
    return hour.status, hour.events, hour.merged_prs, hour.bad_lines


def test_merges_are_counted_in_every_layout_and_duplicates_too():
    trimmed_closing = event("a/b", "PullRequestEvent", action="closed", pull_request={"number": 1})
    odd = [{"type": "GistEvent", "payload": {"issue": []}}, event("a/b", issue=7)]
    events = [early_merge("a/b", None), full_merge("a/b", "C"), merge("a/b"), merge("a/b")]
    events += [full_merge("a/b", "C", merged=False), trimmed_closing, *odd]
    assert counts(gzip.compress(lines(events))) == ("read", 8, 4, 0)


@pytest.mark.parametrize(
    ("name", "events", "merges"),
    [
        ("2012-06-14-15", 5313, 52),
        ("2015-01-01-1", 7426, 89),
        ("2019-11-27-3.first100", 100, 2),
        ("2022-08-17-15.eventsapi", 150, 1),
        ("2026-10-06-15.excerpt", 21, 2),
    ],
)
def test_real_hours_whole_and_damaged(name, events, merges):
    packed = outside_data(f"gharchive/{name}.json.gz").read_bytes()
    assert counts(packed) == ("read", events, merges, 0)
    rows = gzip.decompress(packed).splitlines()
    rows[1], rows[2], rows[-1] = rows[1][:40], rows[2] + b"\0" * 512, rows[-1][:-9]
    assert counts(gzip.compress(b"\n".join(rows), 1)) == ("damaged", events - 2, merges, 2)
    half = packed[: len(packed) // 2]
    assert counts(half)[1::2] == (zlib.decompressobj(31).decompress(half).count(b"\n"), 1)


ONE = lines([merge("a/b")])


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"", ("damaged", 0, 0, 0)),
        (gzip.compress(b""), ("damaged", 0, 0, 0)),
        (gzip.compress(ONE + ONE[:30]), ("damaged", 1, 1, 1)),
        (gzip.compress(ONE + b"\0" * 99 + b"\n" + ONE), ("damaged", 2, 2, 1)),
        (gzip.compress(ONE[:-1] + b"\0" * 99 + ONE), ("read", 2, 2, 0)),
        (gzip.compress(b'[]\n7\n{}\n{"type": 1}\n' + b"[" * 9999), ("damaged", 0, 0, 5)),
        (gzip.compress(ONE.replace(b"someone", b"\\ud800\xff")), ("read", 1, 1, 0)),
        (gzip.compress(b"x" * (2 * MAX_LINE_BYTES) + b"\n" + ONE), ("damaged", 1, 1, 1)),
        (gzip.compress(ONE) + gzip.compress(ONE) + b"\0\0", ("read", 2, 2, 0)),
        (gzip.compress(MANY)[:-8] + b"checksum", ("damaged", 3000, 3000, 0)),
        (b"\xef\xbb\xbf" + ONE.replace(b"\n", b"\r\n\r\n"), ("read", 1, 1, 0)),
    ],
    ids=range(11),
)
def test_a_damaged_hour_gives_what_it_has_and_counts_the_rest(data, expected):
    assert counts(data) == expected


@given(st.data(), st.lists(st.text(max_size=20), min_size=1, max_size=30), st.integers(1, 200))
def test_a_cut_file_gives_every_line_before_the_cut(data, actors, chunk):
    text = lines(merge("a/b", actor) for actor in actors)
    packed = gzip.compress(text, compresslevel=0)  # Stored, so that the cut's place is known.
    cut = data.draw(st.integers(2, len(packed) - 1))
    chunks = [packed[at : min(at + chunk, cut)] for at in range(0, cut, chunk)]
    hour = hours.read_hour(HOUR, chunks).hour
    arrived = text[: max(0, cut - 15)].split(b"\n")
    assert hour.events == sum(line in text.split(b"\n") for line in arrived if line)
    assert (hour.events + hour.bad_lines, hour.whole) == (sum(map(bool, arrived)), False)


def test_a_large_file_that_turns_corrupt_gives_every_line_before_that():
    text = lines(merge("a/b", f"{n * 7919**9:x}") for n in range(60_000))
    packer = zlib.compressobj(1, wbits=31)
    packed = packer.compress(text) + packer.flush(zlib.Z_FULL_FLUSH)
    assert len(packed) > 1 << 20
    assert counts(packed + b"\xff" * 99) == ("damaged", 60_000, 60_000, 0)


@given(st.binary(max_size=200), st.booleans())
def test_no_bytes_raise(data, packed):
    assert counts(b"\x1f\x8b" * packed + data)[0] == "damaged"


def test_hints_rank_topic_and_people_above_noise():
    events = [event("solo/diary", "IssuesEvent", "solo")] * 50
    events += [event("ci/noise", "IssuesEvent", "runner[bot]"), full_merge("web/agent-ui", "CSS")]
    events += [event("many/stars", actor=name) for name in "abc"]
    events += [merge("acme/llm-kit"), early_merge("old/crate-less", "Rust"), event("bad/na me")]
    ranked = [hint.repo for hint in hours.read_hour(HOUR, [lines(events)]).hints]
    assert ranked == ["old/crate-less", "acme/llm-kit", "many/stars", "solo/diary"]


def known(age, status):
    return ArchiveHour(hour=HOUR - age * H, status=status, whole=status == "read")


@pytest.mark.parametrize(
    ("recorded", "since", "until", "ages"),
    [
        ([], None, None, [1]),
        ([known(1, "read")], None, None, []),
        ([known(90, "missing"), known(30, "late"), known(4, "read")], None, None, [3, 2, 1, 30]),
        ([known(40, "damaged"), known(5, "damaged"), known(1, "read")], None, None, [5]),
        ([known(9000, "read")], None, None, [1]),
        ([known(90, "missing"), known(89, "read")], HOUR - 91 * H, HOUR - 87 * H, [91, 90, 88]),
    ],
)
def test_which_hours_are_due(recorded, since, until, ages):
    due = hours.due_hours(recorded, HOUR + timedelta(minutes=10), since, until)
    assert due == [HOUR - age * H for age in ages]


def download(archive, age=1):
    with web_client() as client:
        return hours.download(client, archive.url, HOUR, HOUR + age * H).hour


def test_an_absent_hour_is_late_and_then_missing(archive):
    assert [download(archive, age).status for age in (1, 25)] == ["late", "missing"]
    assert archive.requests[0].path == "/2026-03-04-5.json.gz"
    assert archive.requests[0].headers["User-Agent"].startswith("bugquarry/")


def test_a_download_that_breaks_off_is_tried_again_and_else_kept(archive):
    whole = gzip.compress(MANY)
    cut = Response(200, whole[: len(whole) // 2], {"Content-Length": len(whole)})
    archive.files["/mirror"] = whole
    archive.script = [cut, Response(503), Response(302, headers={"Location": "/mirror"})]
    assert (download(archive).events, archive.script) == (3000, [])
    archive.script = [cut] * 3
    hour = download(archive)
    assert (hour.status, hour.whole, 0 < hour.events < 3000) == ("damaged", False, True)


def test_an_outage_is_not_a_missing_hour(archive):
    archive.script = [Response(200, b"<html>", {"Content-Type": "text/html"})] * 3
    with pytest.raises(TransientError, match="archive_url"):
        download(archive, 99)


def test_a_file_is_known_by_its_name(tmp_path):
    assert hours.hour_of(tmp_path / "2026-03-04-05.excerpt (1).json.gz") == HOUR
    for name in ("events.json.gz", "2026-03-04-24.json.gz"):
        with pytest.raises(InputError, match="Name it as GH Archive does"):
            hours.hour_of(tmp_path / name)
