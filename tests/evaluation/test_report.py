from datetime import UTC, datetime
from html.parser import HTMLParser
from pathlib import Path

from bugquarry.records import Outcome, Result
from tests.support import NO_DOCKER, graded, verified
from warehouse import releases, spool

MARKUP = '<script>alert(1)</script><img src=x onerror="alert(2)">'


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
    lost = Result(candidate=verified(3).candidate.ended(Outcome.FLAKY, "wavers"))
    grades = [graded(1, model=MARKUP), graded(2, "unresolved", model=MARKUP, patch_lines=99)]
    grades += [graded(3, model="outdated"), graded(1, model="outdated", task_digest="older")]
    spool.put(home, [odd, old, lost], grades=grades)

    page = Page(bugquarry.json("report", **NO_DOCKER)["path"])
    assert not page.tags & {"script", "img", "link", "iframe"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert (page.after("candidates"), page.after("verified"), page.after("flaky")) == (
        "3",
        "2",
        "1",
    )
    assert (page.after(MARKUP), page.after("acme__agent-1")) == ("1", MARKUP)
    assert {"50.0%", "2024-11", "2025-03", "By lines in the real fix"} <= set(page.texts)
    assert "outdated" not in page.texts

    release = releases.publish(home).path
    bugquarry("report", "--release", release, "--home", tmp_path / "other", "--out", "it.html")
    alone = Page(bugquarry.folder / "it.html")
    assert alone.after("verified tasks") == "2"
    assert "Funnel" not in alone.texts
