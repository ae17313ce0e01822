import sys

from tests.stand_ins.model import says
from tests.support import ROOT, Command, variables


def test_precision_and_recall_on_a_labelled_file(repository, model, tmp_path):
    repository.commit("Start", {"a.py": ""})
    fixes = [repository.fix({"a.py": f"case_{n} = 1\n"}) for n in range(5)]
    truths = ["true", "TRUE", "yes", "false", "false"]
    rows = (f"a/b;{f.base_commit};{f.fix_commit};{t}\n" for f, t in zip(fixes, truths, strict=True))
    (tmp_path / "l.csv").write_text("repo;base_commit;fix_commit;is_harness_bug\n" + "".join(rows))
    model.script = [says("Unsure.")] * 2
    model.exceptions = {("Harness", "+case_4"): {"is_harness_bug": False}}
    benchmark = Command(tmp_path / "cwd", [sys.executable, "-m", "benchmarks.judges"])
    given = variables(workers=1, **model.settings) | {"PYTHONPATH": str(ROOT)}
    (score,) = benchmark.json(tmp_path / "l.csv", "--clone-url", repository.path, **given)["scores"]
    assert (score["precision"], score["recall"], score["undecided"]) == (0.67, 0.67, 1)
    assert score["wrong"] == [f"a__b-{fixes[3].fix_commit[:12]}"]
