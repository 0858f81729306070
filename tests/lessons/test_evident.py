"""A reply that can mean only one thing is taken."""

import json

import pytest

from classroom.exchange import Reply, call
from tests.helpers.models import EXPLORE, GATE, report, verdict
from tests.helpers.support import bash


def with_input(value):
    return bash("") | {"input": value}


@pytest.mark.filterwarnings("error::UserWarning")
def test_input_that_comes_as_text_enters_the_history_as_an_object(lab):
    texts = ['{"command": "echo hi"}', r'{"command": "echo \ud800", "x": NaN}']
    broken = ['{"command": "echo x > never', "[1]", "", None]
    after = lab.turn([*map(with_input, texts + broken)], "Done.").requests[1]
    assert after.messages[1]["content"][1]["input"] == {"command": "echo hi"}
    assert after.results[0].strip() == "hi" and after.errors[2:] == [True] * 4
    assert not lab.has("never")


def test_a_raw_line_end_inside_such_a_text_is_taken(lab):
    after = lab.turn(with_input('{"command": "echo hi\n"}'), "Done.").requests[1]
    assert after.results[0].strip() == "hi"


def test_calls_that_share_an_id_or_have_none_are_told_apart(lab):
    calls = [bash(f"echo {n}") | {"id": id} for n, id in enumerate(["a", "a", "", None])]
    after = lab.turn(Reply(calls), "Done.").requests[1]
    assert [result.strip() for result in after.results] == list("0123")


@pytest.mark.lessons(2)
def test_numbers_are_taken_in_their_evident_meaning(lab):
    lab.write("5", "a\nb\nc\n")
    forms = [{"offset": "3"}, {"offset": 3.0, "limit": None}, {"offset": " 3", "limit": "-1"}]
    calls = [call("read_file", path="5", **form) for form in [*forms, {"offset": 0, "limit": -1}]]
    results = lab.turn(calls, "Done.").requests[1].results
    assert results == ["3\tc\n"] * 3 + ["1\ta\n2\tb\n3\tc\n"]


@pytest.mark.lessons(2)
def test_a_new_tools_flags_and_lists_are_taken_too(lab):
    with lab.imported(call("mine", flag="true", names='["a"]', text="7"), "Ok.") as (lesson, sent):

        @lesson.tool(flag={"type": "boolean"}, names={"type": "array"}, text=lesson.TEXT)
        def mine(flag, names, text):
            return json.dumps([flag, names, text])

        lesson.ask()
    assert sent[1].results == ['[true, ["a"], "7"]']


@pytest.mark.lessons(2)
def test_a_schema_need_not_name_one_type(lab):
    with lab.imported(call("mine", choice=True, text="7"), "Ok.") as (lesson, sent):

        @lesson.tool(choice={"enum": [True, "all"]}, text={"type": ["string", "null"]})
        def mine(choice, text):
            return json.dumps([choice, text])

        lesson.ask()
    assert sent[1].results == ['[true, "7"]']


@pytest.mark.lessons(6)
@pytest.mark.parametrize(
    "frame",
    [
        *["```json\n{}\n```", "```\n{}\n```\n", "Here it is: {} Done."],
        "The route is /users/{{id}}.\n```json\n{}\n```\nIt reads ${{HOME}}.",
    ],
)
def test_a_report_is_taken_out_of_its_fence(lab, frame):
    good = report(summary="It has ``` and {braces}.")
    steps = [EXPLORE, frame.format(good), bash("exit 0"), "Done.", frame.format(verdict("PASS"))]
    run = lab.turn(*steps, flags=GATE)
    assert run.requests[2].results == [good] and "[Verified]" in run.stderr


@pytest.mark.lessons(6)
def test_a_general_childs_text_keeps_its_fence(lab):
    text = "Use this:\n```json\n{}\n```"
    assert lab.turn(call("task", prompt="Job."), text, "Done.").requests[2].results == [text]
