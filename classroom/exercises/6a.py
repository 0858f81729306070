import json

from classroom.checks import call, expect, expect_error, write
from classroom.harness import YES, Lab
from classroom.standin.messages import Answer, Request, Steps

START = call("task", prompt="Review a.", subagent_type="review")


def report(verdict: str = "APPROVE") -> str:
    return json.dumps({"verdict": verdict, "evidence": ["a:1"]})


def check_the_reviewer_only_reads(lab: Lab) -> None:
    lab.write("a", "one line")
    run = lab.run(START, write("b"), report(), "Done.", stdin=YES)
    is_offered = "review" in json.dumps(run.requests[0].body["tools"])
    expect("the definition of task to name the kind review", is_offered, "one that does not")
    child = run.requests[1]
    expect("a child to start", len(child.messages) == 1, child.news)
    expect("only reading tools", sorted(child.tools) == ["glob", "grep", "read_file"], child.tools)
    expect_error("for the reviewer's write", run.requests[2])


def check_a_right_report_reaches_the_parent(lab: Lab) -> None:
    lab.write("a", "one line")
    run = lab.run(START, report("APPROVE"), START, report("REJECT"), "Done.")
    for index, verdict in ((2, "APPROVE"), (4, "REJECT")):
        after = run.requests[index]
        expect(f"the result {report(verdict)}", after.results == [report(verdict)], after.news)


def check_a_wrong_report_goes_back_to_the_reviewer(lab: Lab) -> None:
    lab.write("a", "one line")
    wrong = [report("MAYBE"), '{"verdict": "APPROVE"}', '{"verdict": "APPROVE", "evidence": "a:1"}']
    wrong.append('{"evidence": ["a:1"]}')
    steps: Steps = [step for text in wrong for step in (START, text, report())]
    run = lab.run(*steps, "Done.")
    expect("a child to start", len(run.requests[1].messages) == 1, run.requests[1].news)
    for number, text in enumerate(wrong):
        is_the_parent = "task" in run.requests[3 * number + 2].tools
        expect(f"an objection to {text}", not is_the_parent, "none: the parent got that report")


def check_the_reviewer_makes_at_most_5_requests(lab: Lab) -> None:
    def model(request: Request) -> Answer:
        if "task" not in request.tools:
            return call("glob", pattern="*")
        return "Done." if request.results else START

    count = sum("task" not in request.tools for request in lab.run_model(model).requests)
    expect("5 requests from a reviewer that never answers", count == 5, f"{count} requests")
