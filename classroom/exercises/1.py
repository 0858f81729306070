from classroom.checks import content, expect, expect_answer, expect_tool, python, tally
from classroom.harness import YES, Lab


def check_calls_are_answered(lab: Lab) -> None:
    prompt = "Look after the orchard."
    first = ["I will look.", python("print(6*7)") | {"id": "a"}, python("print(8*9)") | {"id": "b"}]
    run = lab.run(
        first, python("raise SystemExit(3)"), tally("x"), "All well.", args=[prompt], stdin=YES
    )
    expect_tool(run.requests[0], "bash", "command")
    second = run.requests[1]
    ids = [block["tool_use_id"] for block in second.new_blocks if block["type"] == "tool_result"]
    results = dict(zip(ids, second.results, strict=True))
    met = "42" in results.get("a", "") and "72" in results.get("b", "")
    expect("the output 42 under the id a, and 72 under b", met, results or second.history)
    history = run.requests[3].history
    expect(
        "each request to carry the whole history", prompt in history and "6*7" in history, history
    )
    marks = content(lab, "tally") or ""
    expect("a command to run once, in the current folder", marks == "x", f"{len(marks)} runs there")
    expect_answer(run, "All well.", after=4)
