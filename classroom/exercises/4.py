from classroom.checks import expect, expect_answer, write
from classroom.harness import YES, Lab
from classroom.standin.messages import script


def check_broken_code_gets_an_objection(lab: Lab) -> None:
    lab.thinks = False
    lab.write("not_mine.py", "def (")
    lab.write("../refused.py", "def (")
    writes = [write("fine.py", "1 / 0"), write("prune.py", "def ("), write("last.py", "x = 1")]
    writes += [write("notes.py.txt", "def ("), write("../refused.py", "def (")]
    mend = write("prune.py", "x = 1")
    run = lab.run(writes, "Done.", "Done, really.", mend, "All well.", stdin=YES)
    for index, which in [(2, "the answer"), (3, "a second answer")]:
        news = run.requests[index].news if run.requests[index:] else "the end of the turn"
        expect(f"an objection to {which}, that names prune.py", "prune.py" in news, news)
    expect_answer(run, "All well.", after=5)


def check_objections_come_to_an_end(lab: Lab) -> None:
    lab.thinks = False
    model = script(write("prune.py", "def ("), *["Done."] * 99)
    count = len(lab.launch(model, ["Go."], YES).requests)  # it may give up in any way, even crash
    expect("an objection, since prune.py does not compile", count > 2, "none")
    expect("an end within 100 requests, even if a file never compiles", count <= 100, count)
