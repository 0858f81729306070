import json

from classroom.checks import call, expect, expect_error, write
from classroom.harness import YES, Lab
from classroom.standin.messages import Answer, Request, Steps
from classroom.standin.rules import plain_text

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
    told = json.dumps(child.body)
    missing = [word for word in ("verdict", "APPROVE", "REJECT", "evidence") if word not in told]
    expect("the reviewer to be told its format", not missing, f"no word of {', '.join(missing)}")


def check_a_right_report_reaches_the_parent(lab: Lab) -> None:
    lab.write("a", "one line")
    explore = call("task", prompt="Look at a.", subagent_type="explore")
    run = lab.run(START, report("APPROVE"), START, report("REJECT"), explore, "Done.")
    for index, verdict in ((2, "APPROVE"), (4, "REJECT")):
        after = run.requests[index]
        has_report = after.errors == [False] and verdict in after.news and "a:1" in after.news
        expect(f"the result {report(verdict)}", has_report, after.news)
    is_intact = "unresolved_questions" in json.dumps(run.requests[5].body)
    expect("an explorer to be told its own format, as before", is_intact, run.requests[5].news)


def check_a_wrong_report_goes_back_to_the_reviewer(lab: Lab) -> None:
    lab.write("a", "one line")
    wrong = [report("MAYBE"), '{"verdict": "APPROVE"}', '{"verdict": "APPROVE", "evidence": "a:1"}']
    wrong += ['{"evidence": ["a:1"]}', '{"verdict": "APPROVE", "evidence": [12]}']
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

    requests = [request for request in lab.run_model(model).requests if "task" not in request.tools]
    count = len(requests)
    asks_for_notes = count == 6 and plain_text(requests[-1].new_blocks)
    expect("5 requests from a reviewer that never answers", count == 5 or asks_for_notes, count)
