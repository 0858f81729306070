from classroom.checks import expect, read
from classroom.harness import Lab
from classroom.standin.messages import Answer, Request


def model(request: Request) -> Answer:
    return read("a") if request.news == "Read a." else "The gist."


def check_the_command_compacts(lab: Lab) -> None:
    lab.write("a", "BULK " * 200)
    requests = lab.run_model(model, [], "/compact\nRead a.\n/compact\nNext.\n").requests
    was_sent = any("/compact" in request.history for request in requests)
    expect("/compact never to reach the model", not was_sent, "a request that holds that line")
    first = requests[0].news
    expect("nothing to happen while the history is empty", first == "Read a.", repr(first))
    last = requests[-1]
    expect("the conversation to go on after /compact", last.news.endswith("Next."), repr(last.news))
    count = len(requests) - 3  # "Read a." takes two requests, and "Next." one
    expect("/compact to ask the model for one summary", count == 1, f"{count} such requests")
    is_late = "Next." in requests[2].history
    expect("the compaction at once", not is_late, "it only after the next prompt")
    expect("a new history", "BULK" not in last.history, "the old one in the next request")
    for what, text in (("earlier prompt", "Read a."), ("summary", "The gist.")):
        expect(f"the {what} in the new history", text in last.history, last.history)


def check_a_longer_line_is_a_prompt(lab: Lab) -> None:
    lines = ["What is /compact for?", "/compact is a command, is it not?"]
    requests = lab.run_model(model, [], "\n".join([*lines, ""])).requests
    sent = [request.news for request in requests]
    expect(f"the prompts {lines}", sent == lines, sent)
