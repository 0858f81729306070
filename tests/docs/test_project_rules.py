"""The two examples that read AGENTS.md, each typed where its page says."""

import re

import pytest

from classroom import steps
from classroom.course import ROOT, lesson_source, top
from tests.helpers.support import LessonLab, posix, saved, write


@pytest.fixture
def hooked(tmp_path):
    section = (ROOT / "docs/reference.md").read_text("utf-8").partition("\n## Add a hook\n")[2]
    hook = re.search(r"(?ms)^```python\n(.*?)^```", section)[1]
    above = top(lesson_source(4))
    source = lesson_source(4).replace(above, f"{above}{hook}\n\n")
    return LessonLab(4, saved(source, tmp_path, "my_hooks.py"), tmp_path)


def test_the_rules_follow_a_prompt_once_the_project_has_them(hooked):
    run = hooked.talk("One.\nTwo.\n", write("AGENTS.md", "Use tabs, café."), "Done.", "Done.")
    assert run.requests[0].news == "One." and "failed" not in run.screen
    assert run.requests[2].news == "Two.\nThe project's rules, from AGENTS.md:\nUse tabs, café."


def test_rules_that_cannot_be_read_are_reported_and_the_turn_continues(hooked):
    hooked.write("AGENTS.md", "café".encode("cp1252"))
    run = hooked.turn("Done.")
    assert run.status == 0 and run.requests[0].news == "Go."
    assert "add_project_rules failed" in run.screen


@posix
def test_a_link_to_a_file_outside_the_workspace_is_not_sent(hooked):
    (hooked.workspace / "AGENTS.md").symlink_to(hooked.write("../private.txt", "walnut"))
    run = hooked.turn("Done.")
    assert run.requests[0].news == "Go." and "outside the workspace" in run.screen


@pytest.mark.parametrize("mended", [(), range(7)], ids=["minimal", "mine"])
def test_the_lines_in_what_next_give_the_rules_to_the_small_agent(mended, tmp_path):
    what_next = steps.readme(6).partition("\n## What next\n")[2]
    source = steps.typed_into(steps.source_after(6, mended), what_next, 6)
    lab = LessonLab(1, saved(source, tmp_path), tmp_path)
    assert "rules" not in lab.turn("Done.").requests[0].system.replace(str(lab.workspace), "")
    lab.write("AGENTS.md", "Use tabs, café.")
    assert lab.turn("Done.").requests[0].system.endswith("Use tabs, café.")


def test_the_hook_is_only_an_example():
    assert "AGENTS.md" not in lesson_source(6) + steps.source_after(6, range(7))
