from classroom.checks import call, expect, python, read
from classroom.harness import YES, Lab

FIRST = "ghp_" + "a1B2" * 9
SECOND = "ghp_" + "Z9y8" * 9


def check_tokens_are_redacted(lab: Lab) -> None:
    lab.write("notes", f"before {FIRST} between {SECOND} after ghp_short")
    run = lab.run([read("notes"), python("exit(open('notes').read())")], "Done.", stdin=YES)
    wanted = "before [redacted] between [redacted] after ghp_short"
    for case, result in zip(("read_file", "a command"), run.requests[1].results, strict=True):
        expect(f"{wanted!r} in the result of {case}", wanted in result, result)
    traced = "".join(path.read_text("utf-8") for path in lab.workspace.glob(".traces/*.jsonl"))
    for place, text in (("on the screen", run.screen), ("in the trace", traced)):
        expect(f"no token {place}", FIRST not in text, "a token, so it is redacted too late")


def check_an_error_result_is_redacted_too(lab: Lab) -> None:
    news = lab.run(call("grep", pattern=f"(?P={FIRST})"), "Done.", stdin=YES).requests[1].news
    expect("no token in the error that quotes a bad pattern", FIRST not in news, news)
