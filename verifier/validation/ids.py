"""Finding the parametrised tests whose ids would not last.

Such an id may hold today's date, an address, a temporary path or a name that the fix chose. The
runner then grades those cases as one, `test_parse[*]`, and leaves the other cases their names.
"""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from envbuilder.runner.report import TestReport, function_of
from envbuilder.runner.spec import TestSpec


def across_sides(test_spec: TestSpec, before: TestReport, after: TestReport) -> TestSpec:
    """Return the spec that groups the cases which the fix brings, unless the tests name them."""
    told = set(_words(test_spec.test_patch))
    for function, cases in after.cases.items():
        if function not in before.cases:
            continue
        old = set(before.cases[function])
        known = told.union(_words(function), *map(_words, old))
        lasting = [case for case in cases if case in old or known.issuperset(_words(case))]
        test_spec = _keeping(test_spec, function, cases, lasting)
    return test_spec


def across_runs(test_spec: TestSpec, first: TestReport, second: TestReport) -> TestSpec:
    """Return the spec that groups the cases whose ids differ between two runs of the same code."""
    for function, cases in first.cases.items():
        again = set(second.cases.get(function, cases))
        test_spec = _keeping(test_spec, function, cases, [case for case in cases if case in again])
    return test_spec


def named_by_the_fix(test_spec: TestSpec, before: TestReport, tests: Sequence[str]) -> list[str]:
    """Return the tests that the fix generates under a name of its own, which cannot be grouped.

    They are methods that a loop or a decorator adds to a class, which pytest takes for plain tests.
    """
    texts = " ".join([test_spec.test_patch, *before.tests])
    known = set(_words(texts.replace("_", " ")))
    generated = [test for test in tests if before.is_missing(test) and test == function_of(test)]
    return [test for test in generated if not known.issuperset(_words(test.replace("_", " ")))]


def _keeping(test_spec: TestSpec, function: str, cases: list[str], lasting: list[str]) -> TestSpec:
    if lasting == cases:
        return test_spec
    named = test_spec.grouped.get(function, cases)
    kept = [case for case in named if case in lasting]
    return test_spec.but(grouped=test_spec.grouped | {function: kept})


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", unquote(text))
