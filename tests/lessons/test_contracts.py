"""check_contract: the shape of a child's report, and its citations."""

import pytest

from tests.helpers.models import EXPLORE, GATE, report, verdict
from tests.helpers.support import bash, write

pytestmark = pytest.mark.lessons(6)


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
    evident = [f"blog/posts.py{form}" for form in forms] + ["`blog/posts.py:1`"]
    run = lab.turn(EXPLORE, report(evidence=["util.py:1"]), report(evidence=evident), "Done.")
    assert "util.py does not exist" in run.requests[2].news and run.requests[3].errors == [False]


def test_an_extra_field_or_another_case_is_no_reason_to_send_a_report_back(lab):
    loose = report(status="Completed", confidence="high")
    run = lab.turn(EXPLORE, loose, write("a"), "Done.", verdict("pass"), flags=GATE)
    assert run.requests[2].results == [loose] and "[Verified]" in run.stderr


def test_a_finding_without_evidence_goes_back(lab):
    run = lab.turn(EXPLORE, report(findings=["It uses pytest."]), report(), "Done.")
    assert "findings need evidence" in run.requests[2].news


def test_a_child_is_told_where_an_absence_goes_and_such_a_report_passes_at_once(lab):
    absence = report(summary="No file mentions Redis. I searched for redis and cache.")
    run = lab.turn(EXPLORE, absence, write("a"), "Done.", verdict("PASS"), flags=GATE)
    explorer, verifier = run.requests[1], run.requests[4]
    assert all("did not find" in each.system for each in (explorer, verifier))
    assert "in summary or reasons" in explorer.system and run.requests[2].results == [absence]


def test_an_absence_under_findings_is_told_where_to_go(lab):
    run = lab.turn(EXPLORE, report(findings=["No file mentions Redis."]), report(), "Done.")
    assert "in summary or reasons" in run.requests[2].news


def test_a_citation_without_its_folder_goes_back_with_the_path_that_exists(lab):
    lab.write("blog/posts.py", "one\n")
    whole = report(evidence=["blog/posts.py:1"])
    run = lab.turn(EXPLORE, report(evidence=["posts.py:1"]), whole, "Done.")
    assert "Near it: blog/posts.py" in run.requests[2].news and run.requests[3].results == [whole]
