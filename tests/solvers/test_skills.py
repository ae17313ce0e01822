"""Splits, the guard on instructions, and skill files."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from bugquarry.errors import InputError, UsageError
from solvers.skills.leaks import find_leak
from solvers.skills.lessons import Lesson, instructions_of
from solvers.skills.skill_file import NAME, read_skill, render_skill
from solvers.skills.split import split_tasks
from tests.support import verified

PATCH = """diff --git a/pilot/memory/store.py b/pilot/memory/store.py
--- a/pilot/memory/store.py
+++ b/pilot/memory/store.py
@@ -1,2 +1,3 @@ def trim_history(self):
-    return items[:limit]
+    # Keep the newest, as the oldest have been summarised.
+    if not limit: raise ValueError
+    return items[-limit:]
"""
TASK = verified(4711, patch=PATCH, repo="acme/deep-pilot").task


@pytest.mark.parametrize(
    ("instruction", "what"),
    [
        ("In Deep Pilot, check the order.", "repository"),
        ("Projects by ACME slice from the wrong end.", "repository"),
        ("As in deep\u200b_pilot, check the order.", "repository"),
        ("As in crewAI, check the order.", "repository"),
        ("Look at store.py first.", "path"),
        ("Look in memory/store first.", "path"),
        ("Look in pilot.memory first.", "path"),
        ("Look under src/ first.", "path"),
        ("See #12.", "issue"),
        ("As 4711 showed, check the order.", "issue"),
        ("See https://example.invalid/a.", "issue"),
        ("Write `items[ -limit: ]` to keep the newest.", "quotes"),
        ("Suspect trim_history.", "quotes"),
        ("Always keep the newest, as the oldest have been dropped.", "quotes"),
    ],
)
def test_an_instruction_that_carries_its_task_is_refused(instruction, what):
    assert what in find_leak(instruction, TASK, ["other/crewAI"])


@pytest.mark.parametrize(
    "instruction",
    [
        "When a list is cut to a limit, check which end is kept, and try a limit of 0.",
        "Follow read/write pairs and/or their callers, e.g. in memory; raise ValueError early.",
    ],
)
def test_a_general_instruction_is_let_through(instruction):
    assert find_leak(instruction, TASK, ["other/crewAI"]) is None
    assert find_leak(instruction, TASK, ["other/list", "other/read"]) is None


REPOS = st.lists(st.sampled_from(["a/x", "b/X", "a/y", "a/z", "c/w"]), min_size=1, max_size=30)


@given(REPOS, st.floats(0.01, 0.99))
def test_the_sides_share_no_project_and_neither_is_empty(repos, share):
    tasks = {str(number): repo for number, repo in enumerate([*repos, "d/v"])}
    split = split_tasks(tasks, share)
    train, test = ({tasks[name][2:].lower() for name in side} for side in (split.train, split.test))
    assert train and test and not train & test
    assert sorted(split.train + split.test) == sorted(tasks)


def test_the_test_side_is_near_its_share_or_as_named():
    tasks = {f"{repo}-{n}": f"o/{repo}" for repo in "abcdefghij" for n in range(3)}
    assert len(split_tasks(tasks, 0.3).test) == 9
    assert split_tasks(tasks, 0.3, ["O/C"]).test_repos == ["o/c"]
    with pytest.raises(UsageError, match="two repositories"):
        split_tasks({"1": "o/a", "2": "fork/a"}, 0.3)


def test_a_skill_file_has_the_formats_heading_and_reads_as_people_save_it(tmp_path):
    lessons = [("Old.", None), ("Second.", None), ("Tighter.", 1)]
    known = instructions_of(
        [Lesson(instance_id="", verdict="added", instruction=i, replaces=r) for i, r in lessons]
    )
    text = render_skill(known)
    heading = yaml.safe_load(text.split("---")[1])
    assert (heading["name"], 0 < len(heading["description"]) <= 1024) == (NAME, True)
    (tmp_path / "skill.md").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_skill(tmp_path) == "# Repairing bugs\n\n1. Tighter.\n2. Second."
    (tmp_path / "skill.md").write_text("---\nname: a\n---\n")
    with pytest.raises(InputError, match="no instructions"):
        read_skill(tmp_path)
