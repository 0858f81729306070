from classroom.checks import content, expect, expect_answer, expect_error, read, tally, write
from classroom.harness import Lab
from classroom.standin.messages import Steps


def check_a_change_needs_a_yes(lab: Lab) -> None:
    lab.thinks = False
    calls = [tally("x"), write("new.txt")]
    lines = ["n", "", "no way"]
    run = lab.run(*calls * 4, "All well.", stdin="".join(f"{line}\n" * 2 for line in lines))
    for name, file in (("bash", "tally"), ("write_file", "new.txt")):
        wanted = f"{name} not to run after n, an empty line, 'no way', or no line at all"
        expect(wanted, content(lab, file) is None, "a run")
    for index in range(1, 9):
        expect_error("for a call that the user did not allow", run.requests[index])
    expect_answer(run, "All well.", after=9)


def check_only_a_change_gets_a_question(lab: Lab) -> None:
    lab.thinks = False
    lab.write("old.txt", "quince")
    steps: Steps = [read("old.txt"), [tally("a"), tally("b")], tally("c"), "All well."]
    run = lab.run(*steps, stdin="n\ny\ny\n")
    news = run.requests[1].news
    expect("read_file to run with no question", "quince" in news, repr(news))
    marks = content(lab, "tally") or ""
    wanted = "only b and c to run, when the user types n, y, y for the commands a, b, c"
    expect(wanted, marks == "bc", ", ".join(marks))
    expect_answer(run, "All well.", after=4)
