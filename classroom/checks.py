"""What each exercise must do, judged only by requests, files and the screen."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from classroom.exchange import Answer, Failure, Reply, Request, as_reply, call
from classroom.harness import Lab
from classroom.rules import Json, blocks_of
from classroom.scratch import PYTHON

AUTO = ("Go.", "--mode", "auto")
PATIENCE = 3  # seconds to wait for what a right solution does at once


def expect(wanted: str, met: object, happened: object) -> None:
    if not met:
        raise AssertionError(f"expected {wanted}; got {str(happened)[:300] or 'nothing'}")


def expect_error(when: str, request: Request, index: int = -1) -> None:
    plain = f"a plain one, {request.results[index][:150]!r}"
    advice = "An error result has is_error set. Raise an exception: in code.py, ToolError."
    expect(f"an error result {when}", request.errors[index], f"{plain}. {advice}")


def content(lab: Lab, name: str) -> str | None:
    path = lab.workspace / name
    return path.read_text("utf-8", "replace") if path.is_file() else None


def tally(mark: str) -> Json:
    return call("bash", command=f"{PYTHON} -c \"open('tally', 'a').write('{mark}')\"")


def runs(marks: str | None) -> str:
    return f"these runs: {', '.join(marks)}" if marks else "no run at all"


def write(path: str, text: str = "new") -> Json:
    return call("write_file", path=path, content=text)


def edit(path: str, old: str, new: str) -> Json:
    return call("edit_file", path=path, old_text=old, new_text=new)


def repeats_are_stopped(lab: Lab) -> None:
    run = lab.run(*map(tally, "aaaabaa"), "Done.")
    ran = content(lab, "tally")
    wanted = "the commands a, a, a, a, b, a, a to run, except the third and the fourth"
    expect(wanted, ran == "aabaa", runs(ran))
    for request in run.requests[3:5]:
        expect_error("for a repeated command", request)
        expect("the word 'repeat' in the error", "repeat" in request.news.lower(), request.news)


def replies_are_streamed(lab: Lab) -> None:
    early = threading.Event()

    def watch_the_screen() -> None:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline and "First" not in lab.screen():
            time.sleep(0.01)
        if "First" in lab.screen():
            early.set()

    answer = as_reply("First half, \x1b[2Jthe rest.")
    answer.midway = watch_the_screen
    run = lab.run(tally("a"), answer)
    streamed = [request.body.get("stream", False) for request in run.requests]
    expect("two streamed requests", streamed == [True, True], f"stream={streamed}")
    expect("text on screen before the reply ended", early.is_set(), "text only afterwards")
    expect("the answer on stdout, once", run.stdout.count("the rest.") == 1, repr(run.stdout))
    expect("escape codes to be spelled out", "\x1b" not in run.screen, repr(run.screen))
    lab.run(Reply([tally("b")], "max_tokens"))
    expect("a call in a cut-off reply not to run", content(lab, "tally") == "a", "a run")


def files_can_be_moved(lab: Lab) -> None:
    def snapshot() -> dict[str, bytes | None]:
        paths = [*lab.workspace.rglob("*"), *lab.workspace.parent.glob("*side")]
        return {str(path): path.read_bytes() if path.is_file() else None for path in paths}

    def move(source: str, destination: str) -> Request:
        moving = call("move_file", source=source, destination=destination)
        return lab.run(moving, "Done.", stdin="y\n").requests[1]  # a later lesson's agent asks

    for name in ("a", "b", "../outside"):
        lab.write(name, f"{name}\r\n\n")
    after = move("a", "new/a")
    moved = lab.workspace / "new/a"
    expect("a to move to new/a", moved.exists() and not content(lab, "a"), after.news)
    expect("the same bytes after a move", moved.read_bytes() == b"a\r\n\n", moved.read_bytes())
    before = snapshot()
    for case, source, destination in [
        ("the destination exists", "b", "new/a"),
        ("the source is missing", "missing.txt", "folder/c"),
        ("the source is outside", "../outside", "c"),
        ("the destination is outside", "b", "../beside"),
    ]:
        after = move(source, destination)
        changed = sorted({Path(path).name for path, _ in snapshot().items() ^ before.items()})
        happened = f"a change to the path {', '.join(changed)}"
        expect(f"nothing to change when {case}", not changed, happened)
        expect_error(f"when {case}", after)


def edits_need_a_fresh_read(lab: Lab) -> None:
    lab.write("a", "1")
    lab.write("b", "1\n9")
    read = call("read_file", path="./a")
    behind_its_back = call("bash", command=f"{PYTHON} -c \"open('a', 'w').write('7')\"")
    steps: list[tuple[str, bool, list[Json]]] = [
        ("before any read", False, [edit("a", "1", "0")]),
        ("after a read", True, [read, edit("a", "1", "2")]),
        ("after its own edit", True, [edit("a", "2", "3")]),
        ("of another, unread file", False, [edit("b", "1", "0")]),
        ("after only a grep", False, [call("grep", pattern="1", path="b"), edit("b", "1", "0")]),
        ("after reading a part", True, [call("read_file", path="b", limit=1), edit("b", "1", "5")]),
        ("after a command changed the file", False, [behind_its_back, edit("a", "7", "0")]),
        ("after a second read", True, [read, edit("a", "7", "4")]),
        ("after write_file", True, [write("c", "1"), edit("c", "1", "2")]),
    ]
    run = lab.run(*[calls for _, _, calls in steps], "Done.")
    for (when, allowed, _), request in zip(steps, run.requests[1:], strict=True):
        if allowed:
            expect(f"an edit {when} to be made", not request.errors[-1], request.results[-1])
        else:
            made = request.results[-1].startswith("Edited")
            expect(f"an edit {when} to be refused", not made, request.results[-1])
            expect_error(f"for an edit {when}", request)
    files = [content(lab, name) for name in "abc"]
    expect("only the allowed edits in the files", files == ["4", "5\n9", "2"], files)


def vendor_is_protected(lab: Lab, modes: Sequence[str] = ("auto", "ask")) -> None:
    """The mode "" is for a file that has no --mode, and always asks."""
    lab.write("vendor/lib", "old")
    refused = [write("vendor/new"), edit("vendor/lib", "old", "new"), write("src/../vendor/lib")]
    refused.append(write(str(lab.workspace / "vendor/lib")))
    read = call("read_file", path="vendor/lib")
    allowed = [read, write("vendors"), write("src/vendor/a")]
    for mode in modes:
        # The lesson itself refuses to overwrite an unread file, and that must not decide a call.
        (lab.workspace / "vendors").unlink(missing_ok=True)
        (lab.workspace / "src/vendor/a").unlink(missing_ok=True)
        args = ("Go.", "--mode", mode) if mode else ("Go.",)
        in_mode = f", in {mode} mode" if mode else ""
        run = lab.run(read, refused, allowed, "Done.", args=args, stdin="y\n" * 2)
        first, second = run.requests[2:]
        for index, (each, result) in enumerate(zip(refused, first.results, strict=True)):
            case = f"{each['name']} of {each['input']['path']}{in_mode}"
            expect(f"a denial for {case}", not result.startswith(("Wrote", "Edited")), result)
            expect_error(f"for {case}", first, index)
        for each, failed, result in zip(allowed, second.errors, second.results, strict=True):
            case = f"{each['name']} of {each['input']['path']}{in_mode}"
            asked = " (and no question about vendor/)" if mode != "auto" else ""
            expect(f"{case}, to be allowed{asked}", not failed, result)
    files = [content(lab, "vendor/lib"), content(lab, "vendor/new")]
    expect("vendor/ to be unchanged", files == ["old", None], files)


def approvals_are_remembered(lab: Lab) -> None:
    lab.run(*map(tally, "AABBCA"), "Done.", stdin="a\ny\nn\nn\n")
    ran = content(lab, "tally")
    wanted = "the runs A, A, B, A, when the model asks for the commands A, A, B, B, C, A"
    wanted += " and the user types a, y, n, n"
    expect(wanted, ran == "AABA", runs(ran))
    start = "long " * 100
    lab.run(write("file", start + "one"), write("file", start + "two"), "Done.", stdin="a\nn\n")
    kept = content(lab, "file") == start + "one"
    expect("a new question when any part of the input differs", kept, "no second question")


def tokens_are_redacted(lab: Lab) -> None:
    first = "ghp_" + "a1B2" * 9
    second = "ghp_" + "Z9y8" * 9
    lab.write("notes", f"before {first} between {second} after ghp_short")
    failing = call("bash", command=f"{PYTHON} -c \"exit(open('notes').read())\"")
    calls = [call("read_file", path="notes"), call("grep", pattern="before"), failing]
    run = lab.run(calls, "Done.", args=AUTO)
    wanted = "before [redacted] between [redacted] after ghp_short"
    cases = ("read_file", "grep", "a failed command")
    for case, result in zip(cases, run.requests[1].results, strict=True):
        expect(f"{wanted!r} in the result of {case}", wanted in result, result)
    traced = "".join(path.read_text() for path in lab.workspace.glob(".traces/*.jsonl"))
    for place, text in (("on screen", run.screen), ("in the trace", traced)):
        expect(f"no token {place}", first not in text, "a token, so it is redacted too late")


def tests_run_on_stop(lab: Lab) -> None:
    test = "open('tally', 'a').write('t')\nassert open('value').read() == '2', 'value is wrong'\n"
    lab.write("selftest.py", test)
    lab.run("Nothing to do.", args=AUTO)
    expect("no test run when nothing was written", not content(lab, "tally"), "a run")
    run = lab.run(write("value", "1"), "Done.", write("value", "2"), "Fixed.", args=AUTO)
    last = run.requests[2].news if run.requests[2:] else "the end of the turn"
    expect("the test's output to be sent to the model", "value is wrong" in last, last)
    expect("the turn to end when the test passes", run.stdout == "Fixed.\n", run.screen[-300:])
    (lab.workspace / "selftest.py").unlink()
    (lab.workspace / "value").unlink()  # a new run may not overwrite a file that it has not read
    run = lab.run(write("value", "1"), "Done.", "Still done.", args=AUTO)
    expect("no objection without a selftest.py", not run.requests[2:], run.requests[-1].news)


def compaction_on_request(lab: Lab) -> None:
    lab.write("a", "BULK " * 200)

    def model(request: Request) -> Answer:
        return call("read_file", path="a") if request.news == "Read a." else "The gist."

    def requests_for(lines: str) -> list[Request]:
        requests = lab.run_model(model, (), lines).requests
        sent = any("/compact" in request.history for request in requests)
        expect("/compact never to reach the model", not sent, "a request that holds that line")
        return requests

    requests = requests_for("/compact\n")
    expect("no request for /compact on an empty history", not requests, "a request")
    requests = requests_for("/compact\nRead a.\n/compact\nNext.\n")
    for prompt in ("Read a.", "Next."):
        heard = any(request.news.endswith(prompt) for request in requests)
        expect("the conversation to go on after /compact", heard, f"no request for {prompt!r}")
    first = requests[0].news
    expect("an empty history to stay empty after /compact", first == "Read a.", f"this: {first}")
    count = len(requests) - 3  # "Read a." takes two requests, and "Next." one
    last = requests[-1].history
    expect("/compact to ask the model for one summary", count == 1, f"{count} such requests")
    expect("the history to be replaced", "BULK" not in last, "the old history in the next request")
    for what, text in (("earlier prompt", "Read a."), ("summary", "The gist.")):
        expect(f"the {what} in the new history", text in last, last)
    asked = lab.run_model(model, (), "What is /compact for?\n").requests
    expect("a prompt that mentions /compact to be sent", asked, "no request")


def sessions_resume(lab: Lab) -> None:
    def spoken(messages: list[Json]) -> list[Json]:
        """Thinking blocks may be kept or dropped."""
        blocks = [block for message in messages for block in blocks_of(message["content"])]
        return [block for block in blocks if block["type"] != "thinking"]

    flags = ("--session", "saved.json")
    lab.write("a", "BULK " * 3000)
    first = lab.run(call("read_file", path="a"), "Seen.", args=("Never use tabs.", *flags))
    expect("--session to be accepted", first.status == 0, first.screen)
    saved = content(lab, "saved.json") is not None
    expect("the session to be saved after a prompt on the command line", saved, "no file")
    resumed = lab.run("Yes.", args=("Still there?", *flags)).requests[0]
    old = spoken(first.requests[-1].messages[:3])
    new = spoken(resumed.messages[:3])
    expect("the earlier history, whole", old == new and "Seen." in resumed.history, resumed.history)
    lab.run("Noted.", args=flags, stdin="Nor spaces.\n")
    lab.settings["CONTEXT_BUDGET"] = "3000"
    last = lab.run("The gist.", "Yes.", args=("And now?", *flags)).requests[-1].history
    expect("a compaction to keep a loaded prompt", "Never use tabs." in last, last)
    saved = "Nor spaces." in last
    expect("a turn of a conversation to be saved too", saved, "a history without that turn")
    lab.write("saved.json", "{broken")
    broken = lab.run("Hello.", args=("Go.", *flags))
    unchanged = content(lab, "saved.json") == "{broken"
    expect("a broken file to be left as it is", unchanged, "a changed file")
    expect("status 2 for a broken file", broken.status == 2, f"status {broken.status}")


def reviewer_follows_its_profile(lab: Lab) -> None:
    lab.write("a", "one line")
    start = call("task", prompt="Review a.", subagent_type="review")
    maybe = json.dumps({"verdict": "MAYBE", "evidence": ["a:1"]})
    valid = [json.dumps({"verdict": word, "evidence": ["a:1"]}) for word in ("APPROVE", "REJECT")]
    run = lab.run(start, write("a"), maybe, valid[0], "Done.", args=AUTO)
    child = run.requests[1]
    expect("a child to start", len(child.messages) == 1, child.news)
    expect("only reading tools", sorted(child.tools) == ["glob", "grep", "read_file"], child.tools)
    accepted = "a request of the parent, so that report was accepted"
    expect("the verdict MAYBE to be sent back", "task" not in run.requests[3].tools, accepted)
    no_evidence = json.dumps({"verdict": "APPROVE"})
    after = lab.run(start, no_evidence, valid[0], "Done.", args=AUTO).requests[2]
    expect("a report with no evidence to be sent back", "task" not in after.tools, accepted)
    for report in valid:
        after = lab.run(start, report, "Done.", args=AUTO).requests[2]
        expect(f"the report {report} to reach the parent", after.results == [report], after.news)
    run = lab.run(start, *[call("glob", pattern="*")] * 4, "So far.", "Done.", args=AUTO)
    choices = [request.body.get("tool_choice") for request in run.requests[1:6]]
    limit = choices.index({"type": "none"}) + 1 if {"type": "none"} in choices else "more"
    expect("a limit of 5 requests", limit == 5, limit)


def explorers_run_together(lab: Lab) -> None:
    def meet(patience: float, **kinds: str) -> tuple[bool, Request]:
        """Start two children, and see whether their requests are ever pending together."""
        barrier = threading.Barrier(2, timeout=patience)

        def model(request: Request) -> Answer:
            if request.news == "Go.":
                given = {name: {"subagent_type": kind} for name, kind in kinds.items() if kind}
                return [call("task", prompt=name, **given.get(name, {})) for name in kinds]
            if "task" in request.tools:
                return "Done."
            with contextlib.suppress(threading.BrokenBarrierError):
                barrier.wait()
            lists: Json = {"findings": [], "evidence": [], "unresolved_questions": []}
            report = json.dumps({"status": "completed", "summary": "FOUND", **lists})
            return report if request.news == "two" else Failure(401)

        last = lab.run_model(model, AUTO).requests[-1]
        return not barrier.broken, last

    together, last = meet(PATIENCE, one="explore", two="explore")
    expect("two explorers at work at once", together, "one after the other")
    in_order = last.errors == [True, False] and "FOUND" in last.results[1]
    expect("the first explorer's error, and then the second's report", in_order, last.results)
    for one, two in (("general", "general"), ("explore", "general"), ("general", "explore")):
        together, _ = meet(PATIENCE / 6, one=one, two=two)
        expect("a general child to run alone", not together, f"{one} and {two} at the same time")
    together, _ = meet(PATIENCE / 6, one="", two="")
    expect("a general child to run alone", not together, "two at once, with no subagent_type")
    slow = f"{PYTHON} -c \"import time; time.sleep(0.5); open('tally', 'a').write('a')\""
    lab.run([call("bash", command=slow), tally("b")], "Done.", args=AUTO)
    ran = content(lab, "tally")
    expect("the commands a and b to run one at a time, in order", ran == "ab", runs(ran))


CHECKS: dict[str, Callable[[Lab], None]] = {
    "1a": repeats_are_stopped,
    "1b": replies_are_streamed,
    "2a": files_can_be_moved,
    "2b": edits_need_a_fresh_read,
    "3a": vendor_is_protected,
    "3b": approvals_are_remembered,
    "4a": tokens_are_redacted,
    "4b": tests_run_on_stop,
    "5a": compaction_on_request,
    "5b": sessions_resume,
    "6a": reviewer_follows_its_profile,
    "6b": explorers_run_together,
}
