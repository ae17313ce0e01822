from hypothesis import given, settings
from hypothesis import strategies as st

from bugquarry.patches import Change, measure
from tests.support import Repository

NAMES = ["a.py", "b c.txt", "é/ü.py", "tests/t.py", 'q"uote', "[x]*.py", "-dash", ":(top)"]
LINES = [b"one\n", b"two\r\n", b"\0\1\2", b"caf\xe9\n", b"diff --git a/x b/x\n", b"end", b"\r"]
CONTENT = st.lists(st.sampled_from(LINES), max_size=5).map(b"".join)
FILES = st.dictionaries(st.sampled_from(NAMES), CONTENT, max_size=5)


@settings(max_examples=30)
@given(before=FILES, after=FILES, tests=st.sets(st.sampled_from(NAMES)))
def test_the_two_halves_of_any_split_give_the_fix(tmp_path_factory, before, after, tests):
    repository = Repository(tmp_path_factory.mktemp("split") / "r")
    base = repository.commit("Base", before)
    fix = repository.commit("Fix", dict.fromkeys(before) | after)
    change = Change(repository.path, base, fix)
    paths = set(change.paths)
    halves = [change.patch(sorted(half)).encode() for half in (paths & tests, paths - tests)]
    for order in (halves, halves[::-1]):
        repository.git("reset", "--quiet", "--hard", base)
        for patch in filter(None, order):
            repository.git("apply", "--index", stdin=patch)
        assert repository.git("write-tree") == repository.git("rev-parse", f"{fix}^{{tree}}")


def test_a_line_that_looks_like_a_header_counts_as_a_line(repository):
    repository.commit("Base", {"a.txt": "-- a\nsame\n"})
    change = Change.of(repository.fix({"a.txt": "++ b\nsame\n", "b.txt": "new\n"}))
    assert measure(change.patch(["a.txt", "b.txt"])) == (2, 2, 3)
