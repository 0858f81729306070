"""Profiles: a child's tools, budgets and model."""

import dataclasses

import pytest

from classroom.exchange import Reply, call, script
from classroom.scratch import MADE_UP_KEY
from classroom.standin import StandIn
from classroom.usage import input_size
from tests.helpers.models import EXPLORE, report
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


@pytest.mark.parametrize("together", [False, True])
def test_an_explorer_holds_eight_source_files(lab, dense_tokens, together):
    for n in range(8):
        lab.write(f"f{n}.py", '    value = compute(argument, "key")\n' * 430 + f"# end of {n}\n")
    reads = [read(f"f{n}.py") for n in range(8)]
    last = lab.turn(EXPLORE, *([reads] if together else reads), report(), "Done.").requests[-2]
    assert all(f"# end of {n}" in last.history for n in range(8)) and len(last.messages) > 1
    assert "tool_choice" not in last.body and "characters cut" not in last.history
    assert all(limit in last.system for limit in ("12 replies", "80,000", "160,000"))


def test_the_digest_names_every_call_after_many_compactions(lab):
    lab.settings["CONTEXT_BUDGET"] = "4000"
    for n in range(30):
        lab.write(f"file{n}.py", "some words\n" * 150)
    steps = [[read(f"file{n + k}.py") for k in range(3)] for n in range(0, 30, 3)]
    run = lab.turn(EXPLORE, *steps, report(), "Done.")
    assert len(lab.events("compaction", child=True)) > 2 and "4,000" in run.requests[1].system
    assert all(f"read_file file{n}.py" in run.requests[-2].history for n in range(27))


def test_an_explorer_is_told_to_take_notes_and_they_outlive_its_reads(lab):
    lab.settings["CONTEXT_BUDGET"] = "12000"
    notes = [f"File {n} is long. " * 20 + f"The key is {n}." for n in range(10)]
    for n in range(10):
        lab.write(f"f{n}", "word " * 2500)
    run = lab.turn(EXPLORE, *([notes[n], read(f"f{n}")] for n in range(10)), report(), "Done.")
    assert "Old reads fade" in run.requests[1].system
    assert len(lab.events("compaction", child=True)) > 1
    assert all(note in run.requests[-2].history for note in notes[:5] + notes[-3:])
