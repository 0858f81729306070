import difflib
import re

import pytest

from classroom import Refusal, steps
from classroom.course import definitions, lesson_source, print_diff, step, top
from classroom.exercise import Exercise


@pytest.fixture
def shown(capsys):
    def shown(*arguments, **options):
        print_diff(*arguments, **options)
        return capsys.readouterr().out.splitlines()

    return shown


def marked(lines):
    return [line for line in lines if line.startswith(("+", "-"))]


@pytest.mark.parametrize("lesson, most", [(2, 160), (6, 120)])
def test_a_step_fits_a_projector(shown, lesson, most):
    lines = shown(lesson)
    assert len(lines) <= most and max(map(len, lines)) <= 101


@pytest.mark.parametrize("lesson, idea", [(1, "agent_loop"), (5, "compact"), (6, "run_subagent")])
def test_the_idea_comes_first(shown, lesson, idea):
    assert re.search(r"def (\w+)", "\n".join(shown(lesson)))[1] == idea


def test_the_top_is_spelled_out_and_the_toolbox_only_named(shown, number):
    old, new = definitions(lesson_source(number - 1)), definitions(lesson_source(number))
    text, above = "\n".join(shown(number)), definitions(top(lesson_source(number)))
    code, _, folded = text.partition("below the banner:")
    for name in sum(step(number), []):
        if name in above:
            fresh = set(new[name].split("\n")) - set(old.get(name, "").split("\n"))
            assert all(f"\n+{line}\n" in code for line in fresh), name
        else:
            assert set(name.split(", ")) <= set(re.findall(r"\w+", folded))
            assert f"def {name}(" not in text


def test_all_leaves_nothing_out(shown, number):
    lines = lesson_source(number - 1).splitlines()
    for hunk in re.split(r"(?m)^@@.*\n", "\n".join(shown(number, everything=True)) + "\n")[1:]:
        old, new = ([x[1:] for x in hunk.splitlines() if x[0] != mark] for mark in "+-")
        [at] = [n for n in range(len(lines) + 1) if lines[n : n + len(old)] == old]
        lines[at : at + len(old)] = new
    assert not list(difflib.unified_diff(lines, lesson_source(number).splitlines()))


@pytest.mark.parametrize(
    "encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_file_shows_only_the_students_own_change(shown, tmp_path, encoding, newline):
    mine = tmp_path / "mine.py"
    Exercise.load("6a").start(mine, False)
    assert shown(6, file=mine) == [f"{mine} is the same as s06_subagent/code.py"]
    lines = mine.read_text(encoding="utf-8").split("\n")
    at = next(n for n, line in enumerate(lines, 1) if line.startswith("def clip("))  # the toolbox
    lines.insert(at, "    print('größe')")
    mine.write_text("\n".join(lines), encoding=encoding, newline=newline)
    assert marked(shown(6, file=mine)) == ["+    print('größe')"]
    assert f"@@ line {at + 1}, in clip" in shown(6, file=mine)


@pytest.mark.parametrize("mended", [[], range(7)])
def test_a_typed_agent_is_compared_with_the_lesson_before(shown, tmp_path, number, mended):
    mine = tmp_path / "mine.py"
    mine.write_text(steps.source_after(number - 1, mended) + "print('mine')\n", encoding="utf-8")
    lines = shown(number, file=mine)
    assert marked(lines) == ["+print('mine')"] and f"before lesson {number}" in lines[0]


def test_a_file_that_does_not_parse_is_still_shown(shown, tmp_path):
    mine = tmp_path / "mine.py"
    mine.write_text("# My notes.\ndef (\n" + lesson_source(1), encoding="utf-8")
    lines = shown(1, file=mine)
    assert marked(lines) == ["+# My notes.", "+def ("] and "syntax error at line 2" in lines[-1]


@pytest.mark.parametrize("name", ["gone.py", ".", "picture.png"])
def test_what_is_not_a_text_file_is_refused(tmp_path, name):
    (tmp_path / "picture.png").write_bytes(b"\x89PNG\0\0")
    with pytest.raises(Refusal, match="is not a"):
        print_diff(1, file=tmp_path / name)
