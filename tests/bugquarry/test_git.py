"""Running git: as it is on macOS, as Git 3 will be, and with no process left behind."""

import ast
import pickle
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bugquarry.cpu_time import measuring_cpu
from bugquarry.git import Tree, git, init_bare, posix_pattern, resolve_commit
from bugquarry.patches import Change
from bugquarry.settings import Settings
from envbuilder.docker.checkout import write_checkout
from envbuilder.languages.rust.language import _TEST_ATTRIBUTE
from miners.clones.opening import newest_files, open_repo, open_source
from miners.clones.saved_bases import find_saved_base, save_base
from miners.dedup.patch_ids import patch_ids
from miners.history import find_fixes
from miners.languages import profile_of
from miners.samples import unpack_samples
from tests.stand_ins.github_git import GitHost
from tests.support import ROOT, Repository
from verifier.triage.rules import triage_candidate

GIT_3 = """
[init]
defaultObjectFormat = sha256
defaultRefFormat = reftable
[safe]
bareRepository = explicit
[core]
ignoreCase = true
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    file = tmp_path / "gitconfig"
    file.write_text(GIT_3)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(file))
    return file


@pytest.fixture
def served(tmp_path):
    with GitHost(tmp_path) as host:
        yield Settings(home=tmp_path / "home", clone_url=f"{host.url}/{{name}}")


@pytest.mark.parametrize("hashing", ["sha1", "sha256"])
def test_a_fix_is_fetched_read_and_kept_under_git_3(config, served, repository, tmp_path, hashing):
    shutil.rmtree(repository.path / ".git")
    repository.git("init", "--initial-branch=main", f"--object-format={hashing}")
    repository.commit("Start", {"a.py": "x = 0\n"})
    fix = repository.commit("Fix", {"a.py": "x = 1\n"})
    with newest_files("acme/project", served) as tree:
        assert tree.read("a.py") == "x = 1\n"
    for source in ("acme/project", "acme/project", str(repository.path)):
        (found,) = find_fixes(open_source(source, served))
        change = Change.of(found)
        assert all(patch_ids(change.clone, [(found.base_commit, fix)]))
        with change.rewritten(change.base, {"A.py": "x = 2\n"}) as other:
            assert other.paths == ["A.py"]
        write_checkout(change.base, tmp_path)
        save_base(served.home, found.repo, change.base)
        kept = find_saved_base(served.home, found.repo, found.base_commit)
        assert Tree(kept, found.base_commit).read("a.py") == "x = 0\n"


def test_clones_from_before_git_3_stay_whole(config, served, repository):
    config.write_text("")
    commits = [repository.commit(f"Set {n}", {"a.py": f"x = {n}\n"}) for n in range(2)]
    clone = open_repo("acme/project", served).path
    save_base(served.home, "acme/project", Tree(clone, commits[0]))
    config.write_text(GIT_3)
    save_base(served.home, "acme/project", Tree(clone, commits[1]))
    assert all(find_saved_base(served.home, "acme/project", commit) for commit in commits)
    newest = repository.commit("More", {})
    assert resolve_commit(open_repo("acme/project", served).path, "HEAD") == newest


def test_an_empty_clone_with_the_wrong_hash_is_made_again(config, served, repository):
    head = repository.commit("Start", {"a.py": ""})
    clone = open_repo("acme/project", served).path
    shutil.rmtree(clone)
    clone.mkdir()
    init_bare(clone, "0" * 64)
    assert resolve_commit(open_repo("acme/project", served).path, "HEAD") == head


def test_the_samples_are_the_same_under_git_3(config, settings, tmp_path):
    found = []
    for text in ("", GIT_3):
        config.write_text(text)
        clones = [open_source(str(path), settings) for path in unpack_samples(tmp_path / "demo")]
        found.append([triage_candidate(find_fixes(clone)[0], settings) for clone in clones])
    assert found[0] == found[1]
    assert git(clones[0].path, "rev-parse", "--show-object-format") == b"sha1\n"


@pytest.mark.parametrize("pattern", [r"a\b", r"\s*a", r"\w", r"[\d]", r"\<a", r"(a)\1", "(?:a)"])
def test_a_pattern_that_posix_does_not_have_is_refused_on_every_system(tmp_path, pattern):
    with pytest.raises(ValueError, match="POSIX has no"):
        Tree(tmp_path, "HEAD").grep(pattern, "*")


def test_escaped_punctuation_is_posix():
    assert posix_pattern(r"\[a\.b\(?\\b") == r"\[a\.b\(?\\b"


def test_patterns_reach_git_only_by_way_of_that_check():
    takes_pattern = re.compile(r"grep$|-[GSLI]|--(grep|author|pickaxe|word-diff-regex)|.*funcname")
    users = set()
    for file in ROOT.glob("[!.]*/**/*.py"):
        text = file.read_text()
        if file.is_relative_to(ROOT / "tests") or not re.search(r"\b(run_)?git\(", text):
            continue
        strings = (node.value for node in ast.walk(ast.parse(text)) if type(node) is ast.Constant)
        if any(takes_pattern.match(each) for each in strings if isinstance(each, str)):
            users.add((file.name, "posix_pattern(" in text))
    assert users == {("git.py", True), ("patch_ids.py", True)}


def test_the_gates_find_whole_words(repository):
    code = "import openai\nimport mcpx\nif x:\n\tfrom langchain_core.a import b\nimport dspy, os\n"
    rust = {"a.rs": "#[tokio::test]\n", "b.rs": "#[testing]\n", "c.rs": "#[test_case(1)]\n"}
    tree = repository.tree({"a.py": code} | rust)
    assert profile_of("acme/project", "", tree).providers == ["dspy", "langchain_core", "openai"]
    assert [path for path, _ in tree.grep(_TEST_ATTRIBUTE, "*.rs")] == ["a.rs", "c.rs"]


def running_readers(folder):
    """The command lines of every `git cat-file` on a repository in this folder."""
    listed = subprocess.check_output(["ps", "-eww", "-o", "args="], text=True).splitlines()
    return [line for line in listed if "cat-file" in line and str(folder) in line]


def test_one_process_reads_every_file_and_ends_with_the_last_tree(repository, tmp_path):
    files = {"a": b"", "odd\nname\t": b"\0\xff\n", "big": b"x\n" * 200_000}
    first = repository.tree(files)
    second = repository.tree({"a": "new"})
    other = Repository(tmp_path / "other").tree({"a": "other"})
    assert {path: first.read_bytes(path) for path in first.paths} == files
    in_turn = [second.read("a"), other.read("a"), second.read_bytes("a")]
    assert in_turn == ["new", "other", b"new"]
    assert len(running_readers(tmp_path)) == 1
    copy = pickle.loads(pickle.dumps(second))
    assert copy.read_bytes("big") == files["big"]
    del first, second, other, copy
    assert running_readers(tmp_path) == []


def test_a_reader_ends_with_its_stage_though_a_cache_keeps_the_tree(repository, tmp_path):
    tree = repository.tree({"a": "a", "b": "b"})
    with measuring_cpu():
        assert tree.read("a") == "a"
    assert running_readers(tmp_path) == []
    assert tree.read("b") == "b"


def test_a_file_that_cannot_be_read_does_not_spoil_the_next(repository, monkeypatch):
    monkeypatch.setattr("bugquarry.git.MAX_FILE_BYTES", 100)
    repository.commit("Start", {"large": "x\n" * 99, "lost": "lost", "small": "small"})
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},submodule")
    tree = Tree(repository.path, repository.git("write-tree"))
    lost = repository.git("rev-parse", "HEAD:lost")
    (repository.path / ".git/objects" / lost[:2] / lost[2:]).unlink()
    for path in ("large", "lost", "submodule", "absent"):
        assert (tree.read_bytes(path), tree.read_bytes("small")) == (None, b"small")


def test_threads_read_one_tree_side_by_side(repository):
    files = {f"file{number}": b"%d\n" % number * 9000 for number in range(60)}
    tree = repository.tree(files)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(tree.read_bytes, files)) == list(files.values())


def test_the_cpu_time_of_git_is_charged_to_the_thread_that_ran_it(repository, monkeypatch):
    charges = []

    def charge(seconds):
        charges.append((threading.current_thread(), seconds))

    monkeypatch.setattr("bugquarry.git_process.charge_cpu", charge)
    tree = repository.tree({"a": "a"})
    reading = threading.Thread(target=lambda: Tree(tree.clone, tree.commit).read("a"))
    reading.start()
    reading.join()
    assert [thread for thread, seconds in charges if seconds > 0] == [reading, reading]
