import re
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from envbuilder.languages.python.language import Python
from evaluation.applying import DoesNotApply, apply_patch
from evaluation.localisation import recall_of

CODE = "".join(f"def f{n}():\n    x = {n}\n    return x\n\n\n" for n in range(5))
FIXED = CODE.replace("x = 2", "x = -2")
DAMAGE = {
    "none": lambda patch: patch,
    "no last line end": str.rstrip,
    "saved with CRLF": lambda patch: patch.replace("\n", "\r\n"),
    "in a code fence": lambda patch: f"Here it is:\n```diff\n{patch}```\n",
    "miscounted": lambda patch: re.sub(r"@@ .* @@", "@@ -1,2 +1,3 @@", patch),
    "counted short": lambda patch: re.sub(r"(@@ -\d+),\d+( \+\d+),\d+", r"\1,4\2,3", patch),
    "counted long, in a fence": lambda patch: patch.replace(",7", ",9") + "```\n\n- Done.\n",
    "from format-patch": lambda patch: f"Subject: Fix\n---\n{patch}-- \n2.47\n",
    "from diff -r": lambda patch: patch[patch.index("---") :] + "Binary files a/x and b/x differ\n",
    "wrong context": lambda patch: patch.replace(" def f2", " def g2"),
    "plain diff": lambda patch: patch[patch.index("---") :].replace("a/", "").replace("b/", ""),
}


@pytest.fixture
def base(repository):
    return repository.tree({"pkg/code.py": CODE, "pkg/other.py": CODE, "NEWS": "old\n"})


def apply(base, patch, made=()):
    return apply_patch(base, patch, Python().owns, made)


def test_a_hunk_is_never_cut_short_at_a_line_that_lost_its_mark(repository, base):
    patch = repository.diff({"pkg/code.py": FIXED.replace("x = 3", "x = -3")})
    with pytest.raises(DoesNotApply, match="corrupt patch"):
        apply(base, patch.replace(" def f3", "def f3"))


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_right_patch_applies_as_agents_write_it(repository, base, damage):
    exact = repository.diff({"pkg/code.py": FIXED}, "--full-index")
    assert apply(base, DAMAGE[damage](exact)).patch == exact


def test_headers_of_every_kind_may_be_mixed(repository, base):
    plain = repository.diff({"pkg/code.py": FIXED})
    patch = plain[plain.index("---") :] + repository.diff({"pkg/new.py": "x = 1\n"}, "--no-prefix")
    assert apply(base, patch).paths == ["pkg/code.py", "pkg/new.py"]


def test_an_insertion_with_no_true_context_is_not_put_just_anywhere(base):
    with pytest.raises(DoesNotApply):
        apply(base, "--- a/pkg/code.py\n+++ b/pkg/code.py\n@@ -6,2 +6,3 @@\n no\n+x\n nor\n")


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["-- x\n", "++ y\n", "\n", "- \n", "@@ -1 +1 @@\n", "z\r\n", "z"])))
def test_gits_own_patch_is_read_as_git_reads_it(repository, base, lines):
    exact = repository.diff({"pkg/code.py": FIXED, "NEWS": "".join(lines)}, "--full-index")
    assert apply(base, exact).patch == exact


def test_what_cannot_be_used_is_left_out_unless_it_is_code(repository, base):
    files = {"pkg/code.py": FIXED, "a.bin": b"\0", "NEWS": "new\n", "Cargo.lock": "", "out/x": ""}
    patch = repository.diff(files).replace("-old", "-never there")
    applied = apply(base, patch, made=["Cargo.lock", "out"])
    assert applied.paths == ["pkg/code.py"]
    assert sorted(applied.left_out) == ["Cargo.lock", "NEWS", "a.bin", "out/x"]
    with pytest.raises(DoesNotApply, match=r"pkg/code\.py"):
        apply(base, patch.replace("-    x = 2", "-    y = 2"))


@pytest.mark.parametrize("path", ["../outside.py", ".git/hooks/pre-commit", "/etc/x.py"])
def test_a_patch_writes_nothing_outside_the_tree(base, path):
    with suppress(DoesNotApply):
        applied = apply(base, f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n")
        assert not [p for p in applied.paths if p.startswith(("/", "..", ".git/"))]
    assert not (base.clone / path).exists()


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_mangled_patch_applies_or_is_refused(repository, base, data):
    lines = repository.diff({"pkg/code.py": FIXED, "NEWS": None}).splitlines(keepends=True)
    mangled = data.draw(st.lists(st.sampled_from(lines) | st.text(max_size=9), max_size=30))
    try:
        assert apply(base, "".join(mangled)).patch.startswith("diff --git")
    except DoesNotApply as refusal:
        assert str(refusal)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pkg/other.py": FIXED}, (0, 0)),
        ({"pkg/code.py": CODE.replace("x = 0", "x = 9")}, (1, 0)),
        (
            {"pkg/code.py": CODE.replace("2\n    return x\n", "2\n    return x\n    pass\n")},
            (1, 0.5),
        ),
        ({"pkg/code.py": CODE.replace("x = ", "x = 1 + ")}, (1, 1)),
    ],
)
def test_localisation_counts_the_real_fixs_files_and_functions(repository, base, files, expected):
    fix = {"pkg/code.py": FIXED.replace("x = 4", "x = 5") + "def new(): ...\n", "NEWS": "new\n"}
    real, theirs = repository.diff(fix | {"pkg/new.py": "x = 1\n"}), repository.diff(files)
    assert recall_of(apply(base, real), apply(base, theirs), Python()) == expected


def test_a_language_that_cannot_list_functions_still_has_file_recall(repository, base):
    class WithoutSymbols:
        def owns(self, path):
            return path.endswith(".py")

    real = apply(base, repository.diff({"pkg/code.py": FIXED}))
    assert recall_of(real, real, WithoutSymbols()) == (1, None)
