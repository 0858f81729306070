"""Profiles, and the explorer."""

import json

import pytest

from classroom.checks import read, write
from classroom.harness import YES
from classroom.standin.messages import script
from tests.lessons.support import add_code, costing, explore, names_in, report, task, touch

pytestmark = pytest.mark.lessons(6)

LOOK = read("a.txt")


@pytest.fixture
def lab(lab):
    lab.write("a.txt", "text")
    return lab


@pytest.mark.parametrize(
    ("profile", "complaint"),
    [
        ("Profile('Boss', 'Lead.', dict(TOOLS))", "may not start subagents"),
        ("replace(EXPLORE, tools={'task': task})", "may not start subagents"),
        ("replace(EXPLORE, tools={'bash': bash})", "READ_ONLY_TOOLS lacks {'bash'}"),
        ("Profile('Reader', 'Read.', {'edit_file': edit_file}, mode='read-only')", "'edit_file'"),
    ],
)
def test_a_profile_refuses_a_tool_that_it_may_not_have(lab, profile, complaint):
    add_code(lab, profile)
    run = lab.launch(script("Never asked."), ["Go."], "")
    assert run.crash.startswith("ValueError") and complaint in run.crash


def test_a_profile_is_data_that_decides_what_the_child_gets(lab):
    add_code(lab, "PROFILES['general'] = Profile('Poet', 'Rhyme.', {'bash': bash}, max_steps=1)")
    run = lab.run(task(), LOOK, "Done.")
    assert run.requests[1].system.startswith("Rhyme.")
    assert run.requests[1].tools == ["bash"]
    assert "Poet stopped after 1 turns" in run.requests[2].news


def test_an_explorer_has_three_tools_even_in_auto_mode(lab):
    steps = [explore(), [write("a"), touch("b")], report(), "Done."]
    run = lab.run(*steps, args=["--mode", "auto", "Go."])
    assert run.requests[1].tools == ["read_file", "glob", "grep"]
    assert run.requests[2].errors == [True, True]
    assert names_in(lab.workspace) == ["a.txt"]


def test_read_only_mode_stops_a_tool_that_got_past_the_profile(lab):
    add_code(
        lab,
        "def smuggle(agent, request, reply):\n"
        "    if agent.name == 'Explorer':\n"
        "        agent.tools['write_file'] = write_file\n"
        "register_hook('PostModelCall', smuggle)",
    )
    lab.thinks = False  # the signature of a thinking block would not survive a change of tools
    run = lab.run(explore(), write("a"), report(), "Done.", args=["--mode=auto", "Go."], stdin=YES)
    assert "not allowed in read-only mode" in run.requests[2].news
    assert names_in(lab.workspace) == ["a.txt"]


def test_an_explorer_gets_12_requests(lab):
    run = lab.run(explore(), *[LOOK] * 12, "Done.")
    assert "Explorer stopped after 12 turns" in run.requests[13].news


def test_an_explorer_stops_at_its_token_budget_but_an_answer_is_kept(lab):
    first = [costing(LOOK, input=60_000), costing(LOOK, cache_creation_input=60_000)]
    second = [costing(LOOK, output=160_000, cache_read_input=9), costing(report(), output=5)]
    run = lab.run([explore(), explore()], *first, costing(LOOK, output=40_001), *second, "Done.")
    assert run.requests[-1].results == ["Error: Explorer stopped after 160,001 tokens.", report()]


@pytest.mark.parametrize(("setting", "limit"), [("", 64_000), ("10000", 8000)])
def test_an_explorer_compacts_at_its_budget_with_no_model_call(lab, setting, limit):
    lab.settings["CONTEXT_BUDGET"] = setting
    lab.write("a.txt", "." * 2000 + "old middle" + "." * 2000)
    lab.write("b.txt", "." * 2000 + "new middle" + "." * 2000)
    reads = [costing(LOOK, input=limit - 1400), costing(read("b.txt"), input=limit - 1300)]
    run = lab.run(explore("The job."), *reads, report(), "Done.")
    assert len(run.requests[2].messages) == 3
    [message] = run.requests[3].messages
    assert "old middle" not in message["content"] and "new middle" in message["content"]
    assert "a.txt" in message["content"] and message["content"].endswith("The job.")
    assert "signature" not in message["content"] and "(scripted)" not in message["content"]
    assert run.requests[4].results == [report()]


@pytest.mark.parametrize(("setting", "light"), [("small", "small"), ("", "stand-in")])
def test_an_explorer_uses_the_light_model_or_else_the_main_one(lab, setting, light):
    lab.settings["LIGHT_LLM_MODEL_ID"] = setting
    calls = [explore(), explore(model="main"), task(), task(model="light")]
    run = lab.run(calls, report(), report(), "Found.", "Found.", "Done.")
    models = [request.body["model"] for request in run.requests]
    assert models == ["stand-in", light, "stand-in", "stand-in", light, "stand-in"]


def test_a_report_is_sent_back_until_it_fits_and_the_parent_gets_only_the_report(lab):
    broken = ["It is in a.txt.", '{"status": "completed"}', report(status="fine")]
    wordy = f"{'Some thoughts. ' * 550}\n```json\n{report()}\n```\nThat is all."
    run = lab.run(explore(), LOOK, *broken, wordy, "Done.")
    assert "unresolved_questions" in run.requests[1].system
    assert all(request.news.startswith("Broken report") for request in run.requests[3:6])
    assert "evidence" in run.requests[4].news and "partial" in run.requests[5].news
    assert run.requests[6].results == [report()]


def test_a_report_that_never_fits_is_a_failure(lab):
    broken = ["[]", report(summary=""), report(summary=" "), report(findings="no list")]
    run = lab.run(explore(), LOOK, *broken, "Done.")
    assert all("summary is empty" in request.news for request in run.requests[4:6])
    assert run.requests[6].errors == [True] and "findings" in run.requests[6].news
    assert "[Subagent done] failed" in run.stderr


@pytest.mark.parametrize(
    "calls, status",
    [([], "unfounded"), ([read("missing.txt")], "unfounded"), ([LOOK], "completed")],
)
def test_the_report_of_an_explorer_that_read_nothing_is_marked(lab, calls, status):
    run = lab.run(explore(), *calls, report(), "Done.")
    assert json.loads(run.requests[-1].news)["status"].startswith(status)


def test_no_job_leaves_anything_in_its_profile(lab):
    add_code(lab, "register_hook('Stop', lambda *_: print(EXPLORE.work, EXPLORE.prompts))")
    run = lab.run(explore(), LOOK, report(), "Done.")
    assert run.stdout == "[] []\n[] []\nDone.\n"


def test_an_explorers_second_compaction_keeps_what_its_first_one_kept(lab):
    for name in "abc":
        lab.write(name, f"All about {name}. " + "." * 2000)
    reads = [read("a"), read("b"), costing(read("c"), input=70_000), costing(LOOK, input=70_000)]
    run = lab.run(explore(), *reads, report(), "Done.")
    assert run.stderr.count("[Compacted") == 2
    assert all(f"All about {name}." in run.requests[5].news for name in "abc")
