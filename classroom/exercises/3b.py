from classroom.checks import content, expect, tally, write
from classroom.harness import Lab


def check_an_approval_is_remembered(lab: Lab) -> None:
    lab.run(*map(tally, "AABBCA"), "Done.", stdin="a\ny\nn\nn\n")
    marks = content(lab, "tally") or ""
    wanted = "the runs A, A, B, A, when the commands are A, A, B, B, C, A"
    expect(f"{wanted} and the user types a, y, n, n", marks == "AABA", ", ".join(marks))


def check_several_approvals_are_remembered(lab: Lab) -> None:
    lab.run(*map(tally, "ABAB"), "Done.", stdin="a\na\n")
    marks = content(lab, "tally") or ""
    expect("the runs A, B, A, B, when the user types a, a", marks == "ABAB", ", ".join(marks))


def check_another_input_gets_a_new_question(lab: Lab) -> None:
    start = "long " * 100
    lab.run(write("file", start + "one"), write("file", start + "two"), "Done.", stdin="a\nn\n")
    text = content(lab, "file") or ""
    expect("only the first write, when the user types a, n", text == start + "one", text[-20:])
