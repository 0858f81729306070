from classroom.checks import expect, expect_error, expect_runs, tally
from classroom.harness import YES, Lab


def check_repeats_are_stopped(lab: Lab) -> None:
    run = lab.run(*map(tally, "aaaaab"), [tally("a")] * 3, "Done.", stdin=YES)
    expect("the first command to run", not any(run.requests[1].errors), run.requests[1].news)
    expect_runs(lab, "the model asks for a, a, a, a, a, b, a, a, a", "aabaa")
    for request in run.requests[3:6]:
        expect_error("for a repeated command", request)
        expect("the word 'repeat' in the error", "repeat" in request.news.lower(), request.news)
