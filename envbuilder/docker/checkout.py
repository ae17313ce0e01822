"""Copying one commit, with nothing else of its history, into a container or out of one."""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

from bugquarry.errors import TransientError
from bugquarry.git import GitError, Tree, git, init_bare, split_paths
from bugquarry.templates import render
from envbuilder.docker.recipe import CHECKOUT_FOLDER, REPOS_FOLDER, TESTBED
from envbuilder.docker.sandbox import SCRATCH, Sandbox

IGNORE_INSTALLED_FILES = (
    "git ls-files -z --others --directory | tr '\\0' '\\n'"
    " | sed 's,[[*?\\\\ ],\\\\&,g; s,^,/,' >>.git/info/exclude\n"
    f"if [ -d {REPOS_FOLDER} ]; then git ls-files -sz | grep -z ^160000 | cut -zf2-"
    " | tar -cf .git/submodules.tar --null --verbatim-files-from -T -; fi\n"
)
"""A script that makes git ignore the files that an install has made in the checkout.

They then survive a harness's `git clean`, and are not taken for part of a patch. Git does not
look inside a submodule, so the script keeps a copy from which the runner can restore those.
"""


def checkout_script(commit: str) -> str:
    """Return the script that turns what `send_checkout` sent into a repository in /testbed."""
    return render(
        "envbuilder.docker",
        "checkout.sh.j2",
        commit=commit,
        sent=CHECKOUT_FOLDER,
        repos=REPOS_FOLDER,
        testbed=TESTBED,
    )


def send_checkout(sandbox: Sandbox, tree: Tree) -> None:
    """Copy a commit's objects into a sandbox, for `checkout_script` to unpack."""
    with TemporaryDirectory() as folder:
        write_checkout(tree, Path(folder))
        sandbox.put({f"checkout/{file.name}": file for file in Path(folder).iterdir()})


def write_checkout(tree: Tree, folder: Path) -> None:
    """Write a pack of the commit's objects, and the paths of files that a partial clone lacks."""
    entries = _entries(tree)
    root = git(tree.clone, "rev-parse", f"{tree.commit}^{{tree}}").strip()
    objects = {tree.commit.encode(), root, *entries.values()}
    missing: set[bytes] = set()
    try:
        _pack(tree.clone, objects, folder)
    except GitError:
        found = git(tree.clone, "rev-list", "--objects", "--missing=print", root.decode())
        missing = {line[1:] for line in found.splitlines() if line.startswith(b"?")}
        _pack(tree.clone, objects - missing, folder)
    absent = [path + b"\0" for path, object_id in entries.items() if object_id in missing]
    (folder / "absent").write_bytes(b"".join(absent))


def _entries(tree: Tree) -> dict[bytes, bytes]:
    """Return the object id of each file and folder of a commit, by path. Submodules have none."""
    entries = {}
    for line in git(tree.clone, "ls-tree", "-rtz", tree.commit).split(b"\0")[:-1]:
        details, _, path = line.partition(b"\t")
        _, kind, object_id = details.split()
        if kind != b"commit":
            entries[path] = object_id
    return entries


def copy_checkout(sandbox: Sandbox, commit: str, folder: Path) -> tuple[Tree, list[str]]:
    """Copy an image's commit to a bare repository in `folder`.

    Returns that commit, and the paths that the image's install added to its checkout.
    Only objects travel, and git checks their hashes: no setting or hook of the image does.
    """
    done = sandbox.run(
        f"cd {TESTBED}; git ls-files -z --others --directory >{SCRATCH}/made\n"
        f"echo {shlex.quote(commit)} | git pack-objects -q --revs --window=0"
        f" --missing=allow-any --stdout >{SCRATCH}/objects.pack",
        sandbox.docker.settings.run_timeout,
    )
    if done.status != 0:
        raise TransientError(f"The image's checkout cannot be read: {done.output[-300:]}")
    init_bare(folder, commit)
    sandbox.get("objects.pack", folder / "objects/pack/base.pack")
    git(folder, "index-pack", "objects/pack/base.pack")
    (folder / "shallow").write_text(f"{commit}\n")
    sandbox.get("made", folder / "made")
    made = split_paths((folder / "made").read_bytes())
    return Tree(folder, commit), [path.rstrip("/") for path in made]


def _pack(clone: Path, objects: set[bytes], folder: Path) -> None:
    with (folder / "objects.pack").open("wb") as pack:
        names = b"\n".join(sorted(objects)) + b"\n"
        git(clone, "pack-objects", "--stdout", "--window=0", "--quiet", stdin=names, stdout=pack)
