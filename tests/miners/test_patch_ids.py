from textwrap import indent

import pytest

from miners.dedup.patch_ids import is_same_fix, patch_ids

CLASS = "class NAME:\n    def close(self):\n        self.open = VALUE\n"
WITH_CONFIG = CLASS.replace(":\n", ":\n    class Config:\n        frozen = False\n", 1)
IMPL = "impl Drop for NAME {\n    fn drop(&mut self) {\n        self.open = VALUE;\n    }\n}\n"


@pytest.mark.parametrize(
    ("file", "start", "block"),
    [
        ("m.py", "", CLASS),
        ("m.py", "", WITH_CONFIG),
        ("m.py", "class Outer:\n", indent(CLASS, "    ")),
        ("m.rs", "", IMPL),
        ("m.rs", "mod inner {\n", indent(IMPL, "    ")),
        ("m.rs", "", "pub(crate) fn NAME() {\n    open(VALUE);\n}\n"),
    ],
)
def test_a_small_change_is_one_fix_only_in_one_place(repository, file, start, block):
    def commit(**values):
        blocks = (block.replace("NAME", n).replace("VALUE", str(v)) for n, v in values.items())
        return repository.commit("Change", {file: start + "".join(blocks)})

    broken = commit(Reader=1, Writer=1)
    half = commit(Reader=0, Writer=1)
    whole = commit(Reader=0, Writer=0)
    backport = (commit(Other=1, Writer=1), commit(Other=1, Writer=0))
    reader, writer, copy = patch_ids(repository.path, [(broken, half), (half, whole), backport])
    assert not is_same_fix(reader, writer)
    assert is_same_fix(writer, copy)
