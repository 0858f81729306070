from classroom.checks import content, edit, expect, expect_answer, python, read, write
from classroom.harness import YES, Lab
from classroom.standin.messages import Steps

TEST = """open('tally', 'a').write('t')
print('testing the value')
assert open('value').read() == '2', 'value is wrong'
"""


def check_a_failing_test_goes_to_the_model(lab: Lab) -> None:
    lab.write("selftest.py", TEST)
    run = lab.run(write("value", "1"), "Done.", "Really.", write("value", "2"), "Fixed.", stdin=YES)
    for index, which in [(2, "the answer"), (3, "a second answer")]:
        news = run.requests[index].news if run.requests[index:] else "the end of the turn"
        is_whole = "testing the value" in news and "value is wrong" in news
        expect(f"the test's stdout and stderr to go to the model, after {which}", is_whole, news)
    expect_answer(run, "Fixed.", after=5)


def check_an_edit_counts_but_only_in_its_own_turn(lab: Lab) -> None:
    lab.write("selftest.py", TEST)
    lab.write("value", "1")
    steps: Steps = [read("value"), edit("value", "1", "2"), "Done.", "Nothing to do."]
    lab.run(*steps, args=["--mode", "auto"], stdin="Edit it.\nThanks.\n")
    count = len(content(lab, "tally") or "")
    expect("one test run, for a turn with an edit and one with none", count == 1, f"{count} runs")


def check_no_test_runs_if_no_file_changed(lab: Lab) -> None:
    lab.write("selftest.py", TEST)
    lab.run([write("../refused"), python("print(1)")], "Nothing to do.", stdin=YES)
    expect("no test after a refused write and a command", not content(lab, "tally"), "a run")


def check_a_workspace_needs_no_selftest(lab: Lab) -> None:
    expect_answer(lab.run(write("value", "1"), "Done.", stdin=YES), "Done.", after=2)
