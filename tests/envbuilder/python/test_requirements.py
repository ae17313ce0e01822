from hypothesis import given
from hypothesis import strategies as st

from envbuilder.languages.python import requirements


@given(st.text() | st.text("ab[]=<>;@:/ -#1.\n"))
def test_a_requirement_for_the_index_is_one_line_with_no_address_or_option(line):
    requirement = requirements.parse(line)
    text = str(requirement) if requirement and not requirement.url else ""
    assert not text.startswith("-")
    assert "@" not in text.split(";")[0]
    assert "\n" not in text
