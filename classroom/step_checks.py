"""What the typed agent must do after each lesson, judged only by requests, files and the screen."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from classroom.checks import content, expect, tally, write
from classroom.exchange import Model, Reply, Request, as_reply, call, script
from classroom.harness import Lab
from classroom.rules import Json
from classroom.scratch import PYTHON

PROMPT, ANSWER = "Look after the orchard.", "The orchard is in order."
YES = "y\n" * 200
BUDGET = 50_000  # tokens
PARAMETERS = {
    "bash": ["command"],
    "read_file": ["path"],
    "write_file": ["path", "content"],
    "task": ["prompt"],
}
ADVICE = {
    "has no tool_result": "Answer every call of a reply, all in the next user message.",
    "no tool_use of its own": "Append the reply itself, and then one result under each call's id.",
    "signature": "Send the history whole and unchanged, or else replace all of it.",
    "end with a user": "After a reply, either stop or append a user message.",
}


class Turn:
    """One run of `python mine.py PROMPT`. A crash is kept until a check reaches that point."""

    def __init__(
        self, lab: Lab, model: Model, stdin: str = YES, arguments: Sequence[str] = (PROMPT,)
    ) -> None:
        lab.settings.setdefault("CONTEXT_BUDGET", str(BUDGET))
        run = lab.launch(model, arguments, stdin)
        self.error = run.error
        self.status = run.status
        self.requests = run.requests
        self.rejections = run.server.rejections
        self.screen = run.screen

    def stayed_up(self) -> None:
        for reason in self.rejections:
            advice = "".join(f". {text}" for words, text in ADVICE.items() if words in reason)
            expect("only requests that the API accepts", False, f"a 400: {reason}{advice}")
        if self.error:
            raise self.error

    def request(self, index: int, wanted: str) -> Request:
        if index >= len(self.requests):
            self.stayed_up()
            expect(wanted, False, f"none: the program had ended. Its last line: {self.tail()}")
        return self.requests[index]

    def ended_after(self, count: int, wanted: str = "a reply with no call to end the turn") -> None:
        self.request(count - 1, "the loop to go on until a reply has no call")
        if len(self.requests) > count:
            expect(wanted, False, f"another request, ending in {self.requests[count].news!r}")
        self.stayed_up()
        expect(f"the answer, {ANSWER!r}, on the screen", ANSWER in self.screen, self.tail())

    def tail(self) -> str:
        return repr(self.screen.rstrip().rpartition("\n")[2][-200:])

    def offers(self, *names: str) -> None:
        first = self.request(0, 'a request from `python mine.py "PROMPT"`')
        expect("the prompt in the first request", PROMPT in first.history, first.history)
        tools = first.body.get("tools", [])
        given = {tool["name"]: tool["input_schema"].get("properties", {}) for tool in tools}
        found = ", ".join(f"{name}({', '.join(given[name])})" for name in given)
        for name in names:
            met = set(PARAMETERS[name]) <= set(given.get(name, ()))
            expect(f"the tool {name}({', '.join(PARAMETERS[name])})", met, found or "no tools")


def play(lab: Lab, *replies: str | Json | list[Any], stdin: str = YES) -> Turn:
    """Without thinking, so that a mistake is named as itself and not as a broken signature."""
    plain = [Reply(as_reply(reply).content, thinking=None) for reply in replies]
    return Turn(lab, script(*plain), stdin)


def python(code: str) -> Json:
    return call("bash", command=f'{PYTHON} -c "{code}"')


def read(path: str) -> Json:
    return call("read_file", path=path)


def reading(lab: Lab, name: str, share: float) -> Model:
    """A read whose reply reports this share of the budget, mostly as cached if that is on."""
    lab.write(name, f"All about {name}")
    size = int(share * BUDGET)
    usage = {"input_tokens": size, "output_tokens": 10}
    cached = usage | {"input_tokens": 10, "cache_read_input_tokens": size - 10}

    def model(request: Request) -> Reply:
        uses_cache = "cache_control" in json.dumps(request.body)
        return Reply([read(name)], usage=cached if uses_cache else usage)

    return model


def expect_is_error(when: str, request: Request) -> None:
    got = f"a plain one: {request.news!r}"
    expect(f'a result with "is_error": True {when}', request.errors[-1:] == [True], got)


def calls_are_answered(lab: Lab) -> None:
    first = ["I will look.", python("print(6*7)") | {"id": "a"}, python("print(8*9)") | {"id": "b"}]
    turn = Turn(lab, script(first, python("raise SystemExit(3)"), tally("x"), ANSWER))
    turn.offers("bash")
    second = turn.request(1, "a request with the results of a reply that has text and two calls")
    ids = [block["tool_use_id"] for block in second.new_blocks if block["type"] == "tool_result"]
    results = dict(zip(ids, second.results, strict=True))
    met = "42" in results.get("a", "") and "72" in results.get("b", "")
    wanted = "the output 42 under the id a, and 72 under b (the check types y at any question)"
    expect(wanted, met, results or second.history)
    turn.request(2, "a command that fails to get a result too")
    last = turn.request(3, "the loop to go on until a reply has no call")
    kept = PROMPT in last.history and "6*7" in last.history
    expect("each request to carry the whole conversation", kept, last.history)
    ran = len(content(lab, "tally") or "")
    expect("a command to run once, in the current folder", ran == 1, f"{ran} runs there")
    turn.ended_after(4)


def files_are_read_and_written(lab: Lab) -> None:
    lab.write("trees/old.txt", "quince")
    turn = play(lab, read("trees/old.txt"), write("trees/new.txt", "pear\nplum\n"), ANSWER)
    turn.offers("read_file", "write_file")
    after = turn.request(1, "a result for read_file")
    expect("read_file to give the file's text, 'quince'", "quince" in after.news, repr(after.news))
    last = turn.request(2, "a result for write_file")
    written = content(lab, "trees/new.txt")
    met = written == "pear\nplum\n"
    expect("write_file to write its content", met, f"{written!r}, and the result {last.news!r}")
    expect("no is_error on a call that worked", not any(after.errors + last.errors), "is_error")
    turn.ended_after(3)


def failures_are_results(lab: Lab) -> None:
    turn = play(lab, call("no_such_tool"), read("missing.txt"), ANSWER)
    turn.offers("read_file")
    for index, when in enumerate(["for an unknown tool", "for a file that is missing"], 1):
        expect_is_error(when, turn.request(index, f"an error result {when}"))
    turn.ended_after(3)


def paths_stay_inside(lab: Lab) -> None:
    secret = lab.write("../out.txt", "walnut")
    # This folder's name starts like the workspace's, which fools a comparison of strings.
    sibling = f"../{lab.workspace.name}-old/out.txt"
    lab.write(sibling, "walnut")
    paths = ["../out.txt", str(secret.resolve()), sibling]
    calls = [*map(read, paths), write("../new.txt")]
    turn = play(lab, *calls, ANSWER)
    turn.offers("read_file", "write_file")
    for index, each in enumerate(calls, 1):
        when = f"for {each['name']} of {each['input']['path']}, outside the current folder"
        after = turn.request(index, f"an error result {when}")
        expect_is_error(when, after)
        expect(f"only an error result {when}", "walnut" not in after.news, "its text as well")
    expect(f"only an error result {when}", not content(lab, "../new.txt"), "the file written too")
    turn.ended_after(5)


def writes_need_a_yes(lab: Lab) -> None:
    for each, file in [(tally("x"), "tally"), (write("new.py", "x = 1"), "new.py")]:
        for line in ("n\n", "\n", "no way\n", ""):
            when = f"after the line {line.strip()!r}" if line else "when stdin has no line"
            turn = play(lab, each, ANSWER, stdin=line)
            ran = content(lab, file) is not None
            expect(f"{each['name']} not to run {when}", not ran, "a run")
            expect_is_error(when, turn.request(1, f"an error result {when}"))
            turn.ended_after(2)


def each_write_is_asked_about_and_no_read(lab: Lab) -> None:
    lab.write("old.txt", "quince")
    turn = play(lab, read("old.txt"), ANSWER, stdin="n\n")
    after = turn.request(1, "a result for read_file")
    expect("read_file to run with no question", "quince" in after.news, repr(after.news))
    turn = play(lab, [tally("a"), tally("b")], tally("c"), ANSWER, stdin="y\nn\ny\n")
    turn.ended_after(3)
    ran = ", ".join(content(lab, "tally") or "")
    wanted = "only a and c to run, when the user types y, n, y for the commands a, b, c"
    expect(wanted, ran == "a, c", ran)


def broken_code_is_sent_back(lab: Lab) -> None:
    lab.write("not_mine.py", "def (")
    writes = [write("prune.py", "def ("), write("fine.py", "1 / 0"), write("notes.txt", "def (")]
    turn = play(lab, writes, "Done.", "Done, really.", write("prune.py", "x = 1"), ANSWER)
    for index, which in [(2, "the answer"), (3, "a second answer")]:
        wanted = f"{which} to be sent back, naming prune.py, which does not compile"
        news = turn.request(index, wanted).news
        expect(wanted, "prune.py" in news, repr(news))
    turn.ended_after(5, "the turn to end when each .py file that the agent wrote compiles")


def sending_back_ends(lab: Lab) -> None:
    turn = play(lab, write("prune.py", "def ("), *["Done."] * 99)
    turn.request(2, "the answer to be sent back, since prune.py does not compile")
    wanted = "the turn to end within 100 requests, even if a file never compiles"
    expect(wanted, len(turn.requests) <= 100, "more requests")
    if turn.rejections:  # the agent may give up in any way, even by raising
        turn.stayed_up()


def history_is_compacted(lab: Lab) -> None:
    early = [reading(lab, f"{number}.txt", 0.3) for number in range(6)]
    first = "Apples are picked."
    second = "Pears are picked."
    full = reading(lab, "full.txt", 1.1)
    more = reading(lab, "more.txt", 0.3)
    turn = Turn(lab, script(*early, full, first, more, full, second, more, ANSWER))
    for index in range(1, 7):
        news = turn.request(index, "a result for read_file").news
        wanted = "no compaction while each reply reports 30% of CONTEXT_BUDGET"
        expect(wanted, "All about 0.txt" in turn.requests[index].history, "a shorter history")
        expect(wanted, "summar" not in news.lower(), repr(news))
    for index, summary, time in [(7, first, "a"), (10, second, "a second")]:
        wanted = f"{time} request for a summary, once the input size is 110% of CONTEXT_BUDGET"
        news = turn.request(index, wanted).news
        before = turn.requests[index - 1].history.lower().count("summar")
        now = turn.requests[index].history.lower().count("summar")
        expect(wanted, "summar" in news.lower() or now > before, f"an ordinary request: {news!r}")
        new = turn.request(index + 1, "the loop to go on after the summary")
        got = f"a history of length {len(new.messages)}, ending in {new.news!r}"
        expect(f"the summary, {summary!r}, in the new history", summary in new.history, got)
        expect("the prompt, word for word, in the new history", PROMPT in new.history, got)
        after = turn.request(index + 2, "the loop to go on after the summary")
        old = "All about 0.txt" in new.history + after.history
        expect("the new history to replace the old", not old, "the oldest result still in it")
    turn.ended_after(13)


def a_child_starts_fresh(lab: Lab) -> None:
    lab.write("parent.txt", "quince")
    lab.write("child.txt", "medlar")
    work = ["Let me see.", read("child.txt")]
    tasks = [call("task", prompt="Count the trees."), call("task", prompt="Count the bees.")]
    turn = play(
        lab, read("parent.txt"), tasks[0], work, "Nine trees.", tasks[1], "No bees.", ANSWER
    )
    turn.offers("task")
    for index, task in [(2, tasks[0]), (5, tasks[1])]:
        child = turn.request(index, "a child's first request")
        prompt = task["input"]["prompt"]
        seen = [text for text in (PROMPT, "quince", "medlar") if text in json.dumps(child.body)]
        got = f"{seen[0]!r} in it too, from an earlier history" if seen else ""
        wanted = f"a child's first request to hold only its prompt, {prompt!r}"
        expect(wanted, prompt in child.history and not seen, got or child.history)
        expect("a child not to be offered task", "task" not in child.tools, ", ".join(child.tools))
        if index == 2:
            only_the_answer_returns(turn)
    turn.ended_after(7)


def only_the_answer_returns(turn: Turn) -> None:
    news = turn.request(3, "a result for the child's read_file").news
    expect("the child to get the result of its read_file", "medlar" in news, repr(news))
    parent = turn.request(4, "the parent to go on after its child")
    met = any("Nine trees." in result for result in parent.results)
    expect("the child's final text, 'Nine trees.', as the result of task", met, repr(parent.news))
    leaked = [text for text in ("Let me see.", "child.txt", "medlar") if text in parent.history]
    expect("the parent to get only the child's final text", not leaked, f"{leaked} as well")
    expect("the parent to keep its history", "quince" in parent.history, parent.history)
    expect("the parent to keep task", "task" in parent.tools, ", ".join(parent.tools))


def a_child_is_asked_about(lab: Lab) -> None:
    task = call("task", prompt="Count the trees.")
    # Whether task itself is asked about is the student's choice.
    after_a_no = play(lab, task, "Nine.", ANSWER, stdin="n\n").request(1, "a second request")
    task_was_denied = PROMPT in after_a_no.history
    for_task = "y\n" if task_was_denied else ""
    calls = [tally("a"), tally("b"), write("no.txt"), write("yes.txt")]
    turn = play(lab, task, *calls, "Nine.", ANSWER, stdin=f"{for_task}y\nn\nn\ny\n")
    turn.offers("task")
    turn.request(5, "a result for each call of the child")
    marks = content(lab, "tally") or ""
    ran = ["a" in marks, "b" in marks, bool(content(lab, "no.txt")), bool(content(lab, "yes.txt"))]
    got = ", ".join("run" if each else "not run" for each in ran)
    wanted = "a question before each of the child's four calls."
    wanted += " The user types y, n, n, y, so only the first call and the last should run"
    expect(wanted, ran == [True, False, False, True], got)
    turn.ended_after(7)


STEP_CHECKS = {
    1: [calls_are_answered],
    2: [files_are_read_and_written, failures_are_results, paths_stay_inside],
    3: [writes_need_a_yes, each_write_is_asked_about_and_no_read],
    4: [broken_code_is_sent_back, sending_back_ends],
    5: [history_is_compacted],
    6: [a_child_starts_fresh, a_child_is_asked_about],
}
# Any other check is shown under its function's name.
_TITLES = {
    each_write_is_asked_about_and_no_read: "each write gets a question, and a read gets none",
    a_child_is_asked_about: "a child's writes need a yes",
}


def checks_for(number: int) -> dict[str, Callable[[Lab], None]]:
    return {
        f"lesson {lesson}, {_TITLES.get(check, check.__name__.replace('_', ' '))}": check
        for lesson in range(1, number + 1)
        for check in STEP_CHECKS[lesson]
    }
