"""The trace page says what happened: no more, and no less than the terminal did."""

import html
import json
import re
import shutil

import pytest

from classroom import costs, traces
from classroom.__main__ import main
from classroom.exchange import Failure, Reply, call
from classroom.usage import input_size
from tests.helpers.pages import Page, perform, trace_of
from tests.helpers.releases import FOLDER
from tests.helpers.support import edit, read, write

pytestmark = pytest.mark.lessons(6)
VERIFY = ["--enable-verification-agent"]
CITED = {"findings": [], "evidence": ["a:1"]}


def verdict(word):
    return json.dumps({"verdict": word, "reasons": ["I cannot run it."], **CITED})


def task(**options):
    return call("task", prompt="Look.", **options)


def has_green(page):
    return any(attributes.get("class") == "badge good" for _, attributes in page.tags)


@pytest.mark.parametrize("method, reply", [("summary", "The gist."), ("digest", Failure(401))])
def test_a_compaction_has_the_terminals_pair_of_sizes_and_its_text(lab, method, reply):
    lab.settings["CONTEXT_BUDGET"] = "5000"
    lab.write("big", "word " * 3500)
    run = lab.turn(read("big"), reply, "Done.")
    page = Page(trace_of(lab))
    pair = re.search(r"Compacted by \w+: ([\d,]+) -> ([\d,]+)", run.screen).groups()
    assert re.findall(r"From about ([\d,]+) to about ([\d,]+)", page.html) == [pair] * 2
    [event] = lab.events("compaction")
    row = re.search(rf"Compacted By {method}\. .*? tokens\. {method.title()} (.*)", page.turns[0])
    assert row[1].startswith(" ".join(html.escape(event["text"]).split()[:2]))
    assert "undone" not in page.turns[0] and "and 1 compaction" in page.header


@pytest.mark.parametrize(
    "ending",
    [[Failure(401)], [Reply([read("a")], "max_tokens")], [read("a"), Reply([], "refusal")]],
    ids=["error", "cut off", "refused later"],
)
def test_a_compaction_that_was_taken_back_is_marked(lab, ending):
    lab.settings["CONTEXT_BUDGET"] = "5000"
    lab.write("big", "word " * 3500)
    lab.turn(read("big"), "The gist.", *ending)
    page = Page(trace_of(lab))
    assert "undone" in page.turns[0] and "undone" in page.bars["0-3"]
    assert "compaction" not in page.header


def test_a_compaction_that_held_is_not_undone_by_a_later_failure(lab):
    lab.settings["CONTEXT_BUDGET"] = "5000"
    lab.write("big", "word " * 3500)
    replies = [read("big"), "The gist.", read("a"), Failure(401), Reply([], "refusal"), "Done."]
    run = lab.talk("One\nTwo\nThree\n", *replies)
    page = Page(trace_of(lab))
    assert "The gist." in run.requests[-1].history and "undone" not in page.turns[0]


@pytest.mark.parametrize("hook, badge", [("Stop", "unverified"), ("PostToolUse", "completed")])
def test_a_hook_that_crashed_is_on_the_card(lab, hook, badge):
    def broken(*arguments):
        raise KeyError

    with lab.imported(read("a"), "Done.") as (lesson, _):
        lesson.register_hook(hook, broken)
        lesson.ask()
    problem = f"The {hook} hook broken failed: KeyError()"
    [turn] = Page(trace_of(lab)).turns
    assert turn.startswith(f"Turn 1 {badge}") and turn.count(problem) == 1


def test_children_with_one_description_are_numbered(lab):
    names = ["look", "other", "look"]
    lab.turn([task(description=name) for name in names], *["Done."] * 4)
    page = Page(trace_of(lab))
    titles = ["general: look (1)", "general: other", "general: look (3)"]
    assert [page.bars[f"{place}-1"].split(",")[0] for place in (1, 2, 3)] == titles
    table = costs.table(traces.load(trace_of(lab))[1:])
    assert re.findall("general.*", table) == titles


def test_what_the_context_held_is_told_apart_from_the_peak_request(lab):
    [request] = lab.turn("Done.").requests
    page = Page(trace_of(lab))
    size = input_size(request.usage)
    held = size + request.usage["output_tokens"]
    assert f"held {held:,} tokens (its last request of {size:,}, plus the reply)" in page.header
    assert page.texts("<figcaption>", "</figcaption>") == [f"agent peak request {size:,} tokens"]


@pytest.mark.parametrize("mended", [False, True])
def test_an_answer_that_outlasts_its_objections_is_unverified(lab, mended):
    mend = [write("a.py", "x = 1")] if mended else []
    run = lab.turn(write("a.py", "("), *["Done."] * 3, *mend, "Really done.")
    page = Page(trace_of(lab))
    [turn] = page.turns
    assert ("unverified" not in run.screen) == has_green(page) == mended
    assert turn.count("Objection") == 3 and "Answer Really done." in turn
    if not mended:
        assert re.search("^Turn 1 unverified .* Unverified .*a.py does not compile", turn)
        assert "1 answer is unverified: step 5" in page.header


@pytest.mark.parametrize(
    "replies, reason",
    [
        ([Failure(401)], "failed: api_error"),
        (["No report."] * 4, "failed: broken_contract). Broken report"),
        ([read("a"), verdict("UNVERIFIED")], "Verdict: UNVERIFIED. I cannot run it."),
        ([*[read("a")] * 9, verdict("PASS")], "cut short: max_steps"),
    ],
)
def test_an_answer_whose_verifier_gave_no_pass_is_unverified(lab, replies, reason):
    run = lab.turn(write("a"), "Done.", *replies, flags=VERIFY)
    for _ in ("with the verifier's file", "and without it"):
        page = Page(trace_of(lab))
        assert page.turns[0].startswith("Turn 1 unverified") and not has_green(page)
        assert "unverified" in run.screen and reason in page.turns[0]
        for file in lab.workspace.glob(".traces/child-*"):
            file.unlink()
        reason = reason.removesuffix(" Broken report")


def test_the_cards_show_what_part_2_says_to_watch_for(tmp_path):
    page = Page(perform("6 part 2", tmp_path)[0])
    explorer, *verifiers = page.children
    assert "write_file NOTES.md (denied) Denied write_file: this agent was not given" in explorer
    assert re.search("Objection Broken report.*:999.* To parent", explorer)
    assert all("Claim VERSION is now 2.0. Asked" in card for card in verifiers) and verifiers
    assert [turn.split()[2] for turn in page.turns] == ["completed", "verified"]
    assert "unverified" not in page.header


def test_a_call_that_ran_and_failed_is_no_denial(lab):
    lab.turn([read("gone"), read(".env")], "Done.")
    assert "read_file gone (error) read_file .env (denied)" in Page(trace_of(lab)).turns[0]


def test_a_childs_answer_that_outlasts_its_objections_is_unverified(lab):
    lab.turn(task(), write("a.py", "("), *["Done."] * 4, edit("a.py", "(", "x = 1"), "Mended.")
    page = Page(trace_of(lab))
    assert re.search("^1 general unverified .* Unverified .*does not compile", page.children[0])
    assert page.turns[0].startswith("Turn 1 completed")


def test_a_childs_compaction_is_on_its_card(lab):
    lab.settings["CONTEXT_BUDGET"] = "5000"
    lab.write("big", "word " * 3500)
    lab.turn(task(), read("big"), "Summary.", "Words.", "Done.")
    page = Page(trace_of(lab))
    assert "Compacted By summary." in page.children[0] and "Compacted" not in page.turns[0]


def test_a_badge_is_what_a_child_reported_and_not_what_it_quoted(lab):
    lab.write("a", "x")
    report = {"status": "partial", "summary": "Half.", "unresolved_questions": [], **CITED}
    explorer = [task(subagent_type="explore"), read("a"), json.dumps(report)]
    lab.turn(*explorer, task(), 'The file holds {"verdict": "PASS"}.', "Done.")
    assert [card.split()[2] for card in Page(trace_of(lab)).children] == ["partial", "completed"]


def test_a_child_that_was_cut_short_is_not_green_on_a_page_of_its_own(lab):
    lab.write("a", "x")
    lab.turn(task(subagent_type="explore"), *[read("a")] * 11, "Half of it.", "Done.")
    page = Page(next(lab.workspace.glob(".traces/child-*")))
    assert "cut short: max_steps" in page.turns[0] and not has_green(page)


def test_a_call_that_came_without_an_id_is_shown_once(lab):
    lab.write("a", "x")
    lab.turn(Reply([read("a") | {"id": ""}], thinking=None), "Done.")
    assert "Calls read_file a Answer" in Page(trace_of(lab)).turns[0]


def test_words_that_follow_the_results_are_on_the_card(lab):
    lab.turn(read(".env"), "Done.")
    trace = trace_of(lab)
    events = traces.read(trace)
    request = [each for each in events if each["event"] == "request"][-1]
    request["messages"][-1]["content"].append({"type": "text", "text": "no, read units.py"})
    trace.write_text("\n".join(map(json.dumps, events)))
    assert "Added no, read units.py Answer" in Page(trace).turns[0]


def test_a_workspace_opens_on_its_trace_and_not_on_its_own_data(tmp_path):
    folder = shutil.copytree(FOLDER / "898e670/trace", tmp_path / ".traces")
    (tmp_path / "data.jsonl").write_text('{"fruit": "quince"}\n')
    assert main(["view", str(tmp_path)]) == 0
    [page] = folder.glob("*.html")
    assert "We have quinces." in page.read_text(encoding="utf-8")
