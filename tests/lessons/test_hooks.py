"""The five events, and the syntax check."""

import pytest

from classroom.checks import content, edit, read, write
from classroom.harness import YES
from classroom.harness.scratch import PYTHON
from classroom.standin.messages import Failure
from tests.lessons.support import add_code, bash, converse, ctrl_c, names_in, posix_only, touch, use

pytestmark = pytest.mark.lessons(4)

BROKEN = "def f(:\n"


def add_hook(lab, event, function):
    add_code(lab, f'register_hook("{event}", {function})')


def test_each_event_comes_in_its_turn_with_its_arguments(lab):
    lab.write("a.txt", "text")
    hooks = {
        "UserPromptSubmit": "lambda agent, prompt: print(agent.name, prompt)",
        "PostModelCall": "lambda agent, ask, reply: print(ask['model'], reply['stop_reason'])",
        "PreToolUse": "lambda agent, call: print(call['input'])",
        "PostToolUse": "lambda agent, call, result: print(call['name'], result['content'])",
        "Stop": "lambda agent, answer: print('stop at', answer)",
    }
    for event, function in hooks.items():
        add_hook(lab, event, function)
    assert lab.run(read("a.txt"), "Done.").stdout.splitlines() == [
        "Agent Go.",
        "stand-in tool_use",
        "{'path': 'a.txt'}",
        "read_file 1\ttext",
        "stand-in end_turn",
        "stop at Done.",
        "Done.",
    ]


def test_a_hook_adds_to_each_prompt(lab):
    add_hook(lab, "UserPromptSubmit", "lambda agent, prompt: 'Use tabs.'")
    run = converse(lab, ["One?", "Two?"], "First.", "Second.")
    assert [request.news for request in run.requests] == ["One?\n\nUse tabs.", "Two?\n\nUse tabs."]


def test_a_hook_denies_a_call_even_in_auto_mode(lab):
    add_hook(lab, "PreToolUse", "lambda agent, call: 'locked' in str(call) and 'Not that one.'")
    run = lab.run([write("locked"), write("free")], "Done.", args=["--mode", "auto", "Go."])
    assert run.requests[1].errors == [True, False]
    assert "Not that one." in run.requests[1].results[0]
    assert names_in(lab.workspace) == ["free"]


def test_a_guard_that_crashes_allows_nothing(lab):
    add_hook(lab, "PreToolUse", "lambda agent, call: 1 / 0")
    assert "division by zero" in use(lab, touch("ran")).news
    assert names_in(lab.workspace) == []


def test_a_hook_replaces_a_result_and_cannot_leave_an_error_empty(lab):
    lab.write("a.txt", "text")
    add_hook(lab, "PostToolUse", "lambda agent, call, result: result['content'].upper()")
    add_hook(lab, "PostToolUse", "lambda agent, call, result: '' if result['is_error'] else None")
    assert use(lab, read("a.txt"), read("missing.txt")).results == ["1\tTEXT", "(empty)"]


@pytest.mark.parametrize("event", ["PostToolUse", "Stop"])
def test_a_hook_that_crashes_ends_only_its_turn(lab, event):
    add_code(lab, "DIVISORS = [1, 0]")
    add_hook(lab, event, "lambda *_: None if 1 / DIVISORS.pop() else None")
    steps = [read("a.txt")] if event == "PostToolUse" else ["First."]
    run = converse(lab, ["One?", "Two?"], *steps, "Second.")
    assert "ZeroDivisionError" in run.stderr
    assert run.stdout == "Second.\n"


def test_the_fourth_answer_of_each_turn_stands_with_a_warning(lab):
    add_hook(lab, "Stop", "lambda agent, answer: 'Try harder.'")
    run = converse(lab, ["One?", "Two?"], *"12345678")
    assert run.stdout == "4\n8\n"
    assert run.requests[1].news.startswith("Try harder.\n")
    assert run.stderr.count("[Not fixed] Try harder.") == 2


def test_an_answer_is_sent_back_until_the_changed_files_compile(lab):
    lab.write("old.py", "x = 1\n")
    breaks = [write("src/new.py", BROKEN), edit("old.py", "1", "(")]
    fixes = [write("src/new.py", "pass\n"), "Now?", edit("old.py", "(", "2"), "Fixed."]
    run = lab.run(breaks, "Done.", *fixes, stdin=YES)
    assert run.requests[2].news.startswith("src/new.py does not compile")
    assert run.requests[4].news.startswith("old.py does not compile")
    assert run.stdout == "Fixed.\n"


def test_the_syntax_check_looks_only_at_changed_python_and_runs_none_of_it(lab):
    lab.write("theirs.py", BROKEN)
    calls = [read("theirs.py"), edit("theirs.py", "absent", "x"), write("notes.txt", BROKEN)]
    run = lab.run([*calls, write("mine.py", "open('ran', 'w')")], "Done.", stdin=YES)
    assert run.stdout == "Done.\n"
    assert names_in(lab.workspace) == ["mine.py", "notes.txt", "theirs.py"]


def test_a_broken_file_of_an_earlier_turn_does_not_hold_up_the_next(lab):
    run = converse(lab, ["One?", "y", "Two?"], write("a.py", BROKEN), *"1234", "Second.")
    assert run.stdout == "4\nSecond.\n"


@posix_only
@pytest.mark.parametrize("removal", ["rm tmp/try.py", "mv tmp/try.py kept.txt", "rm -r tmp"])
def test_the_answer_arrives_when_a_written_file_is_gone(lab, removal):
    steps = [write("tmp/try.py", "open('ran', 'w')"), bash(f"{PYTHON} tmp/try.py && {removal}")]
    run = lab.run(*steps, "Done.", stdin=YES)
    assert (content(lab, "ran"), content(lab, "tmp/try.py")) == ("", None)
    assert (run.status, run.stdout) == (0, "Done.\n")


def test_a_hook_that_crashes_at_a_prompt_ends_only_its_turn(lab):
    add_hook(lab, "UserPromptSubmit", "lambda agent, prompt: None if int(prompt) else None")
    run = converse(lab, ["one", "2"], "Second.")
    assert "ValueError" in run.stderr
    assert (run.requests[0].news, run.stdout) == ("2", "Second.\n")


def test_a_result_that_its_hook_did_not_pass_stays_from_the_model(lab):
    lab.write("a.txt", "a secret")
    add_hook(lab, "PostToolUse", "lambda *_: 1 / 0")
    run = converse(lab, ["One?", "Two?"], read("a.txt"), "Second.")
    assert run.requests[1].errors == [True] and "a secret" not in run.requests[1].history


@pytest.mark.parametrize("accident", ["error", pytest.param("Ctrl-C", marks=posix_only)])
def test_the_stop_hooks_see_the_work_of_a_turn_that_ended_early(lab, accident):
    failure = Failure(400) if accident == "error" else ctrl_c(lab)
    steps = [write("a.py", BROKEN), failure, "Done.", write("a.py", "pass"), "Fixed."]
    run = converse(lab, ["Write.", "Go on."], *steps, flags=["--mode", "auto"])
    assert run.requests[3].news.startswith("a.py does not compile")
    assert run.stdout == "Fixed.\n"


def test_a_rejected_answer_is_shown_and_the_model_hears_that_its_next_one_replaces_it(lab):
    add_hook(lab, "Stop", "lambda agent, answer: 'Are you sure?' if '502' in answer else None")
    run = lab.run("All 502 tests pass.", "My answer above stands.")
    assert "All 502 tests pass.\n[Sent back" in run.stderr
    assert "next answer replaces" in run.requests[1].news


def test_the_model_may_say_that_a_syntax_error_is_not_its_doing(lab):
    lab.write("old.py", f"x = 1\n{BROKEN}")
    run = lab.run(edit("old.py", "1", "2"), *["It was broken before."] * 4, stdin=YES)
    assert "not your doing" in run.requests[2].news
    assert run.stdout == "It was broken before.\n"


@pytest.mark.parametrize("accident", ["error", pytest.param("Ctrl-C", marks=posix_only)])
def test_an_accident_after_an_objection_ends_only_the_turn(lab, accident):
    failure = Failure(400) if accident == "error" else ctrl_c(lab)
    steps = [[write("a.py", BROKEN), touch("b")], "Done.", failure, write("a.py", "pass"), "Fixed."]
    run = converse(lab, ["Write.", "y", "not that", "Go on.", "y"], *steps)
    assert (run.status, run.stdout) == (0, "Fixed.\n")
    assert run.requests[-1].history.count("not that") == 1
