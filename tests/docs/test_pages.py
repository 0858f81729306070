"""What the pages show is what the code does."""

import json
import re
import runpy
import textwrap

import pytest

from classroom.checks import call
from classroom.grading.exercise import OURS, Exercise
from classroom.harness.scratch import PYTHON
from classroom.lessons import NAMES, ROOT, diff, lesson_path, lesson_source
from tests.commands import classroom, edited, verdict_on

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("s0*/README.md")), *sorted(ROOT.glob("docs/*.md"))]
MAIN = 'if __name__ == "__main__":'


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def readme(number):
    return page(f"{NAMES[number - 1]}/README.md")


def blocks(text, kind):
    return re.findall(rf"(?ms)^```{kind}\n(.*?)^```", text)


def is_in(excerpt, source):
    return any(textwrap.indent(excerpt, " " * depth) in source for depth in (0, 4, 8))


def anchors_of(path):
    titles = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_each_link_leads_somewhere(path):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target = path.parent / name if name else path
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), anchor


def test_a_lesson_quotes_its_own_code_and_task(number):
    excerpts = blocks(readme(number), "python")
    assert excerpts
    assert [each for each in excerpts if not is_in(each, lesson_source(number))] == []
    task = Exercise.load(str(number)).task.partition("\n\n")[2]
    assert textwrap.indent(task, "> ") in readme(number)


def test_the_front_page_has_the_real_sizes_code_and_names(number):
    front = page("README.md")
    size = len(lesson_source(number).splitlines())
    assert re.search(rf"\({NAMES[number - 1]}/README.md\).*\| {size} \|", front)
    for name in re.findall(rf"\| {number} \| `(\w+)` \|", front):
        assert f"def {name}(" in lesson_source(number)
        assert f"def {name}(" not in lesson_source(number - 1)
    assert blocks(front, "python")[0] in lesson_source(6)
    assert blocks(front, "diff")[0] in diff(5)


@pytest.mark.exhaustive
def test_each_transcript_is_what_its_demo_prints(number, tmp_path):
    transcripts = blocks(readme(number), "console")
    assert transcripts
    for transcript in transcripts:
        command, _, shown = transcript.partition("\n")
        done = classroom(*command.removeprefix("$ python -m classroom").split(), cwd=tmp_path)
        shown = shown.replace("command: python ", f"command: {PYTHON} ")
        pieces = [re.escape(piece.strip()) for piece in shown.split("...")]
        assert re.search(".*".join(pieces), done.stdout, re.DOTALL), done.stdout
        assert done.returncode == 0 and "End of the script." in done.stdout


def test_lesson_2_shows_both_real_definitions():
    by_hand, made = map(json.loads, blocks(readme(2), "json"))
    assert [by_hand] == runpy.run_path(str(lesson_path(1)))["TOOLS"]
    assert made == runpy.run_path(str(lesson_path(2)))["bash"].to_dict()


def test_the_core_that_a_student_types_passes_check_6(tmp_path):
    [core] = blocks(readme(6), "py")
    assert verdict_on("6", edited(lesson_source(5), MAIN, core + MAIN), tmp_path).result == "pass"


@pytest.mark.lessons(6)
def test_the_recipe_gives_agents_md_to_parent_and_child(lab):
    [recipe] = blocks(readme(4), "py")
    lab.file.write_text(edited(lesson_source(6), MAIN, recipe + MAIN), encoding="utf-8")
    assert "rules" not in lab.run("Done.").requests[0].system
    lab.write("AGENTS.md", "\ufeffUse tabs.")
    run = lab.run(call("task", prompt="Look."), "Seen.", "Done.")
    assert [request.system.endswith(":\nUse tabs.") for request in run.requests] == [True] * 3


def test_the_manual_names_every_setting_and_exercise():
    names = set(re.findall(r'(?:setting|number)\("(\w+)"', lesson_source(6)))
    assert names <= set(re.findall(r"`(\w+)`", page("docs/settings.md")))
    assert names <= set(re.findall(r"(?m)^(\w+)=$", page(".env.example")))
    listed = re.findall(
        r"(?m)^\| (\d[a-z]) \S", page("docs/teaching.md").partition("## Questions")[0]
    )
    assert listed == sorted(path.stem for path in OURS.glob("??.md"))


def test_the_manuals_own_exercise_is_the_one_that_the_release_tests_run():
    [check] = blocks(page("docs/homework.md"), "py")
    assert check == page("tests/release/898e670/exercises/2c.py")
