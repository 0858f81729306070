"""Behind a flag, a child checks the answer."""

import json

import pytest

from classroom.checks import python, read, write
from classroom.standin.messages import Failure
from classroom.standin.usage import input_size
from tests.lessons.support import VERIFY, add_code, bash, converse, names_in, task, verdict

pytestmark = pytest.mark.lessons(6)


def verified(lab, *steps):
    return lab.run(*steps, args=[VERIFY, "--mode", "auto", "Write a.txt."])


def test_without_the_flag_there_is_no_verifier(lab):
    run = lab.run(write("a.txt"), "Written.", stdin="y\n")
    assert (len(run.requests), run.stdout) == (2, "Written.\n")


def test_only_a_turn_that_may_have_changed_something_is_verified(lab):
    steps = [write("a.txt"), "Written.", verdict("PASS"), read("a.txt"), "Read."]
    run = converse(lab, ["Write.", "y", "Read."], *steps, flags=[VERIFY])
    assert (len(run.requests), run.stdout) == (5, "Written.\nRead.\n")


def test_the_verifier_gets_the_prompt_the_work_and_the_answer_and_can_only_read(lab):
    lab.settings["LIGHT_LLM_MODEL_ID"] = "small"
    verifier = [[read("a.txt"), write("b.txt")], verdict("PASS", "It is there.")]
    run = verified(lab, write("a.txt", "the text"), "Written.", *verifier)
    first = run.requests[2]
    assert len(first.messages) == 1 and first.body["model"] == "stand-in"
    assert all(fact in first.news for fact in ("Write a.txt.", "the text", "Written."))
    assert "10 replies" in first.system
    assert run.requests[3].errors == [False, True]
    assert names_in(lab.workspace) == ["a.txt"]
    assert "[PASS] It is there." in run.stderr and run.stdout == "Written.\n"


def test_an_answer_is_sent_back_with_the_reasons_until_it_passes(lab):
    rounds = ["One.", verdict("FAIL", "It is wrong."), "Two.", verdict("PARTIAL", "Half is.")]
    run = verified(lab, write("a.txt"), *rounds, "Three.", verdict("PASS"))
    assert "It is wrong." in run.requests[3].news and "Half is." in run.requests[5].news
    assert run.stdout == "Three.\n"


def test_the_work_of_a_child_is_verified_once_with_the_answer_of_the_parent(lab):
    run = verified(lab, task(), write("b.txt"), "I wrote it.", "Written.", verdict("PASS"))
    assert run.requests[3].results == ["I wrote it."]
    assert "b.txt" in run.requests[4].news and "Written." in run.requests[4].news


@pytest.mark.parametrize(
    "verifier",
    [
        [Failure(400)],
        ["Looks fine."] * 4,
        [*[read("a.txt")] * 10, "Notes."],
        [verdict("UNVERIFIED")],
    ],
    ids=["error", "no report", "no end", "cannot tell"],
)
def test_without_a_verdict_the_answer_arrives_marked_as_unverified(lab, verifier):
    run = verified(lab, write("a.txt"), "Written.", *verifier)
    assert "[UNVERIFIED]" in run.stderr
    assert (len(run.requests), run.stdout) == (2 + len(verifier), "Written.\n")


def test_a_finding_is_shown_even_if_the_answer_passes(lab):
    report = json.loads(verdict("PASS")) | {"findings": ["No test covers it."]}
    run = verified(lab, write("a.txt"), "Written.", json.dumps(report))
    assert "[PASS] I read it. No test covers it." in run.stderr


def test_an_answer_that_the_verifier_rejects_is_still_shown(lab):
    rounds = ["It is in a.txt.", verdict("FAIL"), "My answer above stands.", verdict("PASS")]
    run = verified(lab, write("a.txt"), *rounds)
    assert "It is in a.txt.\n[Sent back" in run.stderr
    assert "next answer replaces" in run.requests[3].news


def test_the_verifier_sees_the_middle_of_a_commands_output(lab):
    tests = python("print('.' * 2000, 500 + 2, 'passed', '.' * 2000)")
    run = verified(lab, tests, "They pass.", verdict("PASS"))
    assert "502 passed" in run.requests[2].news


def test_sixty_long_commands_fit_in_the_verifiers_first_request(lab):
    add_code(lab, "run_within_limits = lambda command: '.' * 4000")
    commands = [bash(f"test number {number}.") for number in range(60)]
    first = verified(lab, commands, "They pass.", verdict("PASS")).requests[2]
    assert all(command["input"]["command"] in first.news for command in commands)
    assert input_size(first.usage) < 20_000
