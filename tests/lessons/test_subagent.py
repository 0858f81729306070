import pytest

from classroom.exchange import Failure, Reply, as_reply, call
from tests.helpers.support import bash, ctrl_c, read, touch, write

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


def test_traces_are_linked_both_ways(lab):
    run = lab.turn(
        call("task", prompt="Job.", description="label"), [write("a")] * 2, "Ok.", "Done."
    )
    requested, started, completed = [e for e in lab.events() if e["event"].startswith("subagent")]
    child = lab.events(child=True)
    assert (started["event"], completed["event"]) == ("subagent_started", "subagent_completed")
    assert (requested["description"], requested["profile"]) == ("label", "general")
    assert {(e["session_id"], e["parent_session_id"]) for e in child} == {
        (e["child_session_id"], e["session_id"]) for e in (requested, started, completed)
    }
    usage = [request.usage for request in run.requests[1:3]]
    spent = sum(each["cache_creation_input_tokens"] + each["output_tokens"] for each in usage)
    for end in (completed, child[-1]):
        assert (end["model"], end["terminal_reason"]) == ("stand-in", "completed")
        assert (end["tool_usage"], end["token_usage"]) == ({"write_file": 2}, spent)
        assert isinstance(end["elapsed_ms"], int)
