"""What the tests of several features need."""

import json
import os
import signal
import sys
import time
from contextlib import contextmanager

import pytest

from classroom.checks import call
from classroom.harness import YES
from classroom.standin.messages import Failure, Reply, as_reply
from classroom.standin.rules import plain_text
from tests.commands import with_code

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
OVERLOADED = [Failure(529, "Overloaded")] * 3  # the SDK tries three times
VERIFY = "--enable-verification-agent"


def bash(command):
    return call("bash", command=command)


def touch(name):
    return bash(f"echo ran > {name}")


def task(prompt="Look around.", **options):
    return call("task", prompt=prompt, **options)


def explore(prompt="Look around.", **options):
    return task(prompt, subagent_type="explore", **options)


def report(**changes):
    fields = {"status": "completed", "summary": "It is in a.txt.", "findings": ["one"]}
    fields |= {"evidence": ["a.txt:1"], "unresolved_questions": []}
    return json.dumps(fields | changes)


def verdict(word, reason="I read it."):
    return json.dumps({"verdict": word, "reasons": [reason], "findings": [], "evidence": []})


def cut_off(answer, reason="max_tokens"):
    return Reply(as_reply(answer).content, stop_reason=reason)


def costing(answer, **tokens):
    """The answer, with the usage that the server reports for it."""
    usage = {f"{name}_tokens": count for name, count in tokens.items()}
    return Reply(as_reply(answer).content, usage={"input_tokens": 0, "output_tokens": 0} | usage)


def filling(answer):
    """The answer, and the news that the history is past the default budget."""
    return costing(answer, cache_read_input=130_000)


def asks_for_summary(request):
    return "Summarise" in request.news


def users_text(request):
    """What came after the last reply, outside any result."""
    return plain_text(request.new_blocks)


def use(lab, *calls):
    """Make the calls in one reply, allow them all, and return the request with their results."""
    return lab.run(list(calls), "Done.", stdin=YES).requests[1]


def converse(lab, lines, *steps, flags=()):
    """The lines are what the user types: prompts, and answers to questions."""
    return lab.run(*steps, args=flags, stdin="".join(f"{line}\n" for line in lines))


def add_code(lab, code):
    lab.file.write_text(with_code(lab.file.read_text("utf-8"), code), "utf-8")


def ctrl_c(lab):
    """A step in a script: the user presses Ctrl-C while the agent waits for this reply."""

    def step(request):
        os.kill(lab.pid, signal.SIGINT)
        return "Too late."

    return step


def names_in(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".traces")


def traces(lab):
    """The records of each trace, with the parent's first."""
    files = sorted(lab.workspace.glob(".traces/*.jsonl"))
    found = [[json.loads(line) for line in file.read_text().splitlines()] for file in files]
    return sorted(found, key=lambda records: bool(records[0].get("parent_session_id")))


def events(records, name):
    return [record for record in records if record["event"] == name]


def eventually(condition):
    """Wait for another process. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + 20
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


# More output than a pipe holds. So when this returns, the agent is watching the command.
UNTIL_WATCHED = "head -c 200000 /dev/zero"
HOLD_LIFELINE = "exec 3> lifeline; echo held >&3"


@contextmanager
def lifeline(lab):
    """Yield a check that a command which ran HOLD_LIFELINE has ended, with all that it started.

    A process id would not do, because in a container an ended process may keep its id.
    """
    os.mkfifo(lab.workspace / "lifeline")
    descriptor = os.open(lab.workspace / "lifeline", os.O_RDONLY | os.O_NONBLOCK)
    with open(descriptor, "rb", buffering=0) as pipe:
        yield lambda: pipe.read(100) == b"held\n" and eventually(lambda: pipe.read(1) == b"")
