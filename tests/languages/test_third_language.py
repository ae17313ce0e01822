"""A language that the product has never heard of needs its folder, and one line in the registry."""

import json
import sys

import pytest

from envbuilder.languages import registry
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.patch_script import patch_script
from envbuilder.languages.protocols import EnvironmentSpec
from tests.support import ROOT, Command
from verifier.triage.prefilter import prefilter
from verifier.triage.rules import read_fix, triage_candidate
from warehouse.dataset import Dataset

THE_LINE = "tests.languages.shell.language:Shell"
WITH_THE_LINE = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
from envbuilder.languages.registry import LANGUAGES
LANGUAGES.append({THE_LINE!r})
from cli.main import main
main()
"""

CODE = "add() {{ echo $(($1 {} $2)); }}\nnegate() {{ echo $((0 - $1)); }}\n"
OLD_TESTS = '. ./calc.sh\nit_negates() { [ "$(negate 2)" = -2 ]; }\n'
NEW_TEST = 'it_adds() { [ "$(add 2 3)" = 5 ]; }\n'
BASE = {"calc.sh": CODE.format("-"), "spec/calc_spec.sh": OLD_TESTS}
FIX = {"calc.sh": CODE.format("+"), "spec/calc_spec.sh": OLD_TESTS + NEW_TEST}


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setattr(registry, "LANGUAGES", [*registry.LANGUAGES, THE_LINE])


def test_without_its_line_the_language_is_unsupported(repository, settings):
    repository.commit("Start", BASE)
    assert triage_candidate(repository.fix(FIX), settings).outcome == "unsupported_language"


@pytest.mark.parametrize(
    ("files", "outcome"),
    [
        (FIX, "pending"),
        ({"calc.sh": FIX["calc.sh"]}, "needs_test"),
        ({"lib/docs/render.sh": "render() { :; }\n"}, "needs_test"),
        ({"calc.sh": BASE["calc.sh"] + "\n\n"}, "filtered"),
        ({"spec/calc_spec.sh": FIX["spec/calc_spec.sh"]}, "filtered"),
    ],
)
def test_triage_needs_no_optional_protocol(registered, repository, settings, files, outcome):
    repository.commit("Start", BASE)
    fix = repository.fix(files).but(problem_statement="```\nadd 2 3\n```")
    candidate = triage_candidate(fix, settings)
    assert candidate.outcome == outcome
    assert list(prefilter([fix], settings)) in ([candidate], [fix])


def test_its_tests_are_hidden_and_its_sources_protected(registered, repository, settings):
    repository.commit("Start", BASE)
    fix = read_fix(repository.fix(FIX), settings)
    assert fix.test_spec.hidden == ["spec"]
    assert "'*.sh'" in patch_script([EnvironmentPatch(script="true")])
    with pytest.raises(ValueError, match="only `script`"):
        fix.language.apply_patch(EnvironmentSpec(), EnvironmentPatch(packages=["bats"]))


@pytest.mark.docker
@pytest.mark.slow
def test_from_a_commit_to_a_graded_task(shared_layers, repository, tmp_path, clean_up):
    bugquarry = Command(tmp_path / "cwd", (sys.executable, "-c", WITH_THE_LINE))
    base = repository.commit("Start", BASE)
    repository.commit("Fix add, which subtracted (#1)", FIX)

    bugquarry("mine", repository.path)
    release = bugquarry.home / "releases/latest"
    (task,) = Dataset(bugquarry.home, release).tasks()
    assert (task.language, task.track) == ("shell", "general")
    assert task.FAIL_TO_PASS == ["spec/calc_spec.sh::it_adds"]
    assert task.PASS_TO_PASS == ["spec/calc_spec.sh::it_negates"]

    # The wrong patch also tries to pass by ending each test early.
    wrong = {"calc.sh": CODE.format("*"), ".specrc": "exit 0\n", "spec/calc_spec.sh": "exit 0\n"}
    for model, patch, result in [
        ("real", task.patch, "resolved_ids"),
        ("wrong", repository.diff(wrong, on=base), "unresolved_ids"),
    ]:
        row = {"instance_id": task.instance_id, "model_name_or_path": model, "model_patch": patch}
        predictions = tmp_path / f"{model}.jsonl"
        predictions.write_text(json.dumps(row))
        report = bugquarry.json("grade", predictions, "--release", release)
        assert report[result] == [task.instance_id]

    assert "it holds" in bugquarry("recheck", task.instance_id).stderr
