"""Adding a synthesized test to a Rust project."""

from bugquarry.config_files import Table, table
from bugquarry.paths import join
from envbuilder.languages.protocols import PlacedTest, Split
from envbuilder.languages.rust.selection import select_targets


def place_test(split: Split, text: str) -> PlacedTest:
    """Return the files that add a test as an integration test, which sees what users see."""
    fix = split.change.fix
    package = select_targets(split).tested_packages()[0]
    name = f"issue_{fix.commit[:8]}"
    path = join(package.folder, f"tests/{name}.rs")
    files = {path: text}
    if not _discovers_tests(package.manifest):
        manifest_path = join(package.folder, "Cargo.toml")
        manifest = (fix.read_bytes(manifest_path) or b"").decode(errors="replace")
        files[manifest_path] = f'{manifest}\n[[test]]\nname = "{name}"\npath = "tests/{name}.rs"\n'
    return PlacedTest(path, f"{package.name}/test/{name}", files)


def _discovers_tests(manifest: Table) -> bool:
    """Return whether Cargo finds a new file in `tests/`. In edition 2015, `[[test]]` stops it."""
    package = table(manifest, "package")
    by_default = "test" not in manifest or package.get("edition", "2015") != "2015"
    return bool(package.get("autotests", by_default))
