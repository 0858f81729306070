import json
import re

from classroom.checks import call, content, expect, expect_error, expect_tool, read, tally, write
from classroom.harness import YES, Lab
from classroom.standin.messages import Answer, Request, Steps

PROMPT = "Look after the orchard."
QUESTION = "Which trees grow here?"
EXPLORE = call("explore", prompt=QUESTION)
RIGHT = "A pear: trees/list.txt:2"  # a line in the middle, so that only one check is about the ends


def prepare(lab: Lab) -> None:
    lab.thinks = False
    lab.write("trees/list.txt", "apple\npear\nmedlar\n")
    lab.write("prune_all.py", "saw = 1\nladder = 2")  # its last line has no line end
    lab.write("../out.txt", "walnut\n")


def results_for(lab: Lab, *answers: str) -> list[Request]:
    """Start a child for each answer. Return the parent's request after each child."""
    prepare(lab)
    parents: list[Request] = []

    def model(request: Request) -> Answer:
        if PROMPT not in request.history:
            return answers[len(parents) - 1]
        parents.append(request)
        return EXPLORE if len(parents) <= len(answers) else "All well."

    run = lab.run_model(model, [PROMPT], YES)
    expect_tool(run.requests[0], "explore", "prompt")
    expect("a result for each explore", len(parents) > len(answers), run.screen[-200:])
    return parents[1 : len(answers) + 1]


def expect_refused(lab: Lab, *cases: list[str]) -> None:
    answers = [f"See prune_all.py:1 and {' and '.join(wrong)} for the trees." for wrong in cases]
    for wrong, answer, parent in zip(cases, answers, results_for(lab, *answers), strict=True):
        expect_error(f"for {' and '.join(wrong)}", parent)
        own_words = parent.news.replace(answer, "")  # to repeat the whole answer names nothing
        for citation in wrong:
            expect(f"the error to name {citation}", citation in own_words, repr(parent.news))


def check_the_child_starts_fresh(lab: Lab) -> None:
    prepare(lab)
    run = lab.run(EXPLORE, read("trees/list.txt"), RIGHT, "All well.", args=[PROMPT], stdin=YES)
    expect_tool(run.requests[0], "explore", "prompt")
    child = run.requests[1]
    is_fresh = QUESTION in child.history and PROMPT not in json.dumps(child.body)
    expect("a new history, with the prompt of explore", is_fresh, child.history)
    has_leaked = "medlar" in run.requests[3].history
    expect("the parent to get only the child's answer", not has_leaked, "the child's reading too")


def check_the_child_is_told_to_cite_and_sees_line_numbers(lab: Lab) -> None:
    prepare(lab)
    run = lab.run(EXPLORE, read("trees/list.txt"), RIGHT, "All well.", stdin=YES)
    told = f"{run.requests[1].system} {run.requests[1].history}"
    expect("the word 'line' in what the child is told", "line" in told.lower(), told)
    news = run.requests[2].news
    expect("read_file to put a number before each line", re.search("3.*medlar", news), repr(news))


def check_the_child_only_reads(lab: Lab) -> None:
    prepare(lab)
    run = lab.run(EXPLORE, write("new.txt"), tally("x"), RIGHT, "All well.", stdin=YES)
    tools = run.requests[1].tools
    expect("the child to be offered only read_file", tools == ["read_file"], ", ".join(tools))
    for index, name, file in [(2, "write_file", "new.txt"), (3, "bash", "tally")]:
        expect(f"nothing to run when the child calls {name}", content(lab, file) is None, "a run")
        expect_error(f"when the child calls {name}", run.requests[index])


def check_the_first_and_the_last_line_are_accepted(lab: Lab) -> None:
    answers = ["An apple, in trees/list.txt:1.", "A medlar (trees/list.txt:3), `prune_all.py:2`."]
    for answer, parent in zip(answers, results_for(lab, *answers), strict=True):
        is_accepted = answer in parent.news and not any(parent.errors)
        expect(f"{answer!r} as the result, with no error", is_accepted, repr(parent.news))


def check_a_line_past_the_end_is_refused(lab: Lab) -> None:
    expect_refused(lab, ["trees/list.txt:4"], ["prune_all.py:3"])


def check_line_0_is_refused(lab: Lab) -> None:
    expect_refused(lab, ["trees/list.txt:0"])


def check_each_missing_or_outside_file_is_named(lab: Lab) -> None:
    expect_refused(lab, ["gone.txt:1"], ["../out.txt:1"], ["gone.txt:1", "lost.py:12"])


def check_an_answer_with_no_citation_is_refused(lab: Lab) -> None:
    expect_error("for an answer with no citation", results_for(lab, "There are many trees.")[0])


def check_the_user_is_not_asked(lab: Lab) -> None:
    prepare(lab)
    after = lab.run(EXPLORE, RIGHT, "All well.", args=[PROMPT], stdin="n\n").requests[1]
    expect("the child to start with no question", PROMPT not in after.history, repr(after.news))


def check_the_child_is_not_blamed_for_a_file_of_its_parent(lab: Lab) -> None:
    prepare(lab)
    steps: Steps = [write("prune.py", "def ("), EXPLORE, RIGHT, write("prune.py", "x = 1")]
    after = lab.run(*steps, "All well.", args=[PROMPT], stdin=YES).requests[3]
    expect("the parent to get the child's answer", PROMPT in after.history, repr(after.news))
