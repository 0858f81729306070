"""run_tool: the check of a call's input, the note on a repeat, and the cut of a long result."""

import json
import re

import pytest

from classroom.exchange import call
from tests.helpers.support import bash, read, write

pytestmark = pytest.mark.lessons(2)


@pytest.mark.lessons(1)
@pytest.mark.parametrize(
    "bad, word",
    [(call("fly"), "unknown tool"), (call("bash"), "command"), (bash(7), "string")],
)
def test_a_bad_call_is_an_error_result(lab, bad, word):
    after = lab.turn(bad, "Done.").requests[1]
    assert after.errors == [True] and after.news.startswith("Error") and word in after.news


def test_bad_arguments_say_what_to_mend(lab):
    lab.write("a", "one\n")
    cases = [
        (call("write_file", path="a"), "content is missing"),
        (call("write_file", path="a", content=None), "content must be of type string"),
        (call("read_file", path="a", offset="one"), "offset must be of type integer"),
        (call("read_file", path="a", limit=True), "limit must be of type integer"),
        (call("read_file", path="a", lines=1), "lines is unknown"),
        (call("read_file", path="a", offset=-2), "start at 1"),
        (call("read_file", path="a", limit=0), "start at 1"),
        (call("read_file", path="a", offset=1.5), "offset must be of type integer"),
        (call("read_file", path="a", offset=2), "has 1 lines"),
        (call("read_file", path="a\0"), "null"),
        (call("grep", pattern="("), "regular expression"),
    ]
    after = lab.turn([bad for bad, _ in cases], "Done.").requests[1]
    assert all(after.errors) and lab.read("a") == b"one\n"
    for (_, word), result in zip(cases, after.results, strict=True):
        assert word in result


def test_numbers_are_taken_in_their_evident_meaning(lab):
    lab.write("5", "a\nb\nc\n")
    forms = [{"offset": "3"}, {"offset": 3.0, "limit": None}, {"offset": " 3", "limit": "-1"}]
    calls = [call("read_file", path="5", **form) for form in [*forms, {"offset": 0, "limit": -1}]]
    results = lab.turn(calls, "Done.").requests[1].results
    assert results == ["3\tc\n"] * 3 + ["1\ta\n2\tb\n3\tc\n"]


def test_a_new_tools_flags_and_lists_are_taken_too(lab):
    with lab.imported(call("mine", flag="true", names='["a"]', text="7"), "Ok.") as (lesson, sent):

        @lesson.tool(flag={"type": "boolean"}, names={"type": "array"}, text=lesson.TEXT)
        def mine(flag, names, text):
            return json.dumps([flag, names, text])

        lesson.ask()
    assert sent[1].results == ['[true, ["a"], "7"]']


def test_a_schema_need_not_name_one_type(lab):
    with lab.imported(call("mine", choice=True, text="7"), "Ok.") as (lesson, sent):

        @lesson.tool(choice={"enum": [True, "all"]}, text={"type": ["string", "null"]})
        def mine(choice, text):
            return json.dumps([choice, text])

        lesson.ask()
    assert sent[1].results == ['[true, "7"]']


@pytest.mark.lessons(4)
@pytest.mark.parametrize(
    "calls",
    [[read("a")], [read("gone")], [call("fly")], [write("../outside")], [read("a"), read("b")]],
    ids=["a result", "an error", "an unknown tool", "a denial", "two in turn"],
)
def test_a_model_that_repeats_itself_is_told_so(lab, calls):
    lab.write("a", "one")
    lab.write("b", "two")
    run = lab.turn(*calls * 4, "Done.")
    told = ["repeated this call" in each.news for each in run.requests[1:]]
    assert told == [False] * 2 * len(calls) + [True] * 2 * len(calls)
    assert "repeating itself" in run.stderr


@pytest.mark.lessons(4)
def test_the_note_on_a_repeat_does_not_hide_how_much_was_cut(lab):
    for n in range(200):
        lab.write(f"{n:03}{'x' * 147}", "")
    run = lab.turn(*[call("glob", pattern="*")] * 3, "Done.")
    first, _, third = (each.results[0] for each in run.requests[1:])
    assert "characters cut" in first and "repeated" in third and third.startswith(first)


@pytest.mark.lessons(4)
def test_a_call_is_no_repeat_if_its_result_or_its_turn_is_new(lab):
    def reread(request):
        lab.write("a", str(len(request.messages)))
        return read("a")

    steps = [reread, reread, reread, "Done.", *[read("a"), read("a"), "Done."] * 2]
    assert "repeated" not in lab.talk("One.\nTwo.\nThree.\n", *steps).requests[-1].history


def test_text_that_is_cut_twice_counts_both_cuts(lab):
    with lab.imported() as (lesson, _):
        text = lesson.clip(lesson.clip("#" * 60_000), 2000)
    [cut] = re.findall(r"([\d,]+) characters cut", text)
    assert 60_000 <= text.count("#") + int(cut.replace(",", "")) < 60_100
