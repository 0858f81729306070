from classroom.checks import content, expect, expect_runs, tally, write
from classroom.harness import Lab


def check_an_approval_is_remembered(lab: Lab) -> None:
    lab.run(*map(tally, "AABBCA"), "Done.", stdin="a\ny\nn\nask later\n")
    when = "the commands are A, A, B, B, C, A and the user types a, y, n, 'ask later'"
    expect_runs(lab, when, "AABA")


def check_several_approvals_are_remembered(lab: Lab) -> None:
    lab.run(*map(tally, "ABAB"), "Done.", stdin="a\na\n")
    expect_runs(lab, "the commands are A, B, A, B and the user types a, a", "ABAB")


def check_another_input_gets_a_new_question(lab: Lab) -> None:
    one, two = (write("file", "long " * 100 + word) for word in ("one", "two"))
    requests = lab.run(one, two, one, "Done.", stdin="a\nn\n").requests
    expect("no write of another text, after a and n", any(requests[2].errors), requests[2].news)
    is_remembered = content(lab, "file") and not any(requests[3].errors)
    expect("the first write again, with no question", is_remembered, requests[3].news)
