"""The typed agent, as the READMEs give it, and the checks that judge a student's."""

import importlib.util
import os
import subprocess
import sys

import pytest

from classroom import Refusal, steps
from classroom.__main__ import main
from classroom.harness import Lab
from classroom.judge import problem_with
from classroom.lessons import ROOT, lesson_path, minimal_path
from classroom.step_checks import STEP_CHECKS, checks_for
from tests.helpers.support import bash, python, saved
from tests.helpers.sweeps import LESSONS_OR_THE_LAST, slow


def problems(file, checks):
    return [problem for check in checks if (problem := problem_with(file, check))]


def test_a_student_who_types_the_readme_has_minimal_py(number):
    typed = steps.typed_into(steps.source_after(number - 1), steps.build_section(number), number)
    assert typed == minimal_path(number).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "command", ["ruff check", "ruff format --diff", slow("mypy --platform win32")]
)
def test_each_mended_agent_passes_lint_and_types(command, tmp_path):
    if not importlib.util.find_spec(command.split()[0]):
        pytest.skip("needs the dev group")
    files = [saved(steps.source_after(n, range(7)), tmp_path, f"mend{n}.py") for n in range(1, 7)]
    # From the repository, for its settings. One platform, so that CI's mypy cache is still warm.
    done = subprocess.run(
        [sys.executable, "-m", *command.split(), *files], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_hunk_that_a_reader_could_not_place_is_refused():
    assert steps.patched("a\nb\n", "@@ top\n a\n+c\n", 2).split() == ["a", "c", "b"]
    for source in ("b\n", "a\nb\na\n", "aa\n"):
        with pytest.raises(Refusal, match="s02_tools/README.md"):
            steps.patched(source, "@@ top\n a\n+c\n", 2)


def test_the_typed_agent_passes_after_a_lesson_and_not_before(number, tmp_path):
    assert problems(saved(steps.source_after(number), tmp_path), checks_for(number).values()) == []
    before = problems(saved(steps.source_after(number - 1), tmp_path), STEP_CHECKS[number])
    assert before[0].startswith("expected ") and "; got " in before[0]


@pytest.mark.parametrize("lesson", LESSONS_OR_THE_LAST)
def test_code_py_passes_the_checks_of_the_typed_agent(lesson):
    assert problems(lesson_path(lesson), checks_for(lesson).values()) == []


def test_the_typed_agent_survives_output_that_it_cannot_decode(tmp_path):
    """The last byte of a curly quote is no character in cp1252, nor by itself in UTF-8."""
    lab = Lab(saved(steps.source_after(1), tmp_path), tmp_path)
    code = "import sys; sys.stdout.buffer.write(bytes([97, 0x9D, 98]))"
    run = lab.run(bash(python(code)), "Done.", args=["Go."])
    assert run.requests[1].results[0].startswith("a\ufffdb")


@pytest.mark.exhaustive
def test_an_agent_that_is_built_differently_passes():
    assert problems(ROOT / "tests/helpers/other_agent.py", checks_for(6).values()) == []


APPEND_REPLY = 'messages.append({"role": "assistant", "content": reply["content"]})'
RESOLVED = "file.is_relative_to(Path.cwd().resolve())"
AGREES = 'answer.lower() in ("y", "yes")'
NOTE = "WRITTEN.add(path)"
SIZE = "input_size(reply)"
FRESH = 'messages = [{"role": "user", "content": prompt}]'
PARENTS = "sys._getframe(2).f_locals['messages']"  # above run_subagent and run_tool
CHILD = 'answer = agent_loop(messages, tools, limit=30, mark="[sub]")'
# The lesson, the right text, the mistake, and words that the feedback must have.
MISTAKES = [
    (1, "for call in calls:", "for call in calls[:1]:", "Answer every call"),
    (1, APPEND_REPLY, "pass", "Append the reply itself"),
    (1, APPEND_REPLY, f"del messages[1:]; {APPEND_REPLY}", "whole and unchanged"),
    (1, "if not calls:", "if text:", "text and two calls"),
    (1, "if not calls:", "if len(messages) > 2:", "a command that fails"),
    (1, "return text\n", 'return reply["content"][0]["text"]\n', "KeyError at"),
    (1, 'print(answer or "(The reply was empty.)")', "pass", "on the screen"),
    (1, '" ".join(sys.argv[1:])', "input()", "the prompt in the first request"),
    (1, "capture_output=True", "stdout=subprocess.DEVNULL", "the output 42"),
    (1, "results.append(", "subprocess.check_call('exit 3', shell=True); (", "ProcessError at"),
    (2, 'result["is_error"] = True', "pass", "is_error"),
    (2, '"tool_result", ', '"tool_result", "is_error": True, ', "a call that worked"),
    (2, "except Exception", "except OSError", "ValueError at"),
    (2, RESOLVED, "str(file).startswith(str(Path.cwd().resolve()))", "project-old"),
    (2, f"not {RESOLVED}", '".." in path', "outside the current folder"),
    (2, "resolve(path)\n    file.parent", "Path(path)\n    file.parent", "write_file of ../new"),
    (3, '{"read_file", ', '{"read_file", "write_file", ', "write_file not to run"),
    (3, '{"read_file", ', "{", "read_file to run with no question"),
    (3, AGREES, 'answer != "n"', "not to run after the line ''"),
    (3, AGREES, 'answer in "y"', "not to run after the line ''"),
    (3, AGREES, 'answer.count("y")', "not to run after the line 'no way'"),
    (3, f"{AGREES}:", f'{AGREES}:\n        READ_ONLY_TOOLS.add(call["name"])', "got a, b, c"),
    (3, "raise PermissionError(denial)", 'return result | {"content": denial}', "is_error"),
    (4, '"Stop": [check_syntax]', '"Stop": []', "the answer to be sent back"),
    (4, "{path} does not compile: {error}", "It does not compile", "naming prune.py"),
    (4, NOTE, f"WRITTEN.clear(); {NOTE}", "the answer to be sent back"),
    (4, "sent_back < 3", "sent_back < 1", "a second answer"),
    slow(4, "sent_back += 1", "pass", "within 100 requests"),
    (4, "sorted(WRITTEN)", 'sorted(Path().glob("*.py"), reverse=True)', "the turn to end when"),
    (4, '.endswith(".py")', "", "naming prune.py"),
    (4, 'messages.append({"role": "user", "content": objection})', "pass", "append a user message"),
    (5, "messages[:] = [", "messages = [", "in the new history"),
    (5, "messages[:] = [prompt, ", "messages[:] = [", "the prompt, word for word"),
    (5, "messages[:] = [", "messages += [", "to replace the old"),
    (5, "messages[:] = [", "messages[:-2] = [", "whole and unchanged"),
    (5, "\\n{text_of(reply)}", "", "the summary, 'Apples"),
    (5, SIZE, f"{SIZE} * len(messages) // 2", "no compaction while"),
    (5, SIZE, "len(str(messages)) // 4", "a request for a summary"),
    (5, SIZE, 'reply["usage"]["input_tokens"]', "a request for a summary"),
    (5, "> CONTEXT_BUDGET", '> CONTEXT_BUDGET and "so far" not in str(messages)', "a second"),
    (6, FRESH, f"{FRESH[:-1]}, {PARENTS}[0]]", "hold only its prompt"),
    (6, FRESH, f"{FRESH}; messages[:0] = {PARENTS}[:-1]", "hold only its prompt"),
    (6, FRESH, f"messages = vars(client).setdefault('m', []); {FRESH.replace('=', '+=')}", "bees"),
    (6, ' if name != "task"', "", "not to be offered task"),
    (6, CHILD, f"del TOOLS['task']; {CHILD}", "the parent to keep task"),
    (6, CHILD, f"HOOKS['PreToolUse'] = []; {CHILD}", "a question before each"),
    (6, CHILD, f"{CHILD}; answer = str(messages)", "only the child's final text"),
    (6, CHILD, f"{CHILD}; answer = 'Done.'", "as the result of task"),
]


@pytest.mark.parametrize("step, right, wrong, words", MISTAKES, ids=lambda value: str(value)[:25])
@pytest.mark.exhaustive
def test_a_usual_mistake_fails_for_its_own_reason(step, right, wrong, words, tmp_path):
    source = steps.source_after(step)
    assert source.count(right) == 1
    compile(source := source.replace(right, wrong), "mine.py", "exec")
    found = (problem_with(saved(source, tmp_path), check) for check in STEP_CHECKS[step])
    assert words in next(filter(None, found), "it passed")


def test_a_student_who_fell_behind_can_start_and_get_hints(tmp_path, capsys):
    assert main(["start", "3", "--to", str(tmp_path / "before.py")]) == 0
    before = (tmp_path / "before.py").read_text()
    assert before.endswith(steps.source_after(2)) and "only if the user types" in before
    assert main(["hint", "3"]) == 0 and "EOFError" in capsys.readouterr().out


@pytest.mark.exhaustive
def test_check_fails_the_starter_and_passes_the_solution(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["start", "3", "--to", "before.py"]) == 0
    assert main(["start", "3", "--to", "after.py", "--solution"]) == 0
    assert main(["check", "3", "before.py", "after.py"]) == 1
    out = capsys.readouterr().out
    assert "before.py: lesson 3, writes need a yes: expected bash" in out
    assert "1 of 2 passed" in out


@pytest.mark.exhaustive
def test_a_student_can_play_the_model_against_their_agent(tmp_path):
    lines = [
        "task prompt=Write a note.",
        "write_file path=note.txt content=hello",
        "y",
        "Written.",
        "The child did it.",
    ]
    file = saved(steps.source_after(6), tmp_path)
    done = subprocess.run(
        [sys.executable, "-m", "classroom", "run", "6", "--play", "--show", "--file", file, "Go."],
        input="\n".join(lines) + "\n",
        cwd=ROOT,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert next(tmp_path.glob("*/project/note.txt")).read_text() == "hello"
    assert "child> Written." in done.stdout and "model> The child did it." in done.stdout
    assert done.stdout.splitlines().count("The child did it.") == 1
