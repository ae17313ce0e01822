"""The names of the doubts that an audit raises or cures. docs/quality.md explains each."""

NEEDS_NEW_NAMES = "needs_new_names"
ASSERTS_NEW_WORDING = "asserts_new_wording"
ASSERTS_UNSTATED_VALUE = "asserts_unstated_value"
REJECTS_RIGHT_FIX = "rejects_right_fix"
ACCEPTS_WRONG_FIX = "accepts_wrong_fix"
FLAKY_NEIGHBOURS = "flaky_neighbours"
NO_PASS_TO_PASS = "no_pass_to_pass"
AUDIT_UNDECIDED = "audit_undecided"
DECIDED_BY_EACH_AUDIT = frozenset(
    {
        NEEDS_NEW_NAMES,
        ASSERTS_NEW_WORDING,
        ASSERTS_UNSTATED_VALUE,
        REJECTS_RIGHT_FIX,
        ACCEPTS_WRONG_FIX,
        FLAKY_NEIGHBOURS,
        NO_PASS_TO_PASS,
        AUDIT_UNDECIDED,
    }
)
"""A task's other flags come from the judges, or from the project's history."""
ABOUT_THE_STATEMENT = ("unclear_statement", "statement_leaks_fix")
"""The judges' flags that a rewrite cures."""
