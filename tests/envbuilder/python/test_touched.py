from verifier.triage.rules import read_fix


def test_a_new_row_in_a_table_of_cases_touches_the_tests_that_use_it(repository, settings):
    tests = "CASES = [%s]\ndef test_other(): pass\ndef test_all(): assert all(CASES)\n"
    repository.commit("Start", {"calc.py": "x = 0\n", "test_calc.py": tests % "1"})
    fix = repository.fix({"calc.py": "x = 1\n", "test_calc.py": tests % "1, 2"})
    assert read_fix(fix, settings).test_spec.touched == ["test_calc.py::test_all"]
