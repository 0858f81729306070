import threading
import time

from classroom.checks import content, expect, tally
from classroom.harness import Lab
from classroom.standin.messages import Reply, as_reply

PATIENCE = 5  # seconds to wait for what a right answer does at once


def check_replies_are_streamed(lab: Lab) -> None:
    shown_early = threading.Event()

    def watch_the_screen() -> None:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline and "First" not in lab.screen():
            time.sleep(0.01)
        if "First" in lab.screen():
            shown_early.set()

    answer = as_reply("First half, \x1b[2Jthe rest.")
    answer.midway = watch_the_screen
    run = lab.run(tally("a"), answer)
    streamed = [request.body.get("stream", False) for request in run.requests]
    expect("two streamed requests", streamed == [True, True], f"stream={streamed}")
    expect("text on screen before the reply ended", shown_early.is_set(), "text only afterwards")
    for piece in ("First half", "the rest."):
        expect("each piece of text on stderr", piece in run.stderr, repr(run.stderr[-200:]))
        expect("the whole answer on stdout, once", run.stdout.count(piece) == 1, repr(run.stdout))
    expect("no escape code on the screen", "\x1b" not in run.screen, repr(run.screen))


def check_a_reply_that_is_cut_off_runs_nothing(lab: Lab) -> None:
    lab.run(Reply([tally("a")], "max_tokens"))
    expect("its call not to run", content(lab, "tally") is None, "a run")
