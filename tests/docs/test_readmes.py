"""What the READMEs show and count is true."""

import builtins
import difflib
import re
import shlex

from classroom import steps
from classroom.__main__ import make_parser
from classroom.lessons import NAMES, ROOT, definitions, lesson_source

FRONT = (ROOT / "README.md").read_text(encoding="utf-8")
REFERENCE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")


def snippets(text, kind="python"):
    return re.findall(rf"(?ms)^```{kind}\n(.*?)^```", text)


def unknown_names(text, source):
    names = re.findall(r"`@?([A-Za-z]\w+)`", text)
    assert names
    return set(names) - set(re.findall(r"\w+", source)) - set(dir(builtins))


def test_a_readme_names_only_what_its_minimal_py_has(number):
    assert unknown_names(steps.readme(number), steps.source_after(number)) <= {"thinking"}


def test_the_guide_to_code_py_quotes_and_names_only_what_is_there(number):
    section = REFERENCE.partition(f"\n## Lesson {number}\n")[2].partition("\n## ")[0]
    assert unknown_names(section, lesson_source(number)) == set()
    assert [each for each in snippets(section) if each not in lesson_source(number)] == []


def test_the_front_page_gives_the_size_of_each_lesson(number):
    row = next(line for line in FRONT.splitlines() if f"({NAMES[number - 1]}/minimal.py)" in line)
    assert row.endswith(f"| {len(steps.source_after(number).splitlines())} |")


def test_the_front_page_shows_a_whole_diff_and_the_real_subagent():
    before, after = (steps.source_after(number).splitlines() for number in (2, 3))
    real = [line for line in difflib.unified_diff(before, after, n=0) if line[0] in "+-"]
    [shown] = snippets(FRONT, "diff")
    changes = [line for line in shown.splitlines() if line.startswith(("+", "-"))]
    assert sorted(changes) == sorted(real[2:])  # a blank line may be matched in two ways
    [subagent] = snippets(FRONT)
    typed = definitions(steps.source_after(6))["run_subagent"]
    assert subagent.strip() == re.sub(r'(?s)    """.*"""\n', "", typed)


def test_a_lesson_links_to_its_mends_and_to_its_part_of_the_guide(number):
    ending = steps.readme(number).partition("\n## What still breaks\n")[2]
    assert f"mending.md#lesson-{number})" in ending and f"reference.md#lesson-{number})" in ending


def test_every_command_is_whole_and_fits_any_shell(number):
    text = steps.readme(number)
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", text)
    inline = re.findall(r"`((?:python -m classroom )?(?:run|start|check|hint|diff) \d[^`]*)`", text)
    commands = "".join(blocks).splitlines() + inline
    assert commands
    for command in commands:
        assert command.startswith("python -m classroom ") and not re.search(r"['$%&|;<>]", command)
        make_parser().parse_known_args(shlex.split(command)[3:])


def test_the_task_is_the_quotation_and_holds_no_line_of_a_run(number):
    contract = steps.task(number).split("\n\n")[1]
    quotation = "".join(f"> {line}\n" for line in contract.splitlines())
    assert steps.build_section(number).startswith(f"\n{quotation}\n")
