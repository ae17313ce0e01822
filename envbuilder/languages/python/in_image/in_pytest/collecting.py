"""Collecting the tests that pytest alone would not: `load_tests`, and a task's own doctests."""

import doctest
import unittest
from collections import Counter
from typing import Any, Callable, Dict, Iterator, List, Optional

import pytest


def pytest_pycollect_makeitem(collector: Any, name: str, obj: Any) -> Optional[List[Any]]:
    """Collect the tests that a module adds by unittest's `load_tests`, as cases of that name."""
    if name != "load_tests" or not isinstance(collector, pytest.Module) or not callable(obj):
        return None
    try:
        cases = list(_cases_in(obj(unittest.TestLoader(), unittest.TestSuite(), "test*.py") or []))
    except Exception:  # It may expect unittest's own discovery. The module's other tests still run.
        return None
    seen: Dict[str, int] = Counter()
    items = []
    for case in cases:
        if _is_collected_anyway(case):
            continue
        seen[case.id()] += 1
        label = case.id() if seen[case.id()] == 1 else f"{case.id()}-{seen[case.id()]}"
        create: Any = getattr(pytest.Function, "from_parent", pytest.Function)  # Since pytest 5.4.
        items.append(create(parent=collector, name=f"load_tests[{label}]", callobj=_test(case)))
    return items


def _is_collected_anyway(case: unittest.TestCase) -> bool:
    """A class with an `__init__` of its own is made once for each input, which pytest cannot do."""
    has_usual_init = type(case).__init__ is unittest.TestCase.__init__
    return has_usual_init and case.id().rpartition(".")[2].startswith("test")


def _cases_in(suite: Any) -> Iterator[unittest.TestCase]:
    for member in suite:
        if isinstance(member, unittest.TestCase):
            yield member
        else:
            yield from _cases_in(member)


def _test(case: unittest.TestCase) -> Callable[[], None]:
    def run() -> None:
        result = unittest.TestResult()
        unittest.TestSuite([case]).run(result)
        for _, traceback in result.errors:
            raise RuntimeError(traceback)
        for _, traceback in result.failures:
            raise AssertionError(traceback)
        if result.skipped or result.expectedFailures:
            pytest.skip("unittest skips it, or expects it to fail")

    return run


def use_docstrings(by_file: Dict[str, Dict[str, str]]) -> None:
    """Make these the docstrings that are tested in each file, whatever a patch made of them."""
    find = doctest.DocTestFinder.find

    def find_ours(finder: Any, module: Any, *arguments: Any, **options: Any) -> Any:
        file = getattr(module, "__file__", "")
        if file not in by_file:
            return find(finder, module, *arguments, **options)
        parser = doctest.DocTestParser()
        return [
            parser.get_doctest(text, dict(vars(module)), name, file, 0)
            for name, text in by_file[file].items()
        ]

    doctest.DocTestFinder.find = find_ours  # type: ignore[method-assign,assignment]
