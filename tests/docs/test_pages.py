"""What the pages show is what the code does."""

import json
import re
import runpy
import textwrap
from pathlib import Path

import pytest

from classroom.__main__ import main
from classroom.checks import call
from classroom.grading.exercise import OURS, Exercise, patched
from classroom.harness import Lab
from classroom.harness.scratch import PYTHON
from classroom.lessons import NAMES, ROOT, lesson_path, lesson_source, plain_diff
from classroom.standin.messages import Reply
from tests.commands import classroom, edited, slow_unless, verdict_on, with_code
from tests.docs.student import OWN_CODE, OWN_EDITS
from tests.lessons.support import add_code, bash, explore, report, task, touch
from tests.trace.support import Page

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("s0*/README.md")), *sorted(ROOT.glob("docs/*.md"))]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def readme(number):
    return page(f"{NAMES[number - 1]}/README.md")


def pages_of(number):
    return readme(number) + (page("docs/profiles.md") if number == 6 else "")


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
    changes = "".join(blocks(readme(number), "diff")).splitlines()
    lines = [f" {line}" for line in lesson_source(number).splitlines()]
    assert set(changes) <= {"@@", *lines, *plain_diff(number).splitlines()}
    excerpts = blocks(pages_of(number), "python")
    assert excerpts or changes or blocks(readme(number), "py")
    assert [each for each in excerpts if not is_in(each, lesson_source(number))] == []
    contract = Exercise.load(str(number)).task.partition("\n\n")[2]
    assert textwrap.indent(contract, "> ") in readme(number)


def test_the_front_page_has_the_real_sizes_code_and_names(number):
    front = page("README.md")
    size = len(lesson_source(number).splitlines())
    section = re.search(
        rf"(?ms)^# ---- {number}\. .*?(?=^# ---- |^if __name__)", lesson_source(number)
    )
    to_read = len(section[0].strip().splitlines())
    assert re.search(rf"\({NAMES[number - 1]}/README.md\).*\| {to_read} \| {size} \|", front)
    for name in re.findall(rf"\| {number} \| `(\w+)` \|", front):
        assert f"def {name}(" in lesson_source(number)
        assert f"def {name}(" not in lesson_source(number - 1)
    assert blocks(front, "python")[0] in lesson_source(6)
    assert blocks(front, "diff")[0] in plain_diff(5)


@pytest.mark.exhaustive
def test_each_transcript_is_what_its_demo_prints(number, tmp_path):
    transcripts = blocks(pages_of(number), "console")
    assert transcripts
    for transcript in transcripts:
        command, _, shown = transcript.partition("\n")
        done = classroom(*command.removeprefix("$ python -m classroom").split(), cwd=tmp_path)
        shown = shown.replace("command: python ", f"command: {PYTHON} ")
        pieces = [re.escape(piece.strip()) for piece in shown.split("...")]
        assert re.search(".*".join(pieces), done.stdout, re.DOTALL), done.stdout
        assert done.returncode == 0 and "End of the script." in done.stdout


@pytest.fixture
def listing(tmp_path):
    [source] = blocks(readme(1), "py")
    (tmp_path / "my_agent.py").write_text(source, encoding="utf-8")
    return Lab(tmp_path / "my_agent.py", tmp_path, 1)


def test_the_listing_is_short_and_passes_check_1(tmp_path):
    [source] = blocks(readme(1), "py")
    size = len(source.splitlines())
    assert size <= 30 and f"in {size} lines" in page("README.md")
    assert verdict_on("1", source, tmp_path).result == "pass"


def test_the_listing_runs_only_a_whole_command_that_the_user_allowed(listing):
    steps = [[touch("denied"), touch("allowed")], Reply([touch("cut")], "max_tokens")]
    run = listing.run(*steps, stdin="n\ny\ny\n")
    assert [path.name for path in listing.workspace.iterdir()] == ["allowed"]
    assert run.status == 1


def test_the_exchange_in_lesson_1_is_that_of_the_listing(listing):
    request, reply, result = map(json.loads, blocks(readme(1), "json"))
    listing.thinks = False
    run = listing.run(bash("echo hello"), "Hello.", args=["Greet me."])
    assert run.requests[0].body == request
    assert reply.pop("stop_reason") == "tool_use"
    assert run.requests[1].messages[1:] == [reply, result]


@pytest.mark.exhaustive
def test_the_listing_runs_the_demo(listing, tmp_path):
    done = classroom("run", 1, "--file", "my_agent.py", cwd=tmp_path)
    assert done.returncode == 0 and "at version 1.0" in done.stdout


def test_the_listing_can_take_its_client_from_the_settings_of_lesson_1(listing):
    imports = lesson_source(1).partition("# ---- ")[0]
    settings = re.search(r"(?ms)^# ---- 1, details: settings.*?(?=^# ---- )", lesson_source(1))[0]
    source = edited(listing.file.read_text(), "anthropic.Anthropic()", 'connect("ANTHROPIC")')
    listing.file.write_text(imports + settings + source, encoding="utf-8")
    listing.settings = {"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_KEY": ""}  # so only .env has them
    assert listing.run("Hello.").stdout == "Hello.\n"


def test_lesson_2_shows_the_real_definition():
    [made] = map(json.loads, blocks(readme(2), "json"))
    assert made == runpy.run_path(str(lesson_path(2)))["bash"].to_dict()


@pytest.mark.lessons(6)
def test_the_recipe_gives_its_tool_to_the_agents_that_its_table_names(lab):
    [recipe] = blocks(page("docs/profiles.md"), "py")
    [change] = blocks(page("docs/profiles.md"), "diff")
    lab.file.write_text(with_code(patched(lesson_source(6), change), recipe), "utf-8")
    lab.write("a.txt", "one\ntwo\n")
    children = [task(), explore(), task(subagent_type="measure")]
    run = lab.run(children, "Seen.", report(), call("count_lines", path="a.txt"), "Two.", "Done.")
    assert ["count_lines" in each.tools for each in run.requests[:4]] == [True, True, False, True]
    assert run.requests[4].results == ["2"]


def test_each_recorded_run_opens_and_has_a_question_and_an_answer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = sorted(path for path in (ROOT / "classroom/recorded").iterdir() if path.is_dir())
    assert 4 <= len(folders) <= 6
    for folder in folders:
        assert main(["view", folder.name]) == 0
        assert 'class="warning"' not in (tmp_path / f"{folder.name}.html").read_text("utf-8")
        assert f"| `{folder.name}` |" in page("docs/judge.md")
        assert f"| `{folder.name}` |" in page("docs/teaching.md")


def built_from_its_page(lesson):
    """The starter, with all code that the page prints, and what it has a student write."""
    source = edited(lesson_source(lesson - 1), *OWN_EDITS.get(lesson, []))
    for change in blocks(readme(lesson), "diff"):
        source = patched(source, change)
    printed = blocks(readme(lesson), "python") + blocks(readme(lesson), "py")
    return with_code(source, "\n".join([*printed, OWN_CODE.get(lesson, "")]))


@pytest.mark.parametrize("lesson", [slow_unless(each == 3, each) for each in range(2, 7)])
def test_the_code_that_a_page_prints_passes_in_its_starter(lesson, tmp_path):
    verdict = verdict_on(str(lesson), built_from_its_page(lesson), tmp_path)
    assert (verdict.result, verdict.message) == ("pass", "")


@pytest.mark.lessons(4, 4)
def test_the_small_hook_of_lesson_4_works_in_the_students_table(lab):
    lab.file.write_text(built_from_its_page(4), "utf-8")
    run = lab.run("", "Done.")
    assert "answer was empty" in run.requests[1].news and run.stdout == "Done.\n"


@pytest.mark.exhaustive
def test_the_child_that_a_student_builds_is_on_the_page(tmp_path):
    (tmp_path / "my_6.py").write_text(built_from_its_page(6), "utf-8")
    done = classroom("run", 6, "--file", "my_6.py", cwd=tmp_path)
    drawn = Page(Path(re.search('classroom view "(.*)"', done.stdout)[1]), tmp_path)
    assert drawn.captions == ["Parent", "Child 1<br>Subagent"] and not drawn.warnings


@pytest.mark.lessons(6)
def test_the_recipe_gives_agents_md_to_parent_and_child(lab):
    add_code(lab, blocks(readme(4), "py")[-1])
    assert "rules" not in lab.run("Done.").requests[0].system
    lab.write("AGENTS.md", "\ufeffUse tabs.")
    run = lab.run(call("task", prompt="Look."), "Seen.", "Done.")
    assert [request.system.endswith(":\nUse tabs.") for request in run.requests] == [True] * 3


NOTE_EACH_SETTING = """import os
def getenv(name, default=None, real=os.getenv):
    if sys._getframe(1).f_code.co_filename == __file__:
        print(name)
    return real(name, default)
import sys
os.getenv = getenv
"""


@pytest.mark.lessons(6)
def test_the_manual_and_the_example_name_each_setting_that_the_agent_reads(lab):
    lab.file.write_text(NOTE_EACH_SETTING + lesson_source(6), "utf-8")
    lab.dotenv += "LIGHT_LLM_MODEL_ID=small\n"
    read = set(lab.run(args=[], stdin="").stdout.split()) - {"COMSPEC"}
    keys = {"ANTHROPIC_API_KEY", "LIGHT_LLM_API_KEY"}  # key_for looks them up in each place
    first_cells = "".join(re.findall(r"(?m)^\| (`[A-Z].*?) \| \d", page("docs/settings.md")))
    assert read | keys == set(re.findall(r"`(\w+)`", first_cells))
    assert read | keys == set(re.findall(r"(?m)^(\w+)=$", page(".env.example")))


def test_the_manual_names_every_exercise():
    listed = re.findall(
        r"(?m)^\| (\d[a-z]) \S", page("docs/teaching.md").partition("## Questions")[0]
    )
    assert listed == sorted(path.stem for path in OURS.glob("??.md"))


def test_the_manuals_own_exercise_is_the_one_that_the_release_tests_run():
    [check] = blocks(page("docs/homework.md"), "py")
    assert check == page("tests/release/898e670/exercises/2c.py")
