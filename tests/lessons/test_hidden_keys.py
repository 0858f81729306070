"""A key reaches neither the model through a result, nor a trace."""

import pytest

from classroom.checks import call, python, read, write
from classroom.harness import YES
from classroom.standin.messages import Failure
from tests.lessons.support import converse, traces, use

pytestmark = pytest.mark.lessons(4)

KEY = "made-up-0123456789-abcdefghijklmnopqrstuvwxyz"


@pytest.fixture
def lab(lab):
    lab.settings["ANTHROPIC_API_KEY"] = KEY
    return lab


def pieces_of_the_key_in(text):
    pieces = [KEY[start : start + 12] for start in range(len(KEY) - 11)]
    return [piece for piece in pieces if piece in text]


def test_every_key_in_a_result_is_hidden(lab):
    lab.dotenv += "ANTHROPIC_AUTH_TOKEN=token-from-the-file\nLIGHT_LLM_API_KEY='key-with-a-space '"
    lab.write("a.txt", f"{KEY},token-from-the-file,key-with-a-space")
    calls = [read("a.txt"), call("grep", pattern="token"), python("print(open('a.txt').read())")]
    run = lab.run(calls, "Done.", stdin=YES)
    assert run.requests[1].news.count("[key hidden],[key hidden],[key hidden]") == 3
    assert pieces_of_the_key_in(run.screen + str(traces(lab))) == []


def test_a_short_placeholder_is_not_hidden(lab):
    lab.settings["ANTHROPIC_API_KEY"] = "local"
    lab.write("a.txt", "localhost")
    assert use(lab, read("a.txt")).results == ["1\tlocalhost"]


def test_a_key_is_hidden_where_a_long_result_is_cut(lab):
    lab.write("a.txt", "." * 14_970 + KEY + "." * 10_000 + KEY + "." * 14_980)
    request = use(lab, read("a.txt"), python("print(open('a.txt').read())"))
    assert request.news.count("characters cut") == 2
    assert pieces_of_the_key_in(request.history + str(traces(lab))) == []


def test_a_key_is_hidden_in_a_long_line_that_grep_finds(lab):
    lab.write("bundle.js", "." * (501 - len(KEY)) + KEY + "." * 2000)
    request = use(lab, call("grep", pattern=r"\.\."))
    assert request.news.startswith("bundle.js:1:")
    assert pieces_of_the_key_in(request.history + str(traces(lab))) == []


def test_no_trace_has_a_key_from_a_prompt_a_call_a_denial_an_answer_or_an_error(lab):
    lines = [f"My key is {KEY}.", f"No, {KEY} is secret.", "Again."]
    converse(lab, lines, write("a.txt", KEY), f"It is {KEY}.", Failure(401, f"{KEY} is wrong"))
    [records] = traces(lab)
    assert "My key is [key hidden]." in str(records) and "[key hidden] is wrong" in str(records)
    assert pieces_of_the_key_in(str(records)) == []
