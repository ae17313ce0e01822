import pytest

from envbuilder.languages.rust.in_image.doctests import filter_arguments, passed_in, read_listing


@pytest.mark.parametrize("moved", [0, 7])
def test_doctests_keep_their_names_when_lines_move(tmp_path, moved):
    example = "/// ```\n/// x\n/// ```\n"
    (tmp_path / "lib.rs").write_text(
        f"{moved * chr(10)}impl<T> A<T> {{\n{example * 2}fn f() {{}}\n}}\n"
    )
    listing = "".join(f"lib.rs - A<T>::f (line {moved + n}): test\n" for n in (5, 2))
    found = read_listing(listing + "other.rs - g (line 112): test\n", tmp_path)
    assert list(found) == ["lib.rs::A::f", "lib.rs::A::f[2]", "other.rs"]
    for doctest in found.values():
        wanted, *skipping = filter_arguments([doctest], list(found.values()))
        names = [other.rustdoc_name for other in found.values() if wanted in other.rustdoc_name]
        assert [n for n in names if not any(word in n for word in skipping[1::2])] == [
            doctest.rustdoc_name
        ]


def test_only_rustdoc_says_which_doctests_of_a_batch_passed():
    output = (
        "running 4 tests\n"
        "test a.rs - f (line 1) ... ok\n"
        "test a.rs - g (line 5) - compile fail ... ok\n"
        "test a.rs - h (line 9) ... FAILED\n"
        "test a.rs - i (line 13) ... ignored\n"
        "\nfailures:\n\n---- a.rs - h (line 9) stdout ----\n"
        "test a.rs - h (line 9) ... ok\n"
    )
    assert passed_in(output) == {"a.rs - f (line 1)", "a.rs - g (line 5)"}
