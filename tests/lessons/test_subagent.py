"""task and run_subagent: what a child gets, and what its parent gets back."""

import pytest

from classroom.exchange import Failure, Reply, as_reply, call
from tests.helpers.models import EXPLORE, compacted, report
from tests.helpers.support import bash, ctrl_c, edit, read, touch, write

pytestmark = pytest.mark.lessons(6)
TASK = call("task", prompt="Child's job.")


def test_only_the_prompt_goes_down_and_only_the_answer_comes_up(lab):
    lab.write("a", "child's reading")
    child = [["Child's musing.", read("a"), write("b", "child's work")], "Child's answer."]
    run = lab.talk("Parent's secret.\n", TASK, *child, read("b"), "Done.")
    parent, first, _, resumed, last = run.requests
    assert first.messages == [{"role": "user", "content": "Child's job."}]
    assert first.tools == [name for name in parent.tools if name != "task"] != parent.tools
    assert first.system != parent.system and "Parent's secret" not in str(first.body)
    assert resumed.results == ["Child's answer."] and len(resumed.messages) == 3
    assert not any(word in resumed.history for word in ("reading", "musing", "write_file"))
    assert last.results == ["1\tchild's work\n"] and run.stdout == "Done.\n"
    for line in ("[Subagent started]", "stand-in, steps: 2, tool calls: 2"):
        assert line in run.stderr
    childs = run.stderr.split("[Subagent started]")[1].split("\n[Subagent done]")[0].split("\n")[1:]
    assert childs[:2] == ["    Child's musing.", "    [sub] read_file a"]
    assert len(childs) == 5 and all(line.startswith("    ") for line in childs)
    assert "\n> read_file b\n" in run.stderr and run.stderr.count("[sub]") == 2


def test_run_subagent_on_its_own_remembers_nothing(lab):
    with lab.imported("First.", " ") as (lesson, requests):
        assert lesson.run_subagent("One.") == "First."
        assert lesson.run_subagent("Two.") == "(no summary)"
    assert requests[1].messages == [{"role": "user", "content": "Two."}]


def test_a_child_cannot_start_a_child(lab):
    run = lab.turn(TASK, TASK, "Could not.", "Done.")
    assert run.requests[2].errors == [True] and len(lab.events("subagent_started")) == 1


@pytest.mark.parametrize("mode, questions", [("ask", 2), ("read-only", 0)])
def test_a_child_has_its_parents_permissions(lab, mode, questions):
    calls = [touch("a"), touch("b"), bash("sudo --version"), read(".env")]
    run = lab.run(TASK, calls, "Tried.", "Done.", args=["Go.", "--mode", mode], stdin="y\nn\n")
    assert run.requests[2].errors == [mode != "ask", True, True, True]
    assert run.stderr.count("[y/N]") == questions and not lab.has("b")


def test_a_child_has_the_tool_hooks_but_not_the_prompt_hook(lab):
    child = [[touch("never"), write("a.py", "(")], "Wrote it.", write("a.py"), "Fixed."]
    with lab.imported(TASK, *child, "Done.") as (lesson, requests):
        lesson.register_hook("UserPromptSubmit", lambda *_: "Main only.")
        lesson.register_hook("PreToolUse", lambda _, c: "no" if c["name"] == "bash" else None)
        lesson.register_hook("PostToolUse", lambda *_: "Replaced.")
        assert lesson.ask()
    assert "Main only." not in requests[1].history
    assert requests[2].results == ["Error: no", "Replaced."]
    assert "does not compile" in requests[3].news


@pytest.mark.parametrize("last", ["What I have.", touch("never")], ids=["text", "no text"])
def test_the_thirtieth_call_is_a_wrap_up(lab, last):
    run = lab.turn(TASK, *[call("glob", pattern="*")] * 29, last, "Done.")
    choices = [request.body.get("tool_choice") for request in run.requests[1:-1]]
    assert choices == [None] * 29 + [{"type": "none"}] and not lab.has("never")
    assert "report what you have" in run.requests[-2].news
    [result], [failed] = run.requests[-1].results, run.requests[-1].errors
    if last == "What I have.":
        assert not failed and result == "[Subagent stopped early: max_steps.]\nWhat I have."
    else:
        assert failed and result.endswith("Subagent stopped after 30 turns without a final answer.")
    [ending] = lab.events("subagent_failed" if failed else "subagent_completed")
    assert ending["terminal_reason"] == "max_steps"


@pytest.mark.parametrize(
    "steps, reason",
    [
        ([Failure(500)] * 3, "api_error"),
        ([Reply(as_reply("Half").content, "max_tokens")], "max_tokens"),
    ],
)
def test_a_child_that_fails_is_an_error_result(lab, steps, reason):
    run = lab.turn(TASK, *steps, "Done.")
    assert run.requests[-1].errors == [True] and "Half" not in run.requests[-1].news
    assert lab.events("subagent_failed")[0]["terminal_reason"] == reason and run.status == 0


def test_ctrl_c_in_a_child_ends_the_whole_turn(lab):
    run = lab.talk("One.\nTwo.\n", [TASK, touch("never")], ctrl_c, "Fine.")
    assert run.requests[2].errors == [True, True] and run.stdout == "Fine.\n"
    assert lab.events("subagent_failed")[0]["terminal_reason"] == "interrupted"
    assert not lab.has("never")


def test_bad_arguments_start_no_child(lab):
    wrong = [{"subagent_type": "verification"}, {"model": "gpt"}, {"model": ""}, {"description": 1}]
    calls = [call("task"), call("task", prompt=" \n"), call("task", prompt=["a"])]
    run = lab.turn(calls + [call("task", prompt="Job.", **each) for each in wrong], "Done.")
    assert run.requests[1].errors == [True] * 7 and not lab.events(child=True)


def test_a_tool_that_was_held_back_is_not_called_unknown(lab):
    run = lab.turn(call("task", prompt="Job."), [call("task", prompt="A."), call("fly")], "A", "B")
    held_back, unknown = run.requests[2].results
    assert "was not given the tool task" in held_back and "unknown tool fly" in unknown


@pytest.mark.parametrize("ending", [[Failure(529)] * 3, [ctrl_c]], ids=["outage", "ctrl-c"])
def test_the_parent_learns_what_a_failed_child_changed(lab, ending):
    work = [*(write(f"file{n}") for n in range(10)), bash("echo x > other"), read("file0")]
    work.append(edit("file0", "absent", "new"))
    run = lab.talk("One.\nTwo.\n", [write("parents"), TASK], work, *ending, "Ok.", "Ok.")
    told = run.requests[2 + len(ending)].news.split("already run:")[1]
    assert all(f"path=file{n}" in told for n in range(10)) and "echo x > other" in told
    assert "parents" not in told and "read_file" not in told and "was not found" in told


def test_a_general_child_has_a_tool_that_was_added_late(lab):
    light = call("task", prompt="Job.", model="light")
    with lab.imported(TASK, "Ok.", light, "Ok.", EXPLORE, report(), "Done.") as (lesson, requests):

        @lesson.tool()
        def late():
            return "Hello."

        lesson.ask()
    everything = [name for name in requests[0].tools if name != "task"]
    assert requests[1].tools == requests[3].tools == everything and "late" in everything
    assert "late" not in requests[5].tools


def test_editing_run_subagent_changes_the_general_child(lab):
    source = lab.file.read_text(encoding="utf-8")
    source = source.replace('if name != "task"}', 'if name == "glob"}')
    source = source.replace("CHILD_SYSTEM, tools, max_steps=29", '"Mine.", tools, max_steps=1')
    lab.file.write_text(source, encoding="utf-8")
    _, child, last, _ = lab.turn(TASK, call("glob", pattern="*"), "So far.", "Done.").requests
    assert child.tools == ["glob"] and child.system.startswith("Mine.")
    assert last.body["tool_choice"] == {"type": "none"}


def test_a_general_childs_text_keeps_its_fence(lab):
    text = "Use this:\n```json\n{}\n```"
    assert lab.turn(call("task", prompt="Job."), text, "Done.").requests[2].results == [text]


def test_a_child_that_says_nothing_is_reported_with_its_changes(lab):
    [result] = lab.turn(TASK, write("a"), "", "Done.").requests[-1].results
    assert result.startswith("(no summary)") and "write_file path=a" in result


def test_a_childs_answer_that_a_hook_never_accepted_is_marked(lab):
    run = lab.turn(TASK, write("a.py", "("), *["It works."] * 4, write("a.py"), *["Done."] * 4)
    [result] = run.requests[6].results
    assert result.startswith("It works.\n[This answer is unverified] a.py does not compile")


@pytest.mark.parametrize(
    "ending", [["All done."], [Failure(401)], [ctrl_c]], ids=["a report", "a failure", "ctrl-c"]
)
def test_the_parent_gets_what_the_user_told_its_child(lab, ending):
    typed = "One.\nno, I need that table\nTwo.\n"
    run = lab.run(TASK, touch("a"), *ending, "Ok.", "Ok.", args=[], stdin=typed)
    result, words = run.requests[3].messages[2]["content"]
    assert "that table" not in result["content"] and words["type"] == "text"
    assert "subagent" in words["text"] and words["text"].endswith("no, I need that table")
    assert run.requests[-1].history.count("that table") == 1


def test_what_the_user_told_a_child_outlives_the_parents_compaction(lab):
    lab.settings["CONTEXT_BUDGET"] = "4000"
    lab.write("big", "word " * 3000)
    steps = [TASK, touch("a"), "All done.", read("big"), "The gist.", "Done."]
    run = lab.run(*steps, stdin="no, I need that table\n")
    assert "The gist." in compacted(run)[-1].news and "that table" in compacted(run)[-1].news


@pytest.mark.parametrize("typed", ["y\n", "n\n"])
def test_a_bare_yes_or_no_to_a_child_adds_nothing_for_its_parent(lab, typed):
    run = lab.run(TASK, touch("a"), "All done.", "Done.", stdin=typed)
    assert run.requests[3].news == "All done."
