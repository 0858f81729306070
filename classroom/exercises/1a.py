from classroom.checks import content, expect, expect_error, tally
from classroom.harness import YES, Lab


def check_repeats_are_stopped(lab: Lab) -> None:
    run = lab.run(*map(tally, "aaaabaa"), "Done.", stdin=YES)
    marks = content(lab, "tally") or ""
    wanted = "the commands a, a, a, a, b, a, a to run, except the third and the fourth"
    expect(wanted, marks == "aabaa", ", ".join(marks) or run.requests[1].news)
    for request in run.requests[3:5]:
        expect_error("for a repeated command", request)
        expect("the word 'repeat' in the error", "repeat" in request.news.lower(), request.news)
