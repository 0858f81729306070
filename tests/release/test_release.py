"""The two promises: programs written for a release still run, and its files still open.

Each folder here was made with the release that it is named for, and is never renewed. names.txt
lists what it defined, trace/ holds a session of lesson 6, and answers.tar.xz has
`start ID --solution` for each exercise. The later two add typed agents and an instructor's own
exercise. The last also has 6c, and each typed agent with its mends.
"""

import csv
import importlib
import inspect
import re
import runpy
import shutil
import sys

import pytest

from classroom.__main__ import main, make_parser
from classroom.exchange import call, script
from classroom.exercise import is_copy_of_code_py
from classroom.grade import judge_apart
from classroom.judge import judge
from tests.helpers.releases import (
    FOLDER,
    RELEASES,
    released_answer,
    released_modules,
    released_names,
)
from tests.helpers.sweeps import slow

each_release = pytest.mark.parametrize("release", RELEASES)
MODULES = [(module, release) for release in RELEASES for module in released_modules(release)]


def parameters_of(function):
    """As names.txt has them: `=` marks a default, and `:` a keyword-only parameter."""
    marks = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**", "KEYWORD_ONLY": ":"}
    return [
        marks.get(each.kind.name, "") + each.name + "=" * (each.default is not each.empty)
        for each in inspect.signature(function).parameters.values()
    ]


def assert_still_defined(module, names):
    assert names
    for name, parameters in names.items():
        value = module
        for part in name.split("."):
            value = getattr(value, part)
        if parameters:  # those of a dataclass are its fields, in order
            old, new = re.findall(r"[^(), ]+", parameters), parameters_of(value)
            assert len(new) >= len(old), name
            assert all(now in (was, f"{was}=") for was, now in zip(old, new, strict=False)), name
            assert all("=" in added or "*" in added for added in new[len(old) :]), name


@each_release
def test_a_lesson_keeps_its_names_parameters_and_field_order(lab, release):
    with lab.serve(script()):
        assert_still_defined(lab.load(), released_names(lab.number, release))


@pytest.mark.parametrize("module, release", MODULES)
def test_a_module_keeps_its_names_and_parameters(module, release):
    assert_still_defined(importlib.import_module(module), released_names(module, release))


@pytest.mark.lessons(6)
def test_a_program_can_add_a_tool_a_hook_and_a_profile(lab, monkeypatch):
    lab.write("a.txt", "one two three")
    count = [call("count_words", path="a.txt"), call("count_words", path="private.txt")]
    with lab.serve(script(count, "Three.", count[0], "Still three.")) as server:
        monkeypatch.setitem(sys.modules, "lesson", lab.load())
        program = runpy.run_path(str(FOLDER / "7b95332/program.py"))
    child, child_again, parent, parent_again = server.requests
    assert child.tools == ["count_words"] and child.system.startswith("You count.")
    assert child_again.results[0] == "3" and "that is private" in child_again.results[1]
    assert child_again.errors == [False, True] and program["report"] == "Three."
    assert {"count_words", "task"} < set(parent.tools) and parent_again.results == ["3"]
    assert program["answered"] is True and "Still three." in lab.screen()
    assert [each["role"] for each in program["messages"]] == ["user", "assistant"] * 2


@each_release
def test_a_released_trace_opens_whole(release, tmp_path):
    folder = shutil.copytree(FOLDER / release / "trace", tmp_path / "trace")
    assert main(["view", str(folder), "--to", str(tmp_path / "page.html")]) == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    parent = ["Which fruit is in stock?", "We have quinces."]
    child = ["Read the stock list.", "stock.txt", "twelve quinces", "Only quinces are listed."]
    assert [text for text in parent + child if text not in page] == []


@pytest.mark.exhaustive
@pytest.mark.parametrize("id", [lesson + letter for lesson in "123456" for letter in "ab"])
@each_release
def test_a_right_answer_made_from_a_release_still_passes(id, release, tmp_path):
    assert set(judge(id, released_answer(id, tmp_path, release)).values()) == {""}


@pytest.mark.exhaustive
@pytest.mark.parametrize("id", ["1b", "5b", "6b", "6c"])
def test_a_released_answer_passes_in_the_commands_own_processes_too(id, tmp_path):
    answer = released_answer(id, tmp_path, "7464c35")
    assert set(judge_apart(id, str(answer), 300).values()) == {""}


@each_release
def test_a_released_copy_of_code_py_is_known_as_one(number, release, tmp_path):
    assert is_copy_of_code_py(released_answer(f"{number}a", tmp_path, release), number)


def test_the_oldest_answer_to_6a_still_runs_every_demo(tmp_path):
    """A quick sample of the sweep above."""
    assert set(judge("6a", released_answer("6a", tmp_path)).values()) == {""}


@pytest.mark.exhaustive
@pytest.mark.parametrize("id", "123456")
@pytest.mark.parametrize("release", RELEASES[1:])
def test_a_released_typed_agent_still_passes(id, release, tmp_path):
    assert set(judge(id, released_answer(id, tmp_path, release)).values()) == {""}


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["6c", *(f"{id}-mended" for id in [*"123456", "6c"])])
def test_a_released_mended_agent_or_answer_to_6c_still_passes(name, tmp_path):
    answer = released_answer(name, tmp_path, "7464c35")
    assert set(judge(name.removesuffix("-mended"), answer).values()) == {""}


@pytest.mark.parametrize("id, release", [("2c", "898e670"), slow("5c", "7464c35")])
def test_an_instructors_own_exercise_still_starts_and_grades(id, release, tmp_path):
    own = FOLDER / release / "exercises"
    solution = tmp_path / "solution.py"
    assert main(["start", id, "--solution", "--to", str(solution), "--exercises", str(own)]) == 0
    for answer in (solution, released_answer(id, tmp_path, release)):
        assert set(judge(id, answer, own).values()) == {""}


def test_a_dotenv_copied_from_the_first_example_still_works(lab):
    example = (FOLDER / "7b95332/env.example").read_text()
    lab.dotenv = example.replace("\nMODEL_ID=", "\nMODEL_ID=from-the-file")
    lab.settings["MODEL_ID"] = ""
    assert lab.turn("Done.").requests[0].body["model"] == "from-the-file"


@pytest.mark.parametrize(
    "command",
    [
        "run 1 --play --show --file a.py",
        "run 6 --live",
        "diff 6",
        "start 1a --to a.py --solution",
        "hint 6B",
        "check 2a a.py b.py --csv a.csv --timeout 5",
        "view a.jsonl --to a.html",
        "run 6 --part 2 --step --project a",
        "diff 6 --all",
        "diff 6 --file a.py",
        "carry 3",
        "check 2c a.py --exercises a",
        "check 6 a.py --faults",
    ],
)
def test_a_command_keeps_its_flags(command):
    options, unknown = make_parser().parse_known_args(command.split())
    assert options.command == command.split()[0] and not unknown


def test_the_sheet_keeps_its_columns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["check", "1a", "gone.py", "--csv", "grades.csv"]) == 1
    with open("grades.csv", encoding="utf-8-sig") as sheet:
        header, row = csv.reader(sheet)
    assert header[:6] == ["file", "exercise", "result", "problem", "checks_passed", "note"]
    assert row[:3] == ["gone.py", "1a", "fail"] and row[3]
