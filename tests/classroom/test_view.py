"""What the trace page holds. browser.py tests how it behaves."""

import json
import re
import shutil
from pathlib import Path

import pytest

from classroom import traces
from classroom.__main__ import main
from classroom.exchange import Failure, Reply, call
from classroom.usage import input_size
from tests.helpers import pages
from tests.helpers.pages import Page, perform, tear, trace_of, unordered
from tests.helpers.support import LessonLab, read, write

pytestmark = pytest.mark.lessons(6)
VERIFY = ["--enable-verification-agent"]


def task(prompt="Look.", **options):
    return call("task", prompt=prompt, **options)


def spent(requests):
    return sum(sum(r.usage.values()) - r.usage["cache_read_input_tokens"] for r in requests)


@pytest.mark.parametrize("demo", pages.TRACED)
def test_the_page_holds_the_requests_that_the_server_received(demo, tmp_path):
    trace, requests = perform(demo, tmp_path)
    page = Page(trace)
    sizes = [re.search(r": ([\d,]+) tokens", title)[1] for title in page.bars.values()]
    received = [(f"{input_size(each.usage):,}", each.body) for each in requests]
    assert unordered(zip(sizes, page.bodies(), strict=True)) == unordered(received)
    assert bool(re.search("(?i)child|the parent|>parent", page.html)) == demo.startswith("6")
    summaries = [key for key, title in page.bars.items() if "asks for a summary" in title]
    assert len(summaries) == sum("Summarise the work" in each.news for each in requests)
    assert bool(summaries) == (demo == "5")


def test_a_history_that_shrinks_or_fails_is_still_as_sent(lab):
    lab.settings["CONTEXT_BUDGET"] = "4000"
    lab.write("big", "word " * 3000)
    refusal = Reply([], stop_reason="refusal")
    replies = ["One.", refusal, read("big"), "The gist.", Failure(401), "Summary.", "Four."]
    run = lab.talk("One\nTwo\nThree\nFour\n", *replies)
    page = Page(trace_of(lab))
    assert page.bodies() == [each.body for each in run.requests]
    assert "2 turns failed" in page.header and "step 2 (refusal)" in page.header
    assert ["failed" in turn for turn in page.turns] == [False, True, True, False]
    assert "failed: api_error" in page.turns[2] and "401" in page.turns[2]
    assert "no reply" in page.bars["0-5"] and "failed" in page.bars["0-5"]


def test_trace_and_page_grow_linearly(lab, tmp_path_factory):
    sizes = []
    for steps in (17, 34, 68):
        each = LessonLab(6, lab.file, tmp_path_factory.mktemp("linear"))
        pages.long_session(each, steps)
        sizes.append([f.stat().st_size for f in (trace_of(each), pages.draw(trace_of(each)))])
    for small, middle, large in zip(*sizes, strict=True):
        assert large - middle == pytest.approx(2 * (middle - small), rel=0.05)


def test_a_card_tells_what_a_child_was_asked_did_and_returned(lab):
    lab.write("a", "x")
    first = [task("Read a.", description="first"), [read("a"), read(".env")], "It says x."]
    lab.turn(*first, task("Fail.", description="second"), Failure(401), "Done.")
    page = Page(trace_of(lab))
    assert page.children[0].startswith(
        "1 general: first completed Asked Read a. Calls read_file a read_file .env (denied) "
        "Denied read_file: denied"
    )
    assert "To parent It says x." in page.children[0]
    assert "failed: api_error Asked Fail." in page.children[1] and "401" in page.children[1]
    assert "→1 first" in page.bars["0-1"] and "→2" in page.bars["0-2"]


def test_a_child_at_its_limit_is_not_called_completed(lab):
    lab.write("a", "x")
    lab.turn(task(subagent_type="explore"), *[read("a")] * 11, "Half of it.", "Done.")
    [card] = Page(trace_of(lab)).children
    assert "cut short: max_steps" in card and "Half of it." in card and "1 more" in card


def test_a_verifier_reports_to_a_hook_and_not_to_the_parent(lab):
    report = {"verdict": "FAIL", "reasons": [], "findings": [], "evidence": []}
    fenced = f"```json\n{json.dumps(report | {'verdict': 'PASS'})}\n```"
    replies = [task(), write("a"), "Wrote.", "Done.", json.dumps(report), "Done!", fenced]
    requests = lab.turn(*replies, flags=VERIFY).requests
    page, sessions = Page(trace_of(lab)), traces.load(trace_of(lab))
    returned = lab.events("subagent_completed")[0]["answer_tokens"]
    assert f"1 child went through {spent(requests[1:3]):,} tokens, and about {returned} came" in (
        page.header
    )
    assert f"2 verifiers went through {spent(requests[4::2]):,} tokens for a hook" in page.header
    assert [card.split()[2] for card in page.children[1:]] == ["FAIL", "PASS"]
    assert ["To a hook" in card for card in page.children] == [False, True, True]
    assert traces.context_sizes(sessions) == traces.context_sizes(sessions[:2])


def test_the_context_without_children_is_what_doing_the_work_takes(lab, tmp_path_factory):
    direct = LessonLab(6, lab.file, tmp_path_factory.mktemp("direct"))
    for each in (lab, direct):
        each.write("a", "word " * 1000)
    last = lab.turn(task(), read("a"), read("a"), "Words. " * 60, "Done.").requests[-1]
    real = sum(direct.turn(read("a"), read("a"), "Done.").requests[-1].usage.values())
    size, undelegated = traces.context_sizes(traces.load(trace_of(lab)))
    assert size == sum(last.usage.values()) < real / 2
    assert undelegated == pytest.approx(real, abs=50)  # the thinking before `task` stays in


def test_work_that_a_compaction_would_have_removed_is_not_counted(lab):
    lab.settings["CONTEXT_BUDGET"] = "5000"
    lab.write("a", "word " * 300)
    lab.write("big", "word " * 3500)
    lab.turn(task(), read("a"), "Words.", read("big"), "Summary.", "Done.")
    size, undelegated = traces.context_sizes(traces.load(trace_of(lab)))
    assert lab.events("compaction") and size == undelegated > 0


def test_a_parent_without_its_childs_file_keeps_the_childs_figures(lab):
    lab.write("a", "x")
    requests = lab.turn(task("Read a."), read("a"), "It says x.", "Done.").requests
    next(lab.workspace.glob(".traces/child-*")).unlink()
    page = Page(trace_of(lab))
    assert f"went through {spent(requests[1:3]):,} tokens" in page.header
    assert "No trace file for 1 child" in page.header and "without children" not in page.header
    assert "Asked Read a. Calls read_file × 1 To parent It says x." in page.children[0]


def test_a_reply_without_usage_is_not_counted_as_zero(lab):
    text = [{"type": "text", "text": "Done."}]
    lab.turn(task(), Reply(text, usage={}), Reply(text, usage={}))
    page = Page(trace_of(lab))
    assert "an unknown number of tokens" in page.header and "no size" in page.bars["1-1"]
    assert not re.search(r"\b0 tokens", page.html)


@pytest.mark.filterwarnings("ignore:Pydantic serializer")
def test_a_reply_of_the_wrong_shape_spoils_only_its_turn(lab):
    broken = Failure(200, '{"content": ["odd", {"text": 3}]}', "application/json")
    lab.talk("One\nTwo\n", broken, "Fine.")
    first, second = Page(trace_of(lab)).turns
    assert "failed" in first and "Answer Fine." in second


def test_text_stays_text(lab):
    requests = pages.markup_everywhere(lab)
    page = Page(trace_of(lab))
    assert unordered(page.bodies()) == unordered(each.body for each in requests)
    assert [tag for tag, _ in page.tags].count("script") == 2 and "<!--" not in page.html
    assert not any({"src", "href", "onerror"} & set(attributes) for _, attributes in page.tags)


@pytest.mark.parametrize("keep", [0, 40], ids=["missing", "torn"])
def test_after_losing_any_line_no_wrong_history_is_shown(keep, tmp_path, capsys):
    trace, requests = perform("5", tmp_path)
    whole = trace.read_text()
    kinds = [json.loads(line)["event"] for line in whole.splitlines()]
    for index, kind in enumerate(kinds):
        trace.write_text(whole)
        which = kinds[:index].count(kind)
        line = tear(trace, kind, which, keep)
        page = Page(trace)
        warned = [f"line {line}." in text for text in (page.header, capsys.readouterr().err)]
        assert warned == [bool(keep)] * 2 and len(page.bars) == len(requests)
        assert len(page.history["requests"]) == len(requests) - (kind == "request")
        for key, request in page.history["requests"].items():
            sent, shown = requests[int(key[2:]) - 1].messages, page.messages(key)
            assert request["length"] == len(sent) and all(sent[n] == shown[n] for n in shown)
            assert len(shown) == len(sent) or kind == "request"


def test_a_whole_missing_step_breaks_the_chain(lab):
    lab.talk("One\nTwo\nThree\n", "1", Reply([], stop_reason="refusal"), "3")
    for kind in ("request", "reply"):
        tear(trace_of(lab), kind, 1, keep=0)
    page = Page(trace_of(lab))
    assert 0 not in page.messages("0-3") and page.history["requests"]["0-3"]["settings"] is None


def test_a_half_written_last_line_is_passed_over(lab):
    lab.turn("Done.")
    trace = trace_of(lab)
    trace.write_bytes(trace.read_bytes() + b'{"v": 2, "text": "\xe4\xb8')
    assert "Answer Done." in Page(trace).turns[0]


def test_a_format_1_trace_says_what_it_cannot_show(tmp_path):
    folder = shutil.copytree(
        Path(__file__).parents[1] / "release/7b95332/trace", tmp_path / "trace"
    )
    page = Page(traces.find(folder))
    assert "cannot show system, tools, messages[]" in page.header and not page.bodies()
    assert "Asked Read the stock list." in page.children[0]
    assert "To parent Only quinces are listed." in page.children[0]


def test_format_1_has_its_summary_call_marked_too(tmp_path):
    trace, _ = perform("5", tmp_path)
    bars = Page(trace).bars
    events = [each | {"v": 1} for each in traces.read(trace) if each["event"] != "request"]
    trace.write_text("\n".join(map(json.dumps, events)))
    assert Page(trace).bars == bars


@pytest.mark.parametrize(
    "text", ["", "one\ntwo\n", '{"v": 3, "event": "x"}\n', '{"v": 1, "event": "reply", "usage": 3}']
)
def test_what_is_not_a_trace_is_refused(text, tmp_path, capsys):
    (tmp_path / "a.jsonl").write_text(text)
    assert main(["view", str(tmp_path / "a.jsonl")]) == 2
    assert "a.jsonl" in capsys.readouterr().err and not (tmp_path / "a.html").exists()
