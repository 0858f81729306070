"""A child's work arrives, and is labelled for what it is."""

import json

import pytest

from classroom.exchange import call
from tests.helpers.models import EXPLORE, GATE, report, verdict
from tests.helpers.support import read, touch, write

pytestmark = pytest.mark.lessons(6)
TASK = call("task", prompt="Job.")
FAIL = {"verdict": "FAIL", "reasons": ["Wrong."], "findings": ["It says x."], "evidence": ["a:1"]}


def test_every_bad_citation_is_named_at_once_and_the_text_arrives_at_last(lab):
    lab.write("a", "one\n")
    bad = report(summary="It is in a.", evidence=["a:7", "a:1", "gone:1", "somewhere"])
    run = lab.turn(EXPLORE, *[bad] * 4, "Done.")
    assert all(f"'{entry}'" in run.requests[2].news for entry in ("a:7", "gone:1", "somewhere"))
    assert "'a:1'" not in run.requests[2].news
    assert run.requests[5].errors == [True] and run.requests[5].news.endswith(f"unchecked]\n{bad}")


def test_a_citation_with_one_evident_meaning_is_taken(lab):
    for name in ("blog/posts.py", "one/util.py", "two/util.py"):
        lab.write(name, "one\ntwo\n")
    forms = [":L1-L2", "#L2", " line 2", ", lines 1-2", " (line 1)", ": 2", ":1\u20132"]
    evident = [f"blog/posts.py{form}" for form in forms] + ["`blog/posts.py:1`", "posts.py:2"]
    run = lab.turn(EXPLORE, report(evidence=["util.py:1"]), report(evidence=evident), "Done.")
    assert "util.py does not exist" in run.requests[2].news and run.requests[3].errors == [False]


def test_an_extra_field_or_another_case_is_no_reason_to_send_a_report_back(lab):
    loose = report(status="Completed", confidence="high")
    run = lab.turn(EXPLORE, loose, write("a"), "Done.", verdict("pass"), flags=GATE)
    assert run.requests[2].results == [loose] and "[Verified]" in run.stderr


def test_a_finding_without_evidence_goes_back(lab):
    run = lab.turn(EXPLORE, report(findings=["It uses pytest."]), report(), "Done.")
    assert "findings need evidence" in run.requests[2].news


@pytest.mark.parametrize("reads", [0, 9], ids=["in time", "at its limit"])
def test_the_parent_gets_all_that_the_verifier_found(lab, reads):
    checks = [*[read("a")] * reads, json.dumps(FAIL)]
    run = lab.turn(write("a"), "Done.", *checks, "Corrected.", verdict("PASS"), flags=GATE)
    assert all(text in run.requests[-2].news for text in ("Wrong.", "It says x.", "a:1"))
    assert run.stdout == "Corrected.\n"


def test_the_verifier_is_told_what_the_user_denied(lab):
    steps = [write("a"), TASK, touch("b"), "Denied.", "Done.", verdict("PASS")]
    run = lab.run(*steps, args=["Go.", *GATE], stdin="y\nno, leave b alone\n")
    [denied] = json.loads(run.requests[-1].news.split("\n", 1)[1])["denied_by_the_user"]
    assert "echo x > b" in denied and "leave b alone" in denied


def test_an_explorer_is_told_to_take_notes_and_they_outlive_its_reads(lab):
    lab.settings["CONTEXT_BUDGET"] = "12000"
    notes = [f"File {n} is long. " * 20 + f"The key is {n}." for n in range(10)]
    for n in range(10):
        lab.write(f"f{n}", "word " * 2500)
    run = lab.turn(EXPLORE, *([notes[n], read(f"f{n}")] for n in range(10)), report(), "Done.")
    assert "Old reads fade" in run.requests[1].system
    assert len(lab.events("compaction", child=True)) > 1
    assert all(note in run.requests[-2].history for note in notes[:5] + notes[-3:])


def test_a_child_that_says_nothing_is_reported_with_its_changes(lab):
    [result] = lab.turn(TASK, write("a"), "", "Done.").requests[-1].results
    assert result.startswith("(no summary)") and "write_file path=a" in result


def test_a_childs_answer_that_a_hook_never_accepted_is_marked(lab):
    run = lab.turn(TASK, write("a.py", "("), *["It works."] * 4, write("a.py"), *["Done."] * 4)
    [result] = run.requests[6].results
    assert result.startswith("It works.\n[This answer is unverified] a.py does not compile")
