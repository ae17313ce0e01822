import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from bugquarry.settings import Settings
from envbuilder.languages.rust.in_image.inline_tests import replace_inline_tests
from envbuilder.languages.rust.splitting import same_program, split_text
from tests.support import Repository, crate
from verifier.triage.rules import Rejected, read_fix

# Each item has a name and a version. Whatever belongs to the tests says "probe".
ITEMS = [
    "fn {name}() -> u8 {{ {version} }}\n",
    "\n// A note.\n#[inline]\npub fn {name}() {{\n    f({version}); // }}\n}}\n",
    'const {name}: &str = r#"#[test] fn x() {{ {version} "#;\n',
    "#[cfg(any(test, unix))]\nstruct {name}(u{version});\n",
    "#[test]\nfn {name}() {{ probe({version}); }}\n",
    "\n/// Why.\n#[tokio::test]\nasync fn {name}() {{ probe('}}', {version}) }} // é\n",
    "#[cfg(all(test, unix))]\nmod {name} {{\n    use probe::v{version};\n}}\n",
    "#[cfg(test)] use probe::{name}::v{version};\n",
    "proptest! {{\n    #[test]\n    fn {name}(x in 0..{version}) {{ probe(x) }}\n}}\n",
]
VERSIONS = st.integers(0, 2)
SLOTS = st.lists(st.tuples(st.sampled_from(ITEMS), VERSIONS, VERSIONS), max_size=6)


@st.composite
def versions_of_a_file(draw):
    """Version 0 of an item is its absence."""
    outer, inner = draw(SLOTS), draw(SLOTS)
    documented = draw(st.tuples(VERSIONS, VERSIONS))
    line_end, last = draw(st.sampled_from(["\n", "\r\n"])), draw(st.sampled_from(["", "\n"]))

    def items(slots, side):
        return [
            form.format(name=f"n{number}", version=versions[side])
            for number, (form, *versions) in enumerate(slots)
            if versions[side]
        ]

    def file(side):
        example = f"/// ```\n/// probe({documented[side]});\n/// ```\n" * bool(documented[side])
        nested = f"\n{example}mod inner {{\n{''.join(items(inner, side))}\n}}\n"
        parts = draw(st.permutations([*items(outer, side), nested]))
        return ("//! A crate.\n" + "".join(parts).rstrip() + last).replace("\n", line_end)

    return file(0), file(1)


def probes(text):
    return sorted(part.split()[0] for part in text.split("probe")[1:])


@examples(max_examples=400)
@given(versions_of_a_file())
def test_each_half_has_one_sides_tests_and_joined_they_give_the_fix(versions):
    before, after = versions
    halves = split_text("src/lib.rs", before, after)
    assert replace_inline_tests("src/lib.rs", halves.fixed, halves.inline_tests) == after
    assert (probes(halves.fixed), probes(halves.tested)) == (probes(before), probes(after))
    assert "inline" not in str(halves.inline_tests)


@examples(max_examples=300)
@given(*[st.lists(st.sampled_from([*ITEMS[3:5], *'{}"\n;#[]', "///", "/*", "mod a"]))] * 2)
def test_text_that_does_not_parse_is_never_split_wrongly(before, after):
    before, after = "".join(before), "".join(after)
    halves = split_text("a.rs", before, after)
    assert (
        halves is None or replace_inline_tests("a.rs", halves.fixed, halves.inline_tests) == after
    )


@examples(max_examples=20)
@given(versions=versions_of_a_file())
def test_both_patches_apply_to_the_base_and_give_the_fixs_tree(tmp_path_factory, versions):
    repository = Repository(tmp_path_factory.mktemp("split") / "r")
    base = repository.commit("Base", {"Cargo.toml": crate("a"), "src/lib.rs": versions[0]})
    files = {
        "Cargo.toml": crate("a", tail='[dev-dependencies]\nprobe = "1"\n[features]\nx = []\n'),
        "src/lib.rs": versions[1],
        "src/new.rs": "fn new() {}\n#[test]\nfn t() { probe() }\n",
        "tests/t.rs": "#[test]\nfn t() { probe() }\n",
    }
    candidate = repository.fix(files)
    fix = read_fix(candidate, Settings())
    repository.git("reset", "--quiet", "--hard", base)
    repository.git("apply", "--check", stdin=fix.test_patch.encode())
    repository.git("apply", stdin=fix.patch.encode())
    assert probes((repository.path / "src/lib.rs").read_bytes().decode()) == probes(versions[0])
    assert "probe" not in (repository.path / "Cargo.toml").read_text()
    repository.git("apply", "--include=tests/*", stdin=fix.test_patch.encode())
    for name, inline_tests in fix.test_spec.inline_tests.items():
        file = repository.path / name
        file.write_bytes(
            replace_inline_tests(name, file.read_bytes().decode(), inline_tests).encode()
        )
    repository.git("add", "--all")
    expected = repository.git("rev-parse", f"{candidate.fix_commit}^{{tree}}")
    assert repository.git("write-tree") == expected


def test_hidden_tests_replace_a_solvers_own_wherever_the_code_has_moved():
    before = "fn f() {}\n#[cfg(test)]\nmod tests {}\n"
    inline_tests = split_text(
        "a.rs", before, before.replace("s {}", "s { fn hidden() {} }")
    ).inline_tests
    solved = "mod tests { fn forged() {} }\nfn g() {}\n#[test]\nfn own() {}\nfn f() { g() }"
    assert replace_inline_tests("a.rs", solved, inline_tests) == (
        "#[cfg(test)]\nmod tests { fn hidden() {} }\nfn g() {}\nfn f() { g() }"
    )


@pytest.mark.parametrize(
    "after",
    [
        "#[cfg(test)]\nfn now() {}\n",
        "#[cfg(not(test))]\nfn now() {}\n#[cfg(test)]\nfn now() { 1 }\n",
        "fn now() {}\n/// ```\n/// later();\n/// ```\nfn later() {}\n",
        "/// ```text\n/// prose\n/// ```\nfn now() {}\n",
    ],
)
def test_what_the_base_has_no_place_for_stays_with_the_fix(after):
    halves = split_text("a.rs", "fn now() {}\n", after)
    assert (halves.fixed, halves.tested) == (after, "fn now() {}\n")


def test_comments_mean_nothing_unless_a_macro_reads_them():
    assert same_program("/// a\nfn f() { 1 }", "/// b\nfn f() {\n 1 // c\n}")
    assert not same_program('fn f() { "a b" }', 'fn f() { "a  b" }')
    assert not same_program("use clap;\n/// a\nstruct S;", "use clap;\n/// b\nstruct S;")


def test_a_change_to_inline_tests_alone_is_filtered(repository, settings):
    repository.commit("Base", {"Cargo.toml": crate("a"), "src/lib.rs": "fn f() {}\n"})
    with pytest.raises(Rejected, match="only tests"):
        read_fix(repository.fix({"src/lib.rs": "fn f() {}\n#[test]\nfn t() {}\n"}), settings)


TEST = "#[test]\nfn t() {}\n"
LIBRARY = (
    '#[cfg(test)]\n#[path = "lib_tests.rs"]\nmod checks;\nmod util;\n'
    "pub mod test { fn api() {}\n#[test]\nfn t() {}\n}\n"
    "cfg_if! { fn f() {} #[test] fn t() {} }\n"
    "macro_rules! case { ($n:ident) => { #[test] fn $n() {} } }\n"
    '#[test]\nfn reads() { include_str!("data/x.txt"); }\n'
)
UTIL = "".join(f"fn f{n}() {{}}\n" for n in range(20))
DEV = '[dev-dependencies]\nlog = "1"\n'
SHARED = "[workspace.dependencies]\n"


@pytest.mark.parametrize(
    ("files", "side"),
    [
        ({"src/lib_tests.rs": "use MARK;\n"}, "test_patch"),
        ({"src/data/x.txt": "MARK"}, "test_patch"),
        ({"src/lib.rs": LIBRARY + "case!(MARK);\n"}, "test_patch"),
        (
            {"Cargo.toml": crate("a", DEV + "MARK.workspace = true\n" + SHARED + 'MARK = "1"\n')},
            "test_patch",
        ),
        ({"src/lib.rs": LIBRARY.replace("api() {}", "api() { MARK }")}, "patch"),
        ({"src/lib.rs": LIBRARY.replace("f() {}", "f() { MARK }")}, "patch"),
        ({"src/util.rs": None, "src/util/mod.rs": UTIL + "#[test]\nfn MARK() {}\n"}, "patch"),
        ({"Cargo.toml": crate("a", '[dependencies]\nlog = "1" # MARK\n' + SHARED)}, "patch"),
    ],
)
def test_no_part_of_the_fix_is_taken_for_a_test_nor_the_reverse(repository, settings, files, side):
    base = {"src/lib.rs": LIBRARY, "src/util.rs": UTIL, "src/lib_tests.rs": TEST}
    repository.commit("Base", base | {"Cargo.toml": crate("a", DEV + SHARED)})
    fix = read_fix(repository.fix({"src/util.rs": UTIL + "fn new() {}\n"} | files), settings)
    assert {name for name in ("patch", "test_patch") if "MARK" in getattr(fix, name)} == {side}
    assert side == "test_patch" or not fix.test_patch


def test_tests_that_only_the_fix_brings_are_not_run(repository, settings):
    repository.commit("Base", {"Cargo.toml": crate("a"), "src/lib.rs": ""})
    files = {"src/lib.rs": f"mod inner {{\n{TEST}}}\nmod new;\n{TEST}", "src/new.rs": TEST}
    test_spec = read_fix(repository.fix(files), settings).test_spec
    assert (test_spec.touched, test_spec.excluded) == (
        ["a/lib::t"],
        ["a/lib::inner::t", "a/lib::new"],
    )
