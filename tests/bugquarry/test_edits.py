from hypothesis import given, settings
from hypothesis import strategies as st

from bugquarry.patches import Change
from tests.support import Repository

TEXTS = st.lists(st.sampled_from([b"a\n", b"b\r\n", b"\n", b"\xe9\x0c\n", b"c", b"d\n" * 7]))


def test_undoing_every_hunk_gives_the_base(tmp_path):
    repository = Repository(tmp_path / "project")

    @settings(max_examples=25)
    @given(TEXTS.map(b"".join), TEXTS.map(b"".join))
    def check(before, after):
        commits = [repository.commit("Next", {"a b.py": text}) for text in (before, after)]
        change = Change(repository.path, *commits)
        edits = change.edits(["a b.py"])
        assert len(edits) == (before != after)
        for edit in edits:
            assert edit.undoing(*edit.hunks).encode(errors="surrogateescape") == before

    check()
