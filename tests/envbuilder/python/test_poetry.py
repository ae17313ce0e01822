import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from envbuilder.languages.python import poetry


@given(st.tuples(*[st.integers(0, 3)] * 3).filter(any), st.tuples(*[st.integers(0, 4)] * 3))
def test_a_caret_keeps_the_first_number_that_is_not_zero(floor, version):
    fixed = next(at for at, number in enumerate(floor) if number) + 1
    specifier = poetry.to_specifier("^" + ".".join(map(str, floor)))
    admitted = ".".join(map(str, version)) in SpecifierSet(specifier)
    assert admitted == (version >= floor and version[:fixed] == floor[:fixed])


@pytest.mark.parametrize(
    ("constraint", "specifier"),
    [
        ("~1", ">=1,<2"),
        ("~1.2.3", ">=1.2.3,<1.3"),
        ("^0.0", ">=0.0,<0.1"),
        ("^1.2.*", ">=1.2,<2"),
        (">= 1.0 < 2", ">=1.0,<2"),
        ("1.*", "==1.*"),
        ("*", ""),
        ("~2.7 || ^3.5", ""),
    ],
)
def test_constraints_become_specifiers(constraint, specifier):
    assert poetry.to_specifier(constraint) == specifier
