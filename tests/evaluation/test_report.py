import re
from datetime import UTC, datetime
from html.parser import HTMLParser
from pathlib import Path

from bugquarry.records import Outcome, Result
from bugquarry.settings import Settings
from evaluation.report.writing import write_report
from tests.support import NO_DOCKER, graded, verified
from verifier.tasks.reading import current_facts, tasks_to_read
from warehouse import spool
from warehouse.dataset import dataset_for
from warehouse.releases import release_store

MARKUP = '<script>alert(1)</script><img src=x onerror="alert(2)">'


def report_of(home):
    dataset = dataset_for(None, Settings(home=home))
    return write_report(dataset, current_facts(dataset, dataset.ids()), tasks_to_read)


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(Path(file).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts += filter(None, [data.strip()])

    def after(self, text):
        return self.texts[self.texts.index(text) + 1]


def test_the_report_shows_the_warehouse_and_keeps_mined_text_as_text(bugquarry, tmp_path):
    home = bugquarry.home
    assert "has no task" in bugquarry("report", status=1).stderr
    odd = verified(1, problem_statement=f"{MARKUP}\nmore", category=MARKUP, flags=[MARKUP])
    old = verified(2, merged_at=datetime(2024, 11, 1, tzinfo=UTC), patch_lines=99)
    lost = Result(candidate=verified(3).candidate.ended(Outcome.FLAKY, "a test is flaky"))
    grades = [graded(1, model=MARKUP), graded(2, "unresolved", model=MARKUP, patch_lines=99)]
    grades += [graded(3, model="outdated"), graded(1, model="outdated", task_digest="older")]
    spool.put(home, [odd, old, lost], grades=grades)

    page = Page(bugquarry.json("report", **NO_DOCKER)["path"])
    assert not page.tags & {"img", "link", "iframe"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert (page.after("candidates"), page.after("verified"), page.after("flaky")) == (
        "3",
        "2",
        "1",
    )
    assert page.after(MARKUP) == "1"
    assert {"50.0%", "2024-11", "2025-03", "By lines in the real fix"} <= set(page.texts)
    assert "outdated" not in page.texts

    release = release_store.publish(home).path
    bugquarry("report", "--release", release, "--home", tmp_path / "other", "--out", "it.html")
    alone = Page(bugquarry.folder / "it.html")
    assert alone.after("verified tasks") == "2"
    assert "Funnel" not in alone.texts


def test_the_leaderboard_rates_an_agent_over_all_the_tasks(bugquarry):
    spool.put(bugquarry.home, map(verified, (1, 2, 3, 4)), grades=[graded(1)])
    page = Page(report_of(bugquarry.home))
    row = page.texts[page.texts.index("agent") :]
    assert row[:5] == ["agent", "1", "of 4", "25.0%", "1"]
    assert "Submitted" in page.texts


def test_bidi_controls_are_shown_as_text_wherever_they_stand(bugquarry):
    controls = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\u200e\u200f\u061c"
    texts = dict.fromkeys(("problem_statement", "original_statement"), "safe\u202egnp.exe")
    odd = verified(1, **texts, category=controls, repo=controls)
    spool.put(bugquarry.home, [odd], grades=[graded(1, model=controls)])
    file = report_of(bugquarry.home)
    pages = [each.read_text() for each in (file, *file.with_name("report_tasks").glob("*.html"))]
    assert not set(controls) & set("".join(pages))
    assert [bool(re.search(r"safe\\+u202egnp\.exe", page)) for page in pages] == [True, True]


def test_the_share_verified_counts_withheld_tasks_and_is_left_out_of_a_subset(bugquarry):
    excluded = verified(3, review="excluded", review_reason="It is a feature.")
    flaky = Result(candidate=verified(4).candidate.ended(Outcome.FLAKY, "it varies"))
    spool.put(bugquarry.home, [verified(1), verified(2), excluded, flaky])
    assert Page(report_of(bugquarry.home)).after("of candidates verified") == "75%"
    bugquarry("report", "--where", "pull_number = 1", **NO_DOCKER)
    assert "of candidates verified" not in Page(bugquarry.home / "report.html").texts


def test_needing_new_names_counts_as_repaired_in_old_tasks_and_new(bugquarry):
    tasks = [verified(1, flags=["needs_new_names"]), verified(2, repairs=["needs_new_names"])]
    spool.put(bugquarry.home, tasks)
    page = Page(report_of(bugquarry.home))
    assert page.after("Flags that were repaired") == "needs_new_names"
    assert (page.after("needs_new_names"), page.after("with no fairness flag")) == ("2", "100%")
