"""Scripted models and replies, for tests of compaction and of children."""

import itertools
import json

from classroom.exchange import call
from tests.helpers.support import read

TASK = call("task", prompt="Job.")
EXPLORE = call("task", prompt="Look.", subagent_type="explore")
GATE = ["--enable-verification-agent"]


def report(**changes):
    fields = {"status": "completed", "summary": "Found.", "findings": [], "evidence": []}
    return json.dumps(fields | {"unresolved_questions": []} | changes, indent=1)


def verdict(word):
    return json.dumps({"verdict": word, "reasons": ["My reason."], "findings": [], "evidence": []})


def wants_summary(request):
    return "Summarise the work" in request.news


def reader(lab, files, summary=None, start="Go."):
    """A model that reads 4 KB files from the prompt `start` on, and says Ok to any other."""
    for n in range(files):
        lab.write(f"f{n}", f"<file {n}>" + "text " * 800 + f"</file {n}>")
    left, count, started = list(range(files)), itertools.count(1), []

    def model(request):
        if wants_summary(request):
            return f"<summary {next(count)}>" if summary is None else summary
        started.extend([True] * (start in request.news))
        return read(f"f{left.pop(0)}") if started and left else "Ok."

    return model


def compacted(run):
    return [each for each in run.requests[1:] if len(each.messages) == 1]
