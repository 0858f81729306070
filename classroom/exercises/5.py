import json
import re

from classroom.checks import expect, expect_answer, read
from classroom.harness import YES, Lab
from classroom.standin.messages import Model, Reply, Request, Steps

BUDGET = 50_000
PROMPT = "Look after the orchard."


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


def says_more(request: Request, usual: Request) -> bool:
    """Whether it adds anything to the usual result of a read. Any wording will do."""
    new, old = (re.sub(r"\d", "", each.system + each.news) for each in (request, usual))
    return new != old


def check_a_long_history_is_compacted(lab: Lab) -> None:
    lab.settings["CONTEXT_BUDGET"] = str(BUDGET)
    early = [reading(lab, f"{number}.txt", 0.3) for number in range(6)]
    full = reading(lab, "6.txt", 1.1)
    more = reading(lab, "7.txt", 0.3)
    steps: Steps = [*early, full, "Apples are picked.", more, full, "Pears are picked.", more]
    run = lab.run(*steps, "All well.", args=[PROMPT], stdin=YES)
    for index in range(1, 7):
        request = run.requests[index]
        is_whole = "All about 0.txt" in request.history and not says_more(request, run.requests[1])
        expect("no compaction at 30% of CONTEXT_BUDGET", is_whole, repr(request.news))
    for index, summary in [(7, "Apples are picked."), (10, "Pears are picked.")]:
        asks = says_more(run.requests[index], run.requests[1])
        expect("a request for a summary at 110% of CONTEXT_BUDGET", asks, "an ordinary request")
        has_work = "All about 0.txt" in run.requests[7].history
        expect("the request for a summary to hold the work", has_work, run.requests[7].history)
        history = run.requests[index + 1].history
        expect(f"the summary, {summary!r}, in the new history", summary in history, history)
        expect("the prompt, word for word, in the new history", PROMPT in history, history)
        has_old = "All about 0.txt" in history + run.requests[index + 2].history
        expect("the new history to replace the old", not has_old, "the oldest result still in it")
    expect_answer(run, "All well.", after=13)
