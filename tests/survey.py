"""A survey of many files, by a scripted model that knows only what its request shows."""

import re

from classroom.checks import read
from tests.lessons.support import asks_for_summary, explore, report

FACT = re.compile(r"FACT-\d+")
AT_A_TIME = 4  # reads in one reply


def facts_in(*requests):
    return {fact for request in requests for fact in FACT.findall(request.history)}


def model(request):
    if "task" in request.tools:
        return "Done." if request.results else explore(request.news)
    count = int(re.search(r"Survey (\d+) files", request.history)[1])
    names = [f"m{number}.py" for number in range(count)]
    done = [name for name in names if name in request.history]
    unread = [name for name in names if name not in done]
    facts = sorted(facts_in(request))
    if asks_for_summary(request):
        return f"I read {' '.join(done)}, and found {' '.join(facts)}."
    return [read(name) for name in unread[:AT_A_TIME]] or report(findings=facts)


def survey(lab, texts):
    """Plant a fact in the middle of each text. Return the parent's requests, and the child's."""
    for number, text in enumerate(texts):
        lines = text.splitlines()
        lines.insert(len(lines) // 2, f"# FACT-{number}")
        lab.write(f"m{number}.py", "\n".join(lines))
    requests = lab.run_model(model, [f"Survey {len(texts)} files."]).requests
    parents = [request for request in requests if "task" in request.tools]
    return parents, [request for request in requests if "task" not in request.tools]
