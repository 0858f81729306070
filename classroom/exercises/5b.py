from classroom.checks import content, expect, read
from classroom.harness import Lab
from classroom.standin.messages import Answer, Request

SESSION = ["--session", "saved.json"]


def summarising(request: Request) -> Answer:
    if request.news.endswith("And now?") and "The gist." not in request.history:
        return read("small")
    return "The gist."


def check_a_session_goes_on(lab: Lab) -> None:
    lab.write("large", "BULK " * 3000)
    lab.write("small", "little")
    first = lab.run(read("large"), "Seen.", args=["Never use tabs.", *SESSION])
    expect("--session to be accepted", first.status == 0, first.screen)
    expect("a file after a prompt on the command line", content(lab, "saved.json"), "none")
    history = lab.run("Noted.", args=SESSION, stdin="Nor spaces.\n").requests[0].history
    for text in ("Never use tabs.", "BULK " * 3000, "Seen."):
        expect("the earlier history, whole", text in history, f"one without {text[:20]!r}")
    lab.settings["CONTEXT_BUDGET"] = "3000"
    history = lab.run_model(summarising, ["And now?", *SESSION]).requests[-1].history
    expect("a compaction of the loaded history", "BULK " * 1000 not in history, "none")
    for prompt in ("Never use tabs.", "Nor spaces."):
        expect(f"the compaction to keep the prompt {prompt!r}", prompt in history, history)


def check_each_turn_is_saved_at_once(lab: Lab) -> None:
    def look(request: Request) -> Answer:
        expect("a saved file before the second turn", content(lab, "saved.json"), "none")
        return "Two."

    lab.run("One.", look, args=SESSION, stdin="First.\nSecond.\n")


def check_another_file_is_left_alone(lab: Lab) -> None:
    for text in ("{broken", '{"name": "my-project"}', "[1, 2]"):
        lab.write("saved.json", text)
        run = lab.run(args=["Go.", *SESSION])
        expect(f"the file {text} to stay", content(lab, "saved.json") == text, "a changed file")
        expect(f"status 2 for the file {text}", run.status == 2, f"status {run.status}")
