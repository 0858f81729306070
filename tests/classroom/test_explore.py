"""Exercise 6c, which is done on the typed agent."""

import re

import pytest

from classroom import steps
from classroom.__main__ import main
from classroom.course import ROOT
from classroom.exercise import Exercise
from classroom.explore_checks import EXPLORE_CHECKS, EXPLORE_NOTES
from classroom.judge import NOT_TRIED, judge, problem_with
from tests.helpers.answers import variant
from tests.helpers.releases import released_answer

CHILDS_TOOLS = '{"read_file": read_numbered}'
IN_RANGE = "1 <= number <= len(lines)"
LINES = "        lines = lines_of(path)"
NAMED = "{', '.join(wrong)}"
# What the check must say, and edits to the solution.
WRONG = [
    ("offered only read_file; got bash", CHILDS_TOOLS, "TOOLS"),
    ("nothing to run when the child calls write_file", "not in tools:", "not in TOOLS:")
    + ('tools[call["name"]]', 'TOOLS[call["name"]]'),
    ("the child to get the prompt", '"{prompt}\\n', '"\\n'),
    ("told to cite each fact", "{ASK_FOR_CITATIONS}", ""),
    ("the child's answer as the result", "    return answer\n", '    return "Checked."\n'),
    ("no error for .*list.txt:3", IN_RANGE, "1 <= number < len(lines)"),
    ("no error for .*prune_all.py:2", LINES, '        lines = read_file(path).split("\\n")[:-1]'),
    ("has only 3 lines", LINES, '        lines = read_file(path).split("\\n")'),
    ("the first line is line 1", IN_RANGE, "number <= len(lines)"),
    ("outside the workspace", LINES, "        lines = Path(path).read_text().splitlines()"),
    ("gone.txt:1, since that file does not exist", "in citations:", "in citations[:1]:"),
    ("is_error.* for gone.txt:1", 'raise ValueError(f"these lines', 'return (f"these lines'),
    ("the error to name gone.txt:1", NAMED, ""),
    ("the error to name trees/list.txt:12", NAMED, "{wrong[0]}"),
    ("an answer with no citation", "if not citations:", "if False:"),
]
# For tests/helpers/other_agent.py. It asks the user, and sends a bad answer back once.
ANOTHER_WAY = """    def do_explore(self, prompt):
        confirm(prompt)
        child = Worker(f"Name the file and LINE, as a.py:1. {prompt}", ["read_file"])
        for _ in range(2):
            answer = child.work()
            words = [word.strip("().,`") if word[0] != "." else word for word in answer.split()]
            cited = [word for word in words if word.rpartition(":")[2].isdigit()]
            bad = [word for word in cited if not exists(*word.split(":"))]
            if cited and not bad:
                return f"Checked: {answer}"
            child.log.append({"role": "user", "content": f"Correct these: {bad}"})
        raise LookupError(bad)

    def do_task("""
EXISTS = """def exists(path, number):
    try:
        with open(inside(path)) as file:
            return int(number) - 1 in range(len(file.readlines()))
    except (AssertionError, OSError):
        return False


def confirm("""


def start(path, *flags):
    assert main(["start", "6c", "--to", str(path), *flags]) == 0
    return path


def first_problem(file):
    return next(filter(None, (problem_with(file, check) for check in EXPLORE_CHECKS.values())), "")


@pytest.mark.parametrize("flags", [[], ["--mended"]], ids=["unmended", "mended"])
def test_the_starter_fails_and_the_solution_passes(flags, tmp_path):
    agent = steps.source_after(6, range(1, 7) if flags else ())
    starter = start(tmp_path / "starter.py", *flags)
    text = starter.read_text(encoding="utf-8")
    assert text.startswith("# Exercise 6c") and text.endswith(agent)
    for check in EXPLORE_CHECKS.values():
        assert problem_with(starter, check).startswith("expected the tool explore(prompt); got")
    solution = start(tmp_path / "solution.py", "--solution", *flags)
    added = set(solution.read_text(encoding="utf-8").split("\n"))
    assert len(set(agent.split("\n")) - added) < 5
    assert first_problem(solution) == ""
    assert all(problem_with(solution, shows_flaw) for shows_flaw in EXPLORE_NOTES.values())


@pytest.mark.exhaustive
@pytest.mark.parametrize("flags", [[], ["--mended"]], ids=["unmended", "mended"])
def test_the_solution_still_passes_every_lesson(flags, tmp_path):
    solution = start(tmp_path / "solution.py", "--solution", *flags)
    assert set(judge("6c", solution).values()) == {""}


def test_it_has_hints(capsys):
    assert main(["hint", "6C"]) == 0 and "\n3. " in capsys.readouterr().out


@pytest.mark.exhaustive
@pytest.mark.parametrize("row", WRONG, ids=lambda row: row[0])
def test_a_wrong_answer_is_told_why(row, tmp_path):
    message, *edits = row
    file = variant(tmp_path, Exercise.load("6c").solution(), edits)
    assert re.match(f"expected .*{message}", first_problem(file))


def test_a_right_answer_built_another_way_passes(tmp_path):
    source = (ROOT / "tests/helpers/other_agent.py").read_text(encoding="utf-8")
    edits = ["    def do_task(", ANOTHER_WAY, "def confirm(", EXISTS]
    edits += ['    "bash": [', '    "explore": ["prompt"],\n    "bash": [']
    edits += ["        try:\n            text, failed ="]
    edits += ["        try:\n            assert use.name in self.names\n            text, failed ="]
    assert first_problem(variant(tmp_path, source, edits)) == ""


@pytest.mark.exhaustive
def test_the_solution_fits_a_released_typed_agent(tmp_path):
    source = released_answer("6", tmp_path, "898e670").read_text(encoding="utf-8")
    file = variant(tmp_path, Exercise.load("6c").solved(source), [])
    assert set(judge("6c", file).values()) == {""}


@pytest.mark.exhaustive
def test_an_answer_that_breaks_an_earlier_lesson_fails(tmp_path):
    file = variant(tmp_path, Exercise.load("6c").solution(), ["[check_syntax]", "[]"])
    failed = [name for name, why in judge("6c", file).items() if why not in ("", NOT_TRIED)]
    assert failed == ["lesson 4, broken code is sent back", "lesson 4, sending back ends"]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "name, edits, notes",
    [
        ("6c-mended", [], []),
        ("6c", [], ["shares WRITTEN"]),
        ("6c-mended", [CHILDS_TOOLS, '{"read_file": read_file}'], ["their numbers"]),
        ("6c-mended", ['READ_ONLY_TOOLS.add("explore")', ""], ["asks the user"]),
    ],
)
def test_a_released_answer_passes_with_a_note_on_its_flaw(name, edits, notes, tmp_path, capsys):
    source = released_answer(name, tmp_path, "7464c35").read_text(encoding="utf-8")
    assert main(["check", "6c", str(variant(tmp_path, source, edits))]) == 0
    out = capsys.readouterr().out
    flaws = ("shares WRITTEN", "asks the user", "their numbers")
    assert [words for words in flaws if words in out] == notes
