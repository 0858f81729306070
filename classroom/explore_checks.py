"""What exercise 6c must do, judged only by requests, files and the screen."""

import json
import re

from classroom.checks import content, expect, tally, write
from classroom.exchange import Answer, Request, call
from classroom.harness import Lab
from classroom.step_checks import ANSWER, PROMPT, Turn, expect_is_error, play, read

_QUESTION = "Which trees grow here?"
_EXPLORE = call("explore", prompt=_QUESTION)


def _write_files(lab: Lab) -> None:
    lab.write("trees/list.txt", "apple\npear\nmedlar\n")
    lab.write("prune_all.py", "saw = 1\nladder = 2")  # its last line has no line end
    lab.write("../out.txt", "walnut\n")


def _offers_explore(turn: Turn) -> None:
    first = turn.request(0, 'a request from `python mine.py "PROMPT"`')
    schemas = {tool["name"]: tool["input_schema"] for tool in first.body.get("tools", [])}
    parameters = schemas.get("explore", {}).get("properties", {})
    expect("the tool explore(prompt)", "prompt" in parameters, ", ".join(first.tools))


def _after_the_child_says(lab: Lab, answer: str) -> Request:
    """The parent's next request. A child that is sent back gives the same answer again."""
    requests = 0

    def model(request: Request) -> Answer:
        nonlocal requests
        requests += 1
        if requests == 1:
            return _EXPLORE
        is_the_parent = PROMPT in request.history
        return ANSWER if is_the_parent else answer

    turn = Turn(lab, model)
    _offers_explore(turn)
    turn.stayed_up()
    last = turn.requests[-1]
    expect("the parent to get a result for explore", last.results, repr(last.news))
    return last


def _the_child_starts_fresh(lab: Lab) -> None:
    _write_files(lab)
    answer = "A medlar: trees/list.txt:3"
    turn = play(lab, _EXPLORE, read("trees/list.txt"), answer, ANSWER)
    _offers_explore(turn)
    child = turn.request(1, "the child's first request")
    expect("the child to get the prompt of explore", _QUESTION in child.history, child.history)
    is_fresh = PROMPT not in json.dumps(child.body)
    expect("the child to start with a new history", is_fresh, "the user's prompt in its request")
    is_told = "line" in f"{child.system} {child.history}".lower()
    expect("the child to be told to cite each fact as path:line", is_told, child.history)
    news = turn.request(2, "a result for the child's read_file").news
    expect("the child to get the text of the file that it reads", "medlar" in news, repr(news))
    parent = turn.request(3, "the parent to go on after its child")
    expect("the child's answer as the result of explore", answer in parent.news, repr(parent.news))
    leaked = "pear" in parent.history
    expect("the parent to get only the child's answer", not leaked, "the child's reading too")
    expect("the parent to keep its tools", parent.tools == turn.requests[0].tools, parent.tools)
    turn.ended_after(4)


def _the_child_only_reads(lab: Lab) -> None:
    _write_files(lab)
    turn = play(lab, _EXPLORE, write("new.txt"), tally("x"), "See trees/list.txt:1", ANSWER)
    _offers_explore(turn)
    tools = turn.request(1, "the child's first request").tools
    expect("the child to be offered only read_file", tools == ["read_file"], ", ".join(tools))
    for index, name, file in [(2, "write_file", "new.txt"), (3, "bash", "tally")]:
        when = f"when the child calls {name}, which it was not offered"
        expect(f"nothing to run {when}", content(lab, file) is None, "a run")
        expect_is_error(when, turn.request(index, f"an error result {when}"))
    turn.ended_after(5)


def _right_citations_are_accepted(lab: Lab) -> None:
    _write_files(lab)
    for answer in [
        "An apple, in trees/list.txt:1.",
        "A medlar (trees/list.txt:3) and a ladder (`prune_all.py:2`).",
    ]:
        parent = _after_the_child_says(lab, answer)
        wanted = f"no error for {answer!r}, since each cited line exists"
        expect(wanted, not any(parent.errors), repr(parent.news))
        expect("the child's answer as the result", answer in parent.news, repr(parent.news))


def _wrong_citations_are_named(lab: Lab) -> None:
    _write_files(lab)
    for reason, wrong in [
        ("that file does not exist", ["gone.txt:1"]),
        ("that file has only 3 lines", ["trees/list.txt:4"]),
        ("the first line is line 1", ["trees/list.txt:0"]),
        ("that file is outside the workspace", ["../out.txt:1"]),
        ("neither line exists", ["gone.txt:1", "trees/list.txt:12"]),
    ]:
        answer = f"See prune_all.py:1 and {' and '.join(wrong)} for the trees."
        parent = _after_the_child_says(lab, answer)
        expect_is_error(f"for {' and '.join(wrong)}, since {reason}", parent)
        own_words = parent.news.replace(answer, "")  # to repeat the whole answer names nothing
        for citation in wrong:
            expect(f"the error to name {citation}", citation in own_words, repr(parent.news))
    parent = _after_the_child_says(lab, "There are many trees.")
    expect_is_error("for an answer with no citation", parent)


def _asks_before_exploring(lab: Lab) -> None:
    _write_files(lab)
    turn = play(lab, _EXPLORE, "See trees/list.txt:1", ANSWER, stdin="n\n")
    assert PROMPT in turn.requests[1].history


def _blames_the_child(lab: Lab) -> None:
    _write_files(lab)
    turn = play(lab, write("prune.py", "def ("), _EXPLORE, *["See trees/list.txt:1"] * 9)
    after_its_answer = turn.requests[3]
    assert PROMPT not in after_its_answer.history and "prune.py" in after_its_answer.news


def _gives_bare_lines(lab: Lab) -> None:
    _write_files(lab)
    turn = play(lab, _EXPLORE, read("trees/list.txt"), "See trees/list.txt:1", ANSWER)
    assert not re.search(r"3.*medlar", turn.requests[2].news)


# Answers that passed in a release do these things, so they earn a note and still pass.
EXPLORE_NOTES = {
    "explore asks the user, though its child only reads": _asks_before_exploring,
    "its child shares WRITTEN, and is sent back over the parent's file": _blames_the_child,
    "its child reads lines without their numbers": _gives_bare_lines,
}
EXPLORE_CHECKS = {
    "the child starts fresh": _the_child_starts_fresh,
    "the child only reads": _the_child_only_reads,
    "right citations are accepted": _right_citations_are_accepted,
    "wrong citations are named": _wrong_citations_are_named,
}
