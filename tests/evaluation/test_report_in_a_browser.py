"""The grid and the tasks' pages. tests/cli/test_demo.py opens those of real tasks."""

from datetime import UTC, datetime

from bugquarry.records import Finding
from tests.browser import browsing, listed
from tests.support import graded, verified
from warehouse import spool

MARKUP = '</script></pre><script>alert(1)</script><img src=x onerror="alert(2)"><!--'
DIFF = f"diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n--- old\n+{MARKUP}\n"


def test_tasks_are_filtered_and_opened_and_mined_text_stays_text(bugquarry):
    texts = dict.fromkeys(("problem_statement", "original_statement", "repo"), MARKUP)
    odd = verified(1, **texts, patch=DIFF, test_patch=DIFF, flags=[MARKUP], FAIL_TO_PASS=[MARKUP])
    odd = odd.but(task=odd.task.but(findings=[Finding(flag=MARKUP, reason=MARKUP)]))
    old = verified(2, merged_at=datetime(2024, 1, 5, tzinfo=UTC), language="rust")
    excluded = verified(3, review="excluded", review_reason=MARKUP)
    outside = verified(4, instance_id="../../outside")
    failed = {"patch": DIFF, "log": MARKUP, "reason": MARKUP, "task_digest": odd.task.digest}
    grades = [
        graded(1, "unresolved", model=MARKUP, **failed),
        graded(2),
        graded(2, "empty", "next"),
    ]
    spool.put(
        bugquarry.home, [odd, old, excluded, outside, *map(verified, range(10, 70))], grades=grades
    )
    bugquarry("report", "--out", "my report #1.html")

    with browsing(bugquarry.folder / "my report #1.html") as tab:
        assert len(listed(tab)) == 50
        tab.click("[name=next]")
        assert tab.inner_text("output") == "51 to 64 of 64"
        for name, value, expected in [
            ("language", "rust", "acme__agent-2"),
            ("solved", "sometimes", "acme__agent-2"),
            ("split", "withheld", "acme__agent-3"),
            ("flag", MARKUP, "acme__agent-1"),
        ]:
            tab.select_option(f"[name={name}]", value)
            assert listed(tab) == [expected]
            tab.select_option(f"[name={name}]", "")
        tab.fill("[name=to]", "2024-12-31")
        assert listed(tab) == ["acme__agent-2"]
        assert tab.locator("#grid .cell").all_inner_texts() == ["1/2", "–"]  # noqa: RUF001
        tab.fill("[name=to]", "")

        tab.fill("[name=search]", "ONERROR")
        assert tab.inner_text("#grid bdi") == MARKUP
        tab.click("#grid .graded a")
        assert tab.inner_text(".prose") == tab.inner_text(":target h3") == MARKUP
        assert tab.locator(".added").all_inner_texts() == [f"+{MARKUP}"] * 3
        assert tab.inner_text(":target .removed") == "--- old"
        tab.click("text=Log")
        assert tab.locator(":target pre").last.inner_text() == MARKUP
        assert tab.locator("script, img").count() == 0
        tab.go_back()
        tab.wait_for_selector("#grid code")
        assert listed(tab) == ["acme__agent-1"]

        tab.fill("[name=search]", "outside")
        tab.click("#grid code")
        assert tab.inner_text("h1") == "../../outside"
        tab.click("text=All tasks")
        assert tab.inner_text("h1") == "Bugquarry"
