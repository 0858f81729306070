import dataclasses
import json

import pytest

from classroom.exchange import Failure, Reply, call, script
from classroom.scratch import MADE_UP_KEY
from classroom.standin import StandIn
from classroom.usage import input_size
from tests.helpers.models import EXPLORE, GATE, report, verdict
from tests.helpers.support import read, touch, write

pytestmark = pytest.mark.lessons(6)
GLOB = call("glob", pattern="*")


def test_profiles_are_frozen_and_checked_when_made(lab):
    with lab.imported() as (lesson, _):
        with pytest.raises(dataclasses.FrozenInstanceError):
            lesson.EXPLORE.read_only = False
        wrong = [{"tools": (name,)} for name in ("task", "bash", "write_file", "fly")]
        for changes in [*wrong, {"max_steps": 0}, {"token_budget": -1}, {"model": "gpt"}]:
            with pytest.raises(ValueError, match="explore"):
                dataclasses.replace(lesson.EXPLORE, **changes)
        with pytest.raises(ValueError, match="task"):
            lesson.Profile("mine", "System.", ("bash", "task"))


@pytest.mark.parametrize(
    "removed, refusal",
    [
        ({"read_only": False}, "was not given"),
        ({"tools": ("bash", "write_file")}, "read-only mode"),
    ],
    ids=["the tool list alone", "the mode alone"],
)
def test_each_read_only_layer_holds_without_the_other(lab, removed, refusal):
    with lab.imported([write("a"), touch("a")], report()) as (lesson, requests):
        vars(lesson.EXPLORE).update(removed)
        lesson.run_subagent("Look.", lesson.EXPLORE)
    assert [refusal in result for result in requests[1].results] == [True, True]
    assert not lab.has("a")


def test_a_good_report_is_passed_on_unchanged(lab):
    lab.write("my dir/a.py", "one\r\ntwo")
    good = report(evidence=["my dir/a.py:2", "my dir/a.py:1-2: see b.py:99"])
    run = lab.turn(EXPLORE, good, "Free text.")
    assert run.requests[2].results == [good] and run.stdout == "Free text.\n"
    assert sorted(run.requests[1].tools) == ["glob", "grep", "read_file"]
    assert "unresolved_questions" in run.requests[1].system


BROKEN = {
    "JSON object": f"{report()} or {report()}",
    "type object": "[]",
    "status is missing": "{}",
    "one of": report(status="done"),
    "empty": report(summary=" "),
    "type array": report(findings="one"),
    "type string": report(evidence=[1]),
    "under 20,000": report(summary="x" * 20_000),
    "path:line": report(evidence=["see a"]),
    "'a:3': a has 2 lines": report(evidence=["a:1", "a:3"]),
    "'a:0'": report(evidence=["a:0"]),
    "'a:2-1'": report(evidence=["a:2-1"]),
    "'a:1-3'": report(evidence=["a:1-3"]),
    "'gone:1'": report(evidence=["gone:1"]),
    "outside the workspace": report(evidence=["../lesson.py:1"]),
}


@pytest.mark.parametrize("reason", BROKEN)
def test_a_broken_report_goes_back_with_the_reason(lab, reason):
    lab.write("a", "one\ntwo\n")
    run = lab.turn(EXPLORE, BROKEN[reason], report(), "Done.")
    assert reason in run.requests[2].news and run.requests[3].results == [report()]


def test_a_report_that_stays_broken_is_an_error(lab):
    run = lab.turn(EXPLORE, "Prose.", "", "Prose.", "Prose.", "Done.")
    assert run.requests[5].errors == [True] and run.requests[5].news.endswith("unchecked]\nProse.")
    assert lab.events("subagent_failed")[0]["terminal_reason"] == "broken_contract"


@pytest.mark.parametrize("text", [report(status="partial"), "Prose."])
def test_the_token_budget_ends_in_a_wrap_up(lab, text):
    usage = {"input_tokens": 39_000, "output_tokens": 1000, "cache_read_input_tokens": 2000}
    run = lab.turn(EXPLORE, *[Reply([GLOB], usage=usage)] * 4, text, "Done.")
    assert [each.body.get("tool_choice") for each in run.requests[4:6]] == [None, {"type": "none"}]
    notice, passed_on = run.requests[6].news.split("\n", 1)
    assert "stopped early" in notice and ("unchecked" in notice) == (text == "Prose.")
    assert passed_on == text
    assert lab.events("subagent_completed")[0]["terminal_reason"] == "token_budget"


def test_an_explorer_compacts_by_digest_and_stops_at_twelve_calls(lab):
    lab.write("a", "word " * 1500)
    lab.settings["CONTEXT_BUDGET"] = "16000"  # the parent's, which also bounds its explorers
    run = lab.turn(EXPLORE, *[read("a")] * 12, "Done.")
    child = run.requests[1:-1]
    assert len(child) == 12 and all(input_size(each.usage) < 16_000 for each in child)
    assert all("Look." in each.history and "Summarise" not in each.news for each in child)
    assert lab.events("compaction", child=True) and "after 12 turns" in run.requests[-1].news


def test_which_model_each_child_gets(lab):
    def models():
        steps = [EXPLORE, report(), call("task", prompt="a", subagent_type="explore", model="main")]
        steps += [
            report(),
            call("task", prompt="a"),
            "Ok.",
            call("task", prompt="a", model="light"),
        ]
        return [each.body["model"] for each in lab.turn(*steps, "Ok.", "Done.").requests[1::2]]

    assert models() == ["stand-in"] * 4
    lab.settings["LIGHT_LLM_MODEL_ID"] = "small"
    assert models() == ["small", "stand-in", "stand-in", "small"]


def test_the_light_endpoint_gets_only_the_light_key(lab):
    with StandIn(script(report())) as light:
        lab.settings |= {"LIGHT_LLM_MODEL_ID": "small", "LIGHT_LLM_BASE_URL": light.url + "/v1"}
        refused = lab.turn()
        lab.settings["LIGHT_LLM_API_KEY"] = "light-key"
        run = lab.turn(EXPLORE, "Done.")
    assert refused.status == 2 and "LIGHT_LLM_API_KEY" in refused.stderr
    assert [(each.key, each.body["model"]) for each in light.requests] == [("light-key", "small")]
    assert [each.key for each in run.requests] == [MADE_UP_KEY] * 2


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
