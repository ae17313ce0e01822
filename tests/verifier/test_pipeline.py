"""Reuse, autofixes, repairs and caps, through the real stages on a scripted engine."""

import json
import pickle
import re

import pytest

from bugquarry.errors import TransientError
from bugquarry.llm.client import ModelClient
from bugquarry.llm.loop import Stalled
from bugquarry.records import Outcome
from bugquarry.settings import Settings
from envbuilder.build.builder import MAX_AUTOFIXES
from envbuilder.build.repair import MAX_FAILED_REPAIRS
from envbuilder.ci.services import Service
from envbuilder.docker.images import StepFailed
from envbuilder.languages.registry import language_named
from envbuilder.languages.services import patch_for, services_in
from envbuilder.runner.report import TestResult
from judges.judge import Judge
from tests.stand_ins.model import calls
from tests.stand_ins.scripted_docker import (
    CPU_SECONDS_A_RUN,
    FAILED,
    PASSED,
    Kit,
    PackageList,
    ScriptedDocker,
    lacking,
    raising,
    script_installs,
)
from tests.support import attempt_in
from verifier.pipeline import attempt_candidate
from verifier.stages.running import run_stage
from verifier.triage.rules import Rejected
from verifier.validation.environments import MAX_AUTOFIXES_FOR_TESTS


@pytest.fixture
def kit(repository, monkeypatch):
    script_installs(monkeypatch)
    return Kit(repository)


@pytest.fixture
def scripted(settings):
    return ScriptedDocker(settings)


def attempt(scripted, candidate, model=None, **changes):
    given = {"home": scripted.settings.home} | (model.settings if model else {}) | changes
    scripted.settings = Settings(**given)
    judge = Judge(model and ModelClient(scripted.settings, record=lambda call: None))
    return attempt_in(scripted.context(candidate, judge), candidate)


def stages(result):
    return [each.stage for each in result.stages]


def needing(package):
    def test(packages, fixed):
        if package not in packages:
            return lacking(package)
        return PASSED if fixed else FAILED

    return test


def test_each_stage_is_timed_with_its_containers(kit, scripted):
    result = attempt(scripted, kit.fix())
    assert result.task.FAIL_TO_PASS == ["test_new.py::test_it"]
    runs = {each.stage: each.cpu_seconds // CPU_SECONDS_A_RUN for each in result.stages}
    assert runs == {"triage": 0, "judge": 0, "build": 1, "verify": 6, "audit": 0}
    assert list(scripted.images) == [result.task.image]


def test_a_stage_touches_no_file_of_the_home_and_may_run_on_another_machine(
    kit, scripted, tmp_path
):
    candidate = kit.fix()
    nowhere = Settings(home=tmp_path / "no home")

    def on_a_new_machine(stage, attempt):
        context = ScriptedDocker(nowhere).context(candidate, Judge())
        stage, attempt = pickle.loads(pickle.dumps((stage, attempt)))
        return pickle.loads(pickle.dumps(run_stage(stage, attempt, context)))

    moved = attempt_candidate(candidate, scripted.settings, on_a_new_machine)
    assert not nowhere.home.exists()
    assert moved.task and moved.task == attempt(scripted, candidate).task


def test_a_later_fix_reuses_the_dependencies_of_the_first(kit, scripted):
    first = kit.fix()
    attempt(scripted, first)
    task = attempt(scripted, kit.fix("core extra")).task
    assert task.environment_setup_commit == first.fix_commit
    assert scripted.builds == [["core"], ["core"]]


def test_reused_dependencies_never_reject_a_fix(kit, scripted):
    attempt(scripted, kit.fix())
    scripted.new_test = lambda packages, fixed: (
        FAILED if "newer" in packages and not fixed else PASSED
    )
    second = kit.fix("newer")
    result = attempt(scripted, second)
    assert result.task.environment_setup_commit == second.fix_commit
    assert ["core"] not in list(scripted.images.values())[1:]


def test_own_dependencies_are_not_built_where_they_could_not_differ(kit, scripted, monkeypatch):
    def could_differ(own, reused, imported, resolve_own):
        return not set(imported).isdisjoint(set(own.packages) ^ set(reused.packages))

    monkeypatch.setattr(type(language_named("python")), "could_differ", staticmethod(could_differ))
    attempt(scripted, kit.fix("core linter"))
    scripted.new_test = lambda packages, fixed: PASSED
    assert attempt(scripted, kit.fix("core")).candidate.outcome == "no_fail_to_pass"
    assert ["core"] not in scripted.builds
    attempt(scripted, kit.fix("linter"))
    assert ["linter"] in scripted.builds


def test_the_dependencies_of_a_task_are_reused_before_those_of_a_rejected_fix(kit, scripted):
    first = kit.fix()
    attempt(scripted, first)
    new_test = scripted.new_test
    scripted.new_test = lambda packages, fixed: PASSED
    attempt(scripted, kit.fix("newer"))
    scripted.new_test = new_test
    assert attempt(scripted, kit.fix()).task.environment_setup_commit == first.fix_commit


def test_only_the_last_round_needs_fresh_containers(kit, scripted):
    attempt(scripted, kit.fix())
    scripted.runs.clear()
    assert attempt(scripted, kit.fix()).task
    assert scripted.runs == ["warm"] * 4 + ["fresh"] * 2


@pytest.mark.parametrize("test", ["old_test", "new_test"])
@pytest.mark.parametrize("when_warm", [FAILED, PASSED, FAILED.but(status="skipped", kind=None)])
def test_a_test_that_minds_a_warm_run_is_judged_by_fresh_ones(kit, scripted, test, when_warm):
    usual = getattr(scripted, test)

    def minding(packages, fixed):
        return when_warm if scripted.runs[-1] == "warm" else usual(packages, fixed)

    setattr(scripted, test, minding)
    task = attempt(scripted, kit.fix()).task
    assert task.FAIL_TO_PASS == ["test_new.py::test_it"]
    assert task.PASS_TO_PASS == ["test_old.py::test_it"]
    was_misled = (test, when_warm) != ("old_test", PASSED)
    assert scripted.discarded_warm == was_misled


def test_a_reused_environment_that_fails_only_when_warm_still_proves_a_fix(kit, scripted):
    first = kit.fix()
    attempt(scripted, first)

    def test(packages, fixed):
        return PASSED if fixed and "core" in packages and scripted.runs[-1] == "fresh" else FAILED

    scripted.new_test = test
    task = attempt(scripted, kit.fix("unusable")).task
    assert task.environment_setup_commit == first.fix_commit


def test_a_fix_whose_own_environment_does_not_build_keeps_the_reused_verdict(kit, scripted):
    attempt(scripted, kit.fix())

    def on_build(packages):
        if "broken" in packages:
            raise StepFailed("The dependencies layer", "error: broken has no wheel")

    scripted.on_build = on_build
    scripted.new_test = lambda packages, fixed: PASSED
    assert attempt(scripted, kit.fix("broken")).candidate.outcome == "no_fail_to_pass"


def test_another_platforms_environment_is_not_reused_but_one_of_version_0_1_is(kit, scripted):
    first = kit.fix()
    scripted.platform = "linux/arm64"
    attempt(scripted, first)
    (file,) = scripted.settings.home.glob("environments/*/python/*.json")
    scripted.platform = "linux/amd64"
    second = kit.fix()
    assert attempt(scripted, second).task.environment_setup_commit == second.fix_commit

    spec = json.loads(file.read_text())["plan"]
    for each in file.parent.glob("*.json"):
        each.unlink()
    old = {"commit": first.fix_commit, "date": "2025-03-03T00:00:00Z", "plan": spec}
    file.write_text(json.dumps(old | {"amendments": []}))
    file.with_name("damaged.json").write_text("{")
    assert attempt(scripted, kit.fix()).task.environment_setup_commit == first.fix_commit


def test_autofixes_follow_the_smoke_test_and_then_the_fixs_own_tests(kit, scripted):
    scripted.old_test = lambda packages, fixed: PASSED if "yaml" in packages else lacking("yaml")
    scripted.new_test = needing("toml")
    result = attempt(scripted, kit.fix())
    assert scripted.images == {result.task.image: ["core", "yaml", "toml"]}
    autofixes = [entry.text for entry in result.logs if entry.step == "autofix"]
    assert autofixes == ["Added yaml.", "Added toml."]


@pytest.mark.parametrize(
    ("smoke_test_fails", "autofixes", "outcome"),
    [(True, MAX_AUTOFIXES, "env_failed"), (False, MAX_AUTOFIXES_FOR_TESTS, "no_fail_to_pass")],
)
def test_autofixes_end_at_their_cap(kit, scripted, smoke_test_fails, autofixes, outcome):
    scripted.new_test = lambda packages, fixed: lacking(f"module{len(packages)}")
    if smoke_test_fails:
        scripted.old_test = scripted.new_test
    assert attempt(scripted, kit.fix()).candidate.outcome == outcome
    assert len(scripted.builds) == 1 + autofixes
    assert not scripted.images


def test_a_repair_is_verified_and_then_serves_a_fix_with_no_model(kit, scripted, model):
    scripted.new_test = needing("rare")
    model.turns = [calls("build", packages=["rare"])]
    repaired = attempt(scripted, kit.fix(), model)
    assert stages(repaired) == ["triage", "judge", "build", "verify", "repair", "audit"]
    assert scripted.images == {repaired.task.image: ["core", "rare"]}
    assert attempt(scripted, kit.fix()).task


def test_an_error_that_has_beaten_the_model_is_not_paid_for_again(kit, scripted, model):
    def on_build(packages):
        raise StepFailed("The dependencies layer", "error: core has no wheel")

    scripted.on_build = on_build
    for _ in range(MAX_FAILED_REPAIRS):
        assert "the model gave up" in attempt(scripted, kit.fix(), model).candidate.reason
    candidate = attempt(scripted, kit.fix(), model).candidate
    assert candidate.outcome == "env_failed" and "it did on this error before" in candidate.reason
    assert sum("tools" in request.body for request in model.requests) == MAX_FAILED_REPAIRS
    place = candidate.reason.split("delete ")[1].split()[0]
    assert (scripted.settings.home / place).is_dir()


def test_a_repair_ends_at_the_step_cap(kit, scripted, model):
    scripted.new_test = needing("rare")
    model.turns = [calls("build", packages=[f"wrong{number}"]) for number in range(5)]
    reason = attempt(scripted, kit.fix(), model, agent_steps=2).candidate.reason
    assert "the repair failed, as it reached agent_steps (2)" in reason


def test_with_no_model_an_untested_fix_keeps_its_image_for_one(kit, scripted):
    result = attempt(scripted, kit.fix(with_test=False))
    assert (result.candidate.outcome, result.candidate.env_built) == ("needs_test", True)
    assert stages(result) == ["triage", "judge", "build"]
    assert len(scripted.images) == 1


def test_a_regression_that_a_written_test_reveals_leaves_no_image(
    kit, scripted, model, monkeypatch
):
    def prove(checker, text, judges):
        raise Rejected(Outcome.REGRESSION, "it breaks test_old.py")

    monkeypatch.setattr("verifier.synthesis.checker.TestChecker.prove", prove)
    model.turns = [calls("submit", test="def test_it(): ...")]
    candidate = attempt(scripted, kit.fix(with_test=False), model).candidate
    assert (candidate.outcome, candidate.reason) == ("regression", "it breaks test_old.py")
    assert not scripted.images


def test_a_repair_does_not_start_from_a_reused_image_that_is_gone(
    kit, scripted, model, monkeypatch
):
    attempt(scripted, kit.fix())
    scripted.old_test = lambda packages, fixed: lacking("rare")
    starts = []

    def repair_with_model(builder, *arguments):
        starts.append(scripted.images.get(builder.state.last_layer))
        raise Stalled("it gave up")

    monkeypatch.setattr("verifier.stages.repair.repair_with_model", repair_with_model)
    attempt(scripted, kit.fix("newer", with_test=False), model)
    assert starts == [["newer"]]


def test_a_fault_of_ours_is_raised_and_a_bug_ends_the_candidate(kit, scripted):
    def fail(error):
        def test(packages, fixed):
            raise error

        return test

    scripted.new_test = fail(TransientError("The container was stopped."))
    candidate = kit.fix()
    with pytest.raises(TransientError):
        attempt(scripted, candidate)

    scripted.new_test = fail(KeyError("oops"))
    result = attempt(scripted, candidate)
    assert result.candidate.outcome == "error" and "KeyError" in result.logs[-1].text
    assert len(scripted.builds) == 1, "the next try takes up the image"


def test_the_users_table_is_in_every_environment_and_outdates_the_cached_ones(kit, scripted):
    first = kit.fix()
    attempt(scripted, first)
    repos = {first.repo.upper(): {"packages": "rare"}}
    second = kit.fix()
    assert attempt(scripted, second, repos=repos).task.environment_setup_commit == second.fix_commit
    assert (
        attempt(scripted, kit.fix(), repos=repos).task.environment_setup_commit == second.fix_commit
    )
    attempt(scripted, kit.fix(), repos={first.repo: {"toolchain": "1.70", "packages": "serde"}})
    assert scripted.builds == [["core"], ["core", "rare"], ["core", "rare"], ["core"]]


def test_a_bug_is_sought_in_other_environments_which_no_later_fix_reuses(kit, scripted):
    kit.repository.commit("Add CI", {"alternatives.txt": "older oldest newest"})
    usual = scripted.new_test
    scripted.new_test = lambda packages, fixed: usual(packages, fixed or packages != ["oldest"])
    assert attempt(scripted, kit.fix()).task
    scripted.new_test = usual
    assert attempt(scripted, kit.fix()).task
    assert scripted.builds == [["core"], ["older"], ["oldest"], ["core"]]


def test_the_reason_tells_how_skipped_tests_fare_where_they_run(kit, scripted):
    kit.repository.commit("Add CI", {"alternatives.txt": "older oldest"})
    skipped = TestResult(status="skipped", message="it is too new")
    wrong = TestResult(status="failed", kind="assertion", message="1 is not 2")
    scripted.new_test = lambda packages, fixed: wrong if packages == ["oldest"] else skipped
    candidate = attempt(scripted, kit.fix()).candidate
    assert (candidate.outcome, candidate.env_built) == ("no_fail_to_pass", True)
    assert re.search(
        r"skipped: it is too new.*oldest.* There, .*test_it: 1 is not 2", candidate.reason
    )


@pytest.mark.parametrize("with_test", [True, False])
def test_where_nearly_every_test_lacks_one_thing_the_environment_is_blamed(
    kit, scripted, with_test
):
    kit.repository.commit("Add tests", {f"test_new_{n}.py": "def test_it(): ..." for n in range(7)})
    scripted.new_test = lambda packages, fixed: lacking("rare")
    candidate = attempt(scripted, kit.fix(with_test=with_test)).candidate
    assert (candidate.outcome, candidate.env_built) == ("env_failed", False)
    assert "nearly every test fails before the fix, with No module named rare" in candidate.reason


@pytest.mark.parametrize(
    ("lacked_after_the_fix", "outcome"), [("rare", "env_failed"), ("rarer", "no_fail_to_pass")]
)
def test_a_test_file_that_never_loaded_here_is_not_blamed_on_the_fix(
    kit, scripted, lacked_after_the_fix, outcome
):
    kit.repository.commit("Add tests", {f"test_old_{n}.py": "def test_it(): ..." for n in range(7)})
    kit.fix()
    scripted.load_error = lambda packages, fixed: lacking(lacked_after_the_fix if fixed else "rare")
    candidate = attempt(scripted, kit.fix()).candidate
    assert (candidate.outcome, candidate.env_built) == (outcome, outcome != "env_failed")
    assert "test_new.py" in candidate.reason and candidate.reason.endswith(lacked_after_the_fix)


def test_a_new_test_file_that_does_not_load_shows_nothing_of_the_environment(kit, scripted):
    scripted.load_error = lambda packages, fixed: lacking("rare")
    assert attempt(scripted, kit.fix()).candidate.outcome == "no_fail_to_pass"


def test_a_repair_goes_on_while_nearly_every_test_fails(kit, scripted, model):
    kit.repository.commit("Add tests", {f"test_new_{n}.py": "def test_it(): ..." for n in range(7)})
    scripted.new_test = needing("rare")
    model.turns = [calls("build", packages=["wrong"]), calls("build", packages=["rare"])]
    repaired = attempt(scripted, kit.fix(), model)
    assert repaired.candidate.outcome == "verified"
    assert scripted.images == {repaired.task.image: ["core", "rare"]}


def test_a_repaired_environment_still_gets_the_program_that_tests_ask_for(kit, scripted, model):
    def on_build(packages):
        if "rare" not in packages:
            raise StepFailed("The dependencies layer", "error: core has no wheel")

    usual = scripted.new_test
    scripted.on_build = on_build
    scripted.new_test = lambda packages, fixed: (
        usual(packages, fixed) if "jq" in packages else raising("sh: 1: jq: not found")
    )
    model.turns = [calls("build", packages=["rare"])]
    task = attempt(scripted, kit.fix(), model).task
    assert scripted.images == {task.image: ["core", "rare", "jq"]}


def test_a_service_that_tests_ask_for_joins_those_of_ci(kit, scripted, monkeypatch):
    of_ci = patch_for([Service(kind="postgres", port=5544)], {})
    spec = PackageList(packages=["core"], variables=of_ci.variables)
    monkeypatch.setattr(type(language_named("python")), "make_spec", lambda *_: spec)
    usual = scripted.new_test
    scripted.new_test = lambda packages, fixed: (
        usual(packages, fixed)
        if "redis-server" in packages
        else raising("6379: Connection refused")
    )
    attempt(scripted, kit.fix())
    (file,) = scripted.settings.home.rglob("environments/**/*.json")
    variables = json.loads(file.read_text())["plan"]["variables"]
    assert [service.port for service in services_in(variables)] == [5544, 6379]


def test_an_error_that_the_fix_does_not_change_is_not_called_its_doing(kit, scripted):
    scripted.new_test = lambda packages, fixed: raising("OSError: no display")
    reason = attempt(scripted, kit.fix()).candidate.reason
    assert reason == "both sides of the fix fail test_new.py::test_it: OSError: no display"
