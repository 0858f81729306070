"""Whatever the model, the server and the user do, the API would accept every request."""

import random
import re
import sys

import pytest

from classroom.checks import call, edit, read, write
from classroom.standin.messages import Failure, Reply
from tests.lessons.support import (
    VERIFY,
    asks_for_summary,
    bash,
    ctrl_c,
    cut_off,
    explore,
    filling,
    report,
    task,
    verdict,
)

CALLS = [bash("echo hi"), bash("exit 1"), call("bash"), call("teleport"), call("glob", pattern="*")]
CALLS += [read("a.py"), read("../outside"), write("a.py", "("), write("a.py", "pass")]
CALLS += [edit("a.py", "pass", "("), task(), task(""), explore()]
TEXTS = ["An answer.", " ", "", report(), verdict("PASS"), verdict("FAIL")]
# The stand-in checks only what is sent. Any other cause would be a request that could not be.
CAUSES = {"RuntimeError", "BadRequestError", "KeyboardInterrupt"}
SIGNS = {  # of what a run must meet, from the lesson that has it
    "denied by the user": 1,
    "Unfinished reply": 1,
    "BadRequestError": 1,
    "[Sent back to the model]": 4,
    "[Compacted": 5,
    "[sub]": 6,
}
SLOW_SEEDS = [pytest.param(seed, marks=pytest.mark.exhaustive) for seed in (2, 3, 4)]


def random_model(lab, dice):
    def model(request):
        calls = dice.choices(CALLS, k=dice.randint(1, 3))
        text = dice.choice(TEXTS)
        accidents = [Reply([]), Failure(400), cut_off(calls), cut_off([]), cut_off(text, "refusal")]
        if sys.platform != "win32":
            accidents.append(ctrl_c(lab))
        choices = [calls, [text, *calls], filling(calls), text, dice.choice(accidents)]
        weights = [1, 1, 0, 6, 2] if asks_for_summary(request) else [2, 1, 2, 4, 2]
        [answer] = dice.choices(choices, weights)
        return answer(request) if callable(answer) else answer

    return model


@pytest.mark.parametrize("seed", [1, *SLOW_SEEDS])
def test_every_request_is_valid(lab, number, seed):
    dice = random.Random(seed)
    lab.thinks = seed != 2
    lines = dice.choices(
        ["y", "y", "n", "Try another way."], k=120
    )  # each is a prompt or an answer
    flags = [VERIFY] if number == 6 and seed % 2 else []
    run = lab.run_model(random_model(lab, dice), flags, "\n".join(lines))  # it fails at a rejection
    assert run.status == 0
    assert set(re.findall(r"\[The turn ended early\] (\w+)", run.stderr)) <= CAUSES
    assert [
        sign for sign, first in SIGNS.items() if first <= number and sign not in run.stderr
    ] == []
