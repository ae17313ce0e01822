from envbuilder.languages.rust.skeleton import skeleton_of
from tests.support import crate


def test_a_skeleton_holds_only_what_decides_dependencies(repository):
    manifest = crate("a", tail='description = "secret"\n[dependencies]\nb = { path = "b" }\n')
    tree = repository.tree({"Cargo.toml": manifest, "b/Cargo.toml": crate("b"), "c/Cargo.toml": ""})
    skeleton = skeleton_of(tree, "", "1.60.0")
    assert list(skeleton.manifests) == ["", "b"]
    assert "secret" not in str(skeleton)
