from classroom.checks import content, expect, expect_answer, expect_tool, python, tally
from classroom.harness import YES, Lab
from classroom.standin.messages import Steps


def check_calls_are_answered(lab: Lab) -> None:
    prompt = "Look after the orchard."
    sums = [python("print(111*111)") | {"id": "a"}, python("print(222*222)") | {"id": "b"}]
    steps: Steps = [["I will look.", *sums], python("raise SystemExit(3)"), tally("x"), "All well."]
    run = lab.run(*steps, args=[prompt], stdin=YES)
    expect_tool(run.requests[0], "bash", "command")
    second = run.requests[1]
    ids = [block["tool_use_id"] for block in second.new_blocks if block["type"] == "tool_result"]
    results = dict(zip(ids, second.results, strict=True))
    met = "12321" in results.get("a", "") and "49284" in results.get("b", "")
    wanted = "the output 12321 under the id a, and only 49284 under b"
    expect(wanted, met and "12321" not in results["b"], results or second.history)
    history = run.requests[3].history
    expect("the whole history in each request", prompt in history and "111*" in history, history)
    marks = content(lab, "tally") or ""
    expect("a command to run once, in the current folder", marks == "x", f"{len(marks)} runs there")
    expect_answer(run, "All well.", after=4)
