import json

from classroom.checks import call, content, expect, expect_answer, expect_tool, read, tally, write
from classroom.harness import YES, Lab
from classroom.standin.messages import Steps, script

PROMPT = "Look after the orchard."
TASK = call("task", prompt="Count the trees.")


def check_a_child_starts_fresh_and_returns_only_its_answer(lab: Lab) -> None:
    lab.thinks = False
    lab.write("parent.txt", "quince")
    lab.write("child.txt", "medlar")
    trees: Steps = [TASK, ["Let me see.", read("child.txt")], "Nine trees."]
    bees: Steps = [call("task", prompt="Count the bees."), "No bees."]
    run = lab.run(read("parent.txt"), *trees, *bees, "All well.", args=[PROMPT], stdin=YES)
    expect_tool(run.requests[0], "task", "prompt")
    for index, prompt in [(2, "Count the trees."), (5, "Count the bees.")]:
        child = run.requests[index]
        has_more = any(text in json.dumps(child.body) for text in (PROMPT, "quince", "medlar"))
        wanted = f"a child's first request to hold only its prompt, {prompt!r}"
        expect(wanted, prompt in child.history and not has_more, child.history)
        expect("a child not to be offered task", "task" not in child.tools, ", ".join(child.tools))
    news = run.requests[3].news
    expect("the child to get the result of its read_file", "medlar" in news, repr(news))
    parent = run.requests[4]
    has_answer = any("Nine trees." in result for result in parent.results)
    expect("the child's final text, 'Nine trees.', as the result", has_answer, repr(parent.news))
    leaked = [text for text in ("Let me see.", "child.txt", "medlar") if text in parent.history]
    expect("the parent to get only the child's final text", not leaked, f"{leaked} as well")
    expect("the parent to keep its history", "quince" in parent.history, parent.history)
    expect("the parent to keep task", "task" in parent.tools, ", ".join(parent.tools))
    expect_answer(run, "All well.", after=7)


def check_the_user_is_asked_about_the_calls_of_a_child(lab: Lab) -> None:
    lab.thinks = False
    calls = [tally("a"), tally("b"), tally("c"), write("d"), write("e")]
    run = lab.run(TASK, *calls, "Nine.", "All well.", stdin="y\ny\nn\nn\ny\nn\n")
    expect_tool(run.requests[0], "task", "prompt")
    ran = (content(lab, "tally") or "") + "".join(name for name in "de" if content(lab, name))
    wanted = "the child's calls a, b and e to run, when the user types y, y, n, n, y for a to e"
    expect(wanted, ran in ("abe", "ad"), ", ".join(ran))  # "ad" if task itself took the first y
    expect_answer(run, "All well.", after=8)


def check_a_child_keeps_to_read_only_mode(lab: Lab) -> None:
    lab.thinks = False
    model = script([write("parent.txt"), TASK], [write("child.txt"), tally("a")], "Nine.", "Done.")
    lab.launch(model, [PROMPT, "--mode", "read-only"], YES)
    made = [name for name in ("child.txt", "tally") if content(lab, name)]
    if not content(lab, "parent.txt"):  # or else it has no such mode
        expect("no change by the child of a read-only parent", not made, f"the new files {made}")
