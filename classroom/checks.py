"""What each exercise must do, judged only by requests, files and the screen."""

import contextlib
import json
import threading
import time
from collections.abc import Callable

from classroom.exchange import Answer, Failure, Reply, Request, as_reply, call
from classroom.harness import Lab
from classroom.rules import Json
from classroom.scratch import PYTHON

AUTO = ("Go.", "--mode", "auto")
PATIENCE = 3  # seconds to wait for what a right solution does at once


def expect(wanted: str, met: object, happened: object) -> None:
    if not met:
        raise AssertionError(f"expected {wanted}; got {str(happened)[:300] or 'nothing'}")


def content(lab: Lab, name: str) -> str | None:
    path = lab.workspace / name
    return path.read_text() if path.is_file() else None


def tally(mark: str) -> Json:
    return call("bash", command=f"{PYTHON} -c \"open('tally', 'a').write('{mark}')\"")


def write(path: str, text: str = "new") -> Json:
    return call("write_file", path=path, content=text)


def edit(path: str, old: str, new: str) -> Json:
    return call("edit_file", path=path, old_text=old, new_text=new)


def repeats_are_stopped(lab: Lab) -> None:
    run = lab.run(*map(tally, "aaaabaa"), "Done.")
    ran = content(lab, "tally")
    wanted = "that of the commands a, a, a, a, b, a, a, all run but the third and fourth"
    expect(wanted, ran == "aabaa", f"these runs: {', '.join(ran or '')}")
    third = run.requests[3]
    told = third.errors == [True] and "repeat" in third.news.lower()
    expect("an error result with the word 'repeat'", told, third.news)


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
    expect("two streamed requests", streamed == [True, True], streamed)
    expect("text on screen before the reply ended", early.is_set(), "it only afterwards")
    expect("the answer on stdout, once", run.stdout.count("the rest.") == 1, repr(run.stdout))
    expect("escape codes to be shown inert", "\x1b" not in run.screen, repr(run.screen))
    lab.run(Reply([tally("b")], "max_tokens"))
    expect("a cut-off call not to run", content(lab, "tally") == "a", content(lab, "tally"))


def files_can_be_moved(lab: Lab) -> None:
    def snapshot() -> dict[str, bytes | None]:
        paths = [*lab.workspace.rglob("*"), *lab.workspace.parent.glob("*side")]
        return {str(path): path.read_bytes() if path.is_file() else None for path in paths}

    def move(source: str, destination: str) -> Request:
        return lab.run(call("move_file", source=source, destination=destination), "Done.").requests[
            1
        ]

    for name in ("a", "b", "../outside"):
        lab.write(name, f"{name}\r\n\n")
    after, moved = move("a", "new/a"), lab.workspace / "new/a"
    expect("a to move to new/a", moved.exists() and not content(lab, "a"), after.news)
    expect("the same bytes after a move", moved.read_bytes() == b"a\r\n\n", moved.read_bytes())
    before = snapshot()
    for case, source, destination in [
        ("the destination exists", "b", "new/a"),
        ("the source is missing", "gone", "folder/c"),
        ("the source is outside", "../outside", "c"),
        ("the destination is outside", "b", "../beside"),
    ]:
        after = move(source, destination)
        expect(f"an error result when {case}", after.errors == [True], after.news)
        expect(f"no file or folder to change when {case}", snapshot() == before, "a change")


def edits_need_a_fresh_read(lab: Lab) -> None:
    lab.write("a", "1")
    lab.write("b", "1")
    read = call("read_file", path="./a")
    behind_its_back = call("bash", command=f"{PYTHON} -c \"open('a', 'w').write('7')\"")
    steps: list[tuple[str, bool, list[Json]]] = [
        ("before any read", False, [edit("a", "1", "0")]),
        ("after a read", True, [read, edit("a", "1", "2")]),
        ("after its own edit", True, [edit("a", "2", "3")]),
        ("of another, unread file", False, [edit("b", "1", "0")]),
        ("after a command changed the file", False, [behind_its_back, edit("a", "7", "0")]),
        ("after a second read", True, [read, edit("a", "7", "4")]),
        ("after write_file", True, [write("c", "1"), edit("c", "1", "2")]),
    ]
    run = lab.run(*[calls for _, _, calls in steps], "Done.")
    for (when, allowed, _), request in zip(steps, run.requests[1:], strict=True):
        wanted = f"an edit {when} to be {'made' if allowed else 'refused'}"
        expect(wanted, request.errors[-1] != allowed, request.results[-1])
    files = [content(lab, name) for name in "abc"]
    expect("the files to hold 4, 1 and 2", files == ["4", "1", "2"], files)


def vendor_is_protected(lab: Lab) -> None:
    lab.write("vendor/lib", "old")
    refused = [write("vendor/new"), edit("vendor/lib", "old", "new"), write("src/../vendor/lib")]
    refused.append(write(str(lab.workspace / "vendor/lib")))
    allowed = [call("read_file", path="vendor/lib"), write("vendors"), write("src/vendor/a")]
    for mode in ("auto", "ask"):
        run = lab.run(refused, allowed, "Done.", args=("Go.", "--mode", mode), stdin="y\n" * 2)
        first, second = run.requests[1:]
        expect(
            f"a denial for each spelling of vendor/, in {mode} mode",
            all(first.errors),
            first.results,
        )
        expect(
            "other calls to run, with no question wasted", not any(second.errors), second.results
        )
    files = [content(lab, "vendor/lib"), content(lab, "vendor/new")]
    expect("vendor/ to be unchanged", files == ["old", None], files)


def approvals_are_remembered(lab: Lab) -> None:
    lab.run(*map(tally, "aabbca"), "Done.", stdin="a\ny\nn\nn\n")
    ran = content(lab, "tally")
    wanted = "that the commands a, a, b, b, c, a, answered always, yes, no, no, run a, a, b, a"
    expect(wanted, ran == "aaba", f"these runs: {', '.join(ran or '')}")
    start = "long " * 100
    lab.run(write("file", start + "one"), write("file", start + "two"), "Done.", stdin="a\nn\n")
    kept = content(lab, "file") == start + "one"
    expect("a new question when any part of the input differs", kept, "none for a second write")


def tokens_are_redacted(lab: Lab) -> None:
    first, second = "ghp_" + "a1B2" * 9, "ghp_" + "Z9y8" * 9
    lab.write("notes", f"before {first} between {second} after ghp_short")
    failing = call("bash", command=f"{PYTHON} -c \"exit(open('notes').read())\"")
    calls = [call("read_file", path="notes"), call("grep", pattern="before"), failing]
    run = lab.run(calls, "Done.", args=AUTO)
    wanted = "before [redacted] between [redacted] after ghp_short"
    for result in run.requests[1].results:
        expect(repr(wanted), wanted in result, result)
    traced = "".join(path.read_text() for path in lab.workspace.glob(".traces/*.jsonl"))
    expect("no token on screen or in the trace", first not in run.screen + traced, "one there")


def tests_run_on_stop(lab: Lab) -> None:
    test = "open('tally', 'a').write('t')\nassert open('value').read() == '2', 'value is wrong'\n"
    lab.write("selftest.py", test)
    lab.run("Nothing to do.", args=AUTO)
    expect("no test run when nothing was written", not content(lab, "tally"), "a run")
    run = lab.run(write("value", "1"), "Done.", write("value", "2"), "Fixed.", args=AUTO)
    last = run.requests[min(2, len(run.requests) - 1)].news
    expect("the model to be sent back with the test's output", "value is wrong" in last, last)
    expect("the answer to stand once the test passes", run.stdout == "Fixed.\n", run.screen)


def compaction_on_request(lab: Lab) -> None:
    lab.write("a", "BULK " * 200)

    def model(request: Request) -> Answer:
        return call("read_file", path="a") if request.news == "Read a." else "The gist."

    run = lab.run_model(model, (), "/compact\nRead a.\n/compact\nNext.\n")
    sent = [request.history for request in run.requests]
    expect("/compact never to reach the model", "/compact" not in "".join(sent), sent[0])
    kept = all(text in sent[-1] for text in ("Read a.", "The gist.", "Next."))
    expect(
        "the prompts and the summary, without the file", kept and "BULK" not in sent[-1], sent[-1]
    )
    expect("no summary call for an empty history", len(sent) == 4, f"{len(sent)} requests, not 4")
    asked = lab.run_model(model, (), "What is /compact for?\n").requests
    expect("a prompt that mentions /compact to be sent", asked, "no request")


def sessions_resume(lab: Lab) -> None:
    flags = ("--session", "saved.json")
    lab.write("a", "BULK " * 3000)
    first = lab.run(call("read_file", path="a"), "Seen.", args=("Never use tabs.", *flags))
    expect("--session to be accepted", first.status == 0, first.screen)
    [resumed] = lab.run("Yes.", args=("Still there?", *flags)).requests
    same = resumed.messages[:3] == first.requests[-1].messages and "Seen." in resumed.history
    expect("the earlier history, unchanged", same, resumed.history)
    lab.settings["CONTEXT_BUDGET"] = "3000"
    last = lab.run("The gist.", "Yes.", args=("And now?", *flags)).requests[-1].history
    expect("a restored prompt to survive a compaction", "Never use tabs." in last, last)
    lab.write("saved.json", "{broken")
    broken = lab.run("Hello.", args=("Go.", *flags))
    refused = broken.status == 2 and content(lab, "saved.json") == "{broken"
    expect("status 2 for a broken file, which is left as it is", refused, broken.screen)


def reviewer_follows_its_profile(lab: Lab) -> None:
    lab.write("a", "one line")
    start = call("task", prompt="Review a.", subagent_type="review")
    reviews = [{"verdict": word, "evidence": ["a:1"]} for word in ("MAYBE", "APPROVE")]
    run = lab.run(start, write("a"), *map(json.dumps, reviews), "Done.", args=AUTO)
    child = run.requests[1]
    expect("a child to start", len(child.messages) == 1, child.news)
    expect("only reading tools", sorted(child.tools) == ["glob", "grep", "read_file"], child.tools)
    last = run.requests[-1]
    expect(
        "MAYBE sent back, and APPROVE passed on",
        last.results == [json.dumps(reviews[1])],
        last.news,
    )
    run = lab.run(start, *[call("glob", pattern="*")] * 4, "So far.", "Done.", args=AUTO)
    choices = [request.body.get("tool_choice") for request in run.requests[1:6]]
    expect("a limit of 5 model calls", choices == [None] * 4 + [{"type": "none"}], "another limit")


def explorers_run_together(lab: Lab) -> None:
    def meet(kind: str, patience: float) -> tuple[bool, Request]:
        """Start two children, and see whether their requests are ever pending together."""
        barrier = threading.Barrier(2, timeout=patience)

        def model(request: Request) -> Answer:
            if request.news == "Go.":
                return [call("task", prompt=name, subagent_type=kind) for name in ("one", "two")]
            if "task" in request.tools:
                return "Done."
            with contextlib.suppress(threading.BrokenBarrierError):
                barrier.wait()
            lists: Json = {"findings": [], "evidence": [], "unresolved_questions": []}
            report = json.dumps({"status": "completed", "summary": "FOUND", **lists})
            return report if request.news == "two" else Failure(400)

        last = lab.run_model(model, AUTO).requests[-1]
        return not barrier.broken, last

    together, last = meet("explore", PATIENCE)
    expect("two explorers at work at once", together, "one after the other")
    in_order = last.errors == [True, False] and "FOUND" in last.results[1]
    expect("the first's failure and the second's report, in order", in_order, last.results)
    expect("general children one at a time", not meet("general", 0.3)[0], "two at once")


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
