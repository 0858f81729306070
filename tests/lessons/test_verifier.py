"""verify_work: a child checks the answer."""

import json

import pytest

from classroom.exchange import Failure, call
from tests.helpers.models import EXPLORE, GATE, TASK, report, verdict
from tests.helpers.support import bash, edit, python, read, touch, write

pytestmark = pytest.mark.lessons(6)
GLOB = call("glob", pattern="*")
FAIL = {"verdict": "FAIL", "reasons": ["Wrong."], "findings": ["It says x."], "evidence": ["a:1"]}


def test_the_gate_needs_its_flag_and_a_change(lab):
    assert len(lab.turn(write("a"), "Done.").requests) == 2
    unchanged = [read("a"), write("../denied"), EXPLORE]
    assert len(lab.turn(unchanged, report(), "Done.", flags=GATE).requests) == 3
    steps = [touch("a"), "Done.", verdict("PASS"), "Just talk."]
    run = lab.run(*steps, args=[*GATE, "--mode", "auto"], stdin="One.\nTwo.\n")
    assert len(run.requests) == 4 and run.stdout == "Done.\nJust talk.\n"


@pytest.mark.parametrize("word", ["FAIL", "PARTIAL"])
def test_the_verifier_sends_the_parent_back(lab, word):
    work = [call("task", prompt="Write."), write("d/a"), "Wrote.", "My claim."]
    checks = ["Prose.", verdict(word), write("b"), "Fixed.", verdict("PASS")]
    run = lab.turn(*work, *checks, flags=GATE)
    verifier = run.requests[4]
    assert json.loads(verifier.news.removeprefix("Structured context:")) == {
        "prompts": ["Go."],
        "paths_written": ["d/a"],
        "work": [
            {"name": "write_file", "input": {"path": "d/a", "content": "x"}, "result": "Wrote d/a."}
        ],
        "claimed_answer": "My claim.",
    }
    assert sorted(verifier.tools) == ["glob", "grep", "read_file"]
    assert "Broken report" in run.requests[5].news and "My reason." in run.requests[6].news
    assert run.stdout == "Fixed.\n" and "[Verified]" in run.stderr


@pytest.mark.parametrize(
    "steps",
    [
        [verdict("UNVERIFIED")],
        [Failure(401)],
        ["Prose."] * 4,
        [*[GLOB] * 9, verdict("PASS")],
        [*[verdict("FAIL"), "Done."] * 3, verdict("FAIL")],
    ],
    ids=["unsure", "fails", "broken", "stops early", "never passes"],
)
def test_otherwise_the_answer_stands_unverified(lab, steps):
    run = lab.turn(write("a"), "Done.", *steps, flags=GATE)
    assert (run.status, run.stdout, len(run.requests)) == (0, "Done.\n", 2 + len(steps))
    assert (
        "unverified]" in run.stderr.split("[Subagent done]")[-1] and "[Verified]" not in run.stderr
    )
    assert ("My reason." in run.stderr) == ("My reason." in str(steps))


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


@pytest.mark.parametrize("reads", [0, 9], ids=["in time", "at its limit"])
def test_the_parent_gets_all_that_the_verifier_found(lab, reads):
    checks = [*[read("a")] * reads, json.dumps(FAIL)]
    run = lab.turn(write("a"), "Done.", *checks, "Corrected.", verdict("PASS"), flags=GATE)
    assert all(text in run.requests[-2].news for text in ("Wrong.", "It says x.", "a:1"))
    assert run.stdout == "Corrected.\n"


def test_the_verifier_is_told_what_the_user_denied(lab):
    steps = [write("a"), TASK, touch("b"), "Denied.", "Done.", verdict("PASS")]
    run = lab.run(*steps, args=["Go.", *GATE], stdin="y\nno, leave b alone\n")
    [denied] = json.loads(run.requests[-1].news.split("\n", 1)[1])["denied_by_the_user"]
    assert "echo x > b" in denied and "leave b alone" in denied
