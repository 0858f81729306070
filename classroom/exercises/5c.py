from classroom.checks import expect, read
from classroom.harness import Lab
from classroom.standin.messages import Answer, Failure, Request

PROMPT = "Never use tabs. " + "Read the three files, and think about each. " * 40 + "Be brief."
TOO_LONG = Failure(400, "prompt is too long: 9000 tokens > 8000 maximum")


def check_the_turn_goes_on_with_a_shorter_history(lab: Lab) -> None:
    names = ["a", "b", "c"]
    for name in names:
        lab.write(name, f"All about {name}. " + "BULK " * 1600)
    names.append("missing")  # one more step, which must go on from the shorter history

    def model(request: Request) -> Answer:
        if len(request.history) > 22_000:
            return TOO_LONG
        if "Go on." not in request.history:
            return "Noted."
        return read(names.pop(0)) if names else "All well."

    run = lab.run_model(model, [], f"{PROMPT}\nGo on.\n")
    expect("the answer, after the error", "All well." in run.stdout, run.screen[-200:])
    history = run.requests[-1].history
    expect("an earlier prompt, word for word, in the new history", PROMPT in history, history)
    for start in ("All about a", "All about b", "All about c"):
        expect(f"the start of each result, such as {start!r}", start in history, "less")


def check_another_error_keeps_the_history(lab: Lab) -> None:
    lab.write("a", "BULK " * 1600)
    no_credit = Failure(400, "Your credit balance is too low.")

    def model(request: Request) -> Answer:
        if request.news == "Read a.":
            return read("a")
        has_no_credit = "BULK " * 1500 in request.news and "Go on." not in request.news
        return no_credit if has_no_credit else "All well."

    last = lab.run_model(model, [], "Read a.\nGo on.\n").requests[-1]
    expect("the next prompt to be sent", "Go on." in last.news, repr(last.news))
    expect("the whole history after an error about credit", "BULK " * 1600 in last.history, "less")


def check_it_gives_up_if_nothing_helps(lab: Lab) -> None:
    count = len(lab.run(*[TOO_LONG] * 11).requests)
    expect("the turn to end within 10 requests", 0 < count <= 10, f"{count} requests")
