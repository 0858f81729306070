from classroom.checks import content, expect, expect_error, expect_runs, read, tally, write
from classroom.harness import Lab


def check_a_change_needs_a_yes(lab: Lab) -> None:
    lab.thinks = False
    calls = [tally("x"), write("new.txt")]
    lines = ["n", "", "no way", "you must not"]
    run = lab.run(*calls * 5, "All well.", stdin="".join(f"{line}\n" * 2 for line in lines))
    for name, file in (("bash", "tally"), ("write_file", "new.txt")):
        wanted = f"{name} not to run after any of the lines {lines}, or with no line at all"
        expect(wanted, content(lab, file) is None, "a run")
    for index in range(1, 11):
        expect_error("for a call that the user did not allow", run.requests[index])


def check_only_a_change_gets_a_question(lab: Lab) -> None:
    lab.thinks = False
    lab.write("old.txt", "quince")
    run = lab.run(read("old.txt"), [*map(tally, "abcd")], "All well.", stdin="n\ny\ny\nn\n")
    news = run.requests[1].news
    expect("read_file to run with no question", "quince" in news, repr(news))
    expect_runs(lab, "the commands are a, b, c, d and the user types n, y, y, n", "bc")
