from hypothesis import given
from hypothesis import strategies as st

from envbuilder.languages.rust.in_image.cfg import required_options

PREDICATES = st.recursive(
    st.sampled_from("abcd"),
    lambda inner: (
        st.tuples(st.sampled_from(["all", "any"]), st.lists(inner, max_size=3))
        | st.tuples(st.just("not"), st.lists(inner, min_size=1, max_size=1))
    ),
)


@given(PREDICATES, st.sets(st.sampled_from("abcd")))
def test_cfg_predicates_hold_as_rustc_has_it(predicate, true):
    def text(node):
        return node if isinstance(node, str) else f"{node[0]} ({', '.join(map(text, node[1]))})"

    def holds(node):
        if isinstance(node, str):
            return node in true
        return {"all": all, "any": any, "not": lambda v: not any(v)}[node[0]](map(holds, node[1]))

    found = required_options([f"#[cfg({text(predicate)})]"], true.__contains__)
    assert (found is not None) == holds(predicate)
