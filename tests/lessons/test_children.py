"""Children have the room and the facts for real work."""

import json

import pytest

from classroom.exchange import Failure, call
from classroom.usage import input_size
from tests.helpers.models import EXPLORE, GATE, compacted, report, verdict
from tests.helpers.support import bash, ctrl_c, edit, python, read, write

pytestmark = pytest.mark.lessons(6)
TASK = call("task", prompt="Job.")


@pytest.fixture
def dense_tokens(monkeypatch):
    """A server that counts 2.5 characters a token, as current models do."""
    monkeypatch.setattr("classroom.usage.tokens", lambda block: len(json.dumps(block)) * 2 // 5)


@pytest.mark.parametrize("together", [False, True])
def test_an_explorer_holds_eight_source_files(lab, dense_tokens, together):
    for n in range(8):
        lab.write(f"f{n}.py", '    value = compute(argument, "key")\n' * 430 + f"# end of {n}\n")
    reads = [read(f"f{n}.py") for n in range(8)]
    last = lab.turn(EXPLORE, *([reads] if together else reads), report(), "Done.").requests[-2]
    assert all(f"# end of {n}" in last.history for n in range(8)) and len(last.messages) > 1
    assert "tool_choice" not in last.body and "characters cut" not in last.history
    assert all(limit in last.system for limit in ("12 replies", "80,000", "160,000"))


def test_the_digest_names_every_call_after_many_compactions(lab):
    lab.settings["CONTEXT_BUDGET"] = "4000"
    for n in range(30):
        lab.write(f"file{n}.py", "some words\n" * 150)
    steps = [[read(f"file{n + k}.py") for k in range(3)] for n in range(0, 30, 3)]
    run = lab.turn(EXPLORE, *steps, report(), "Done.")
    assert len(lab.events("compaction", child=True)) > 2 and "4,000" in run.requests[1].system
    assert all(f"read_file file{n}.py" in run.requests[-2].history for n in range(27))


@pytest.mark.lessons(5)
def test_a_compaction_leaves_room_at_dense_tokens(lab, dense_tokens):
    lab.settings["CONTEXT_BUDGET"] = "20000"
    lab.write("big", "word " * 3900)
    run = lab.turn([read("big")] * 5, "The gist.", "Done.")
    assert input_size(compacted(run)[0].usage) < 0.6 * 20_000


def test_the_verifier_gets_this_turns_edits_and_commands(lab):
    lab.write("a.py", "x = 1")
    tests = bash(python("print('.' * 9000); print(2434, 'passed')"))
    first = [bash("echo earlier turn"), "Ok.", verdict("PASS")]
    second = [[bash("exit 3"), write("../denied"), read("a.py"), TASK], edit("a.py", "1", "2")]
    steps = [*first, *second, "Edited.", tests, "Fixed.", verdict("PASS")]
    run = lab.run(*steps, args=[*GATE, "--mode", "auto"], stdin="One.\nTwo.\n")
    failed, edited, passed = json.loads(run.requests[-1].news.split("\n", 1)[1])["work"]
    assert "exit code 3" in failed["result"] and passed["input"] == tests["input"]
    assert edited["input"] == {"path": "a.py", "old_text": "1", "new_text": "2"}
    assert passed["result"].rstrip().endswith("2434 passed") and len(passed["result"]) <= 2000


def test_a_verdict_is_shown_after_the_answer_that_it_judged(lab, monkeypatch):
    steps = [write("a"), "Early.", verdict("PASS"), "Late.", verdict("UNVERIFIED")]
    with lab.imported(*steps) as (lesson, _), monkeypatch.context() as patch:
        patch.setattr("sys.stdout", lab.stderr)
        lesson.register_hook("Stop", lesson.verify_work)
        lesson.register_hook("Stop", lambda agent, answer: "No." if answer == "Early." else None)
        lesson.ask()
    assert (
        "\nLate.\n[This answer is unverified]" in lab.screen() and "[Verified]" not in lab.screen()
    )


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
