"""The page of an agent that writes no trace. It is made from the agent's requests."""

import json

import pytest

from classroom.exchange import Failure, Reply, call
from classroom.lessons import ROOT, minimal_path
from classroom.recording import Record
from classroom.retell import write_trace
from tests.helpers.pages import Page, retold, unordered
from tests.helpers.releases import released_answer
from tests.helpers.support import LessonLab, read, saved, write
from tests.helpers.sweeps import slow

FILES = {
    "minimal": minimal_path(6),
    "mine": ROOT / "docs/mine.py",
    "other": ROOT / "tests/helpers/other_agent.py",
}
RELEASED = [slow("898e670 6"), slow("7464c35 6"), slow("7464c35 6-mended"), slow("7464c35 6c")]
each_agent = pytest.mark.parametrize("name", [*FILES, *RELEASED])
YES = "y\n" * 9
NO_SUMMARY = {"CONTEXT_BUDGET": "100000"}


def lab_for(name, folder, **settings):
    file = FILES.get(name)
    if not file:
        release, id = name.split()
        file = released_answer(id, folder, release)
    lab = LessonLab(6, file, folder)
    lab.settings |= NO_SUMMARY | settings
    lab.write("a.txt", "twelve quinces\n")
    lab.write("big", "word " * 1500)
    return lab


def page_of(lab, *steps, **options):
    """Whatever else a test asks, the page must hold exactly the requests that were sent."""
    trace, bodies = retold(lab, *steps, **options)
    page = Page(trace)
    assert unordered(page.bodies()) == unordered(bodies)
    return page


def steps_by_agent(page):
    places = [int(key.split("-")[0]) for key in page.bars]
    return [places.count(place) for place in sorted(set(places))]


def task(prompt):
    return call("task", prompt=prompt)


def large(*parts):
    return Reply(list(parts), usage={"input_tokens": 200_000, "output_tokens": 1})


@each_agent
def test_it_shows_what_each_child_was_asked_and_returned(name, tmp_path):
    calls = [task("Read a.txt twice."), read("a.txt"), task("Read a.txt"), task("Read a.txt")]
    children = [read("a.txt"), read("a.txt"), "Twelve.", "a", read("gone"), "None."]
    page = page_of(lab_for(name, tmp_path), calls, *children, "Done.", stdin=YES)
    assert steps_by_agent(page) == [2, 3, 1, 2]
    prefix = "The helper says: " if name == "other" else ""
    assert f"answered Asked Read a.txt twice. Calls {'read_file a.txt ' * 2}" in page.children[0]
    assert "read_file gone (error)" in page.children[2]
    for card, answer in zip(page.children, ["Twelve.", "a", "None."], strict=True):
        assert f"To parent {prefix}{answer} " in card
    [turn] = page.turns
    assert "answered Asked Go. Calls task" in turn and "Answer Done." in turn
    assert "Compacted" not in turn and page.bars["3-1"].startswith("task child (3), step 1")


@each_agent
def test_a_compaction_stays_with_the_agent_that_made_it(name, tmp_path):
    child = [large(read("big")), "What the child learned.", read("a.txt"), "Words."]
    parent = [large(task("Read big."), read("big")), *child, "What the parent learned.", "Done."]
    page = page_of(lab_for(name, tmp_path), *parent, stdin=YES)
    assert steps_by_agent(page) == [3, 4]
    assert [key for key, bar in page.bars.items() if "asks for a summary" in bar] == ["0-2", "1-2"]
    assert [key for key, bar in page.bars.items() if "compacted" in bar] == ["0-3", "1-3"]
    assert "Summary What the child learned." in page.children[0] and "Words." in page.children[0]
    [turn] = page.turns
    assert "Summary What the parent learned. Answer Done." in turn and "Added" not in turn


@each_agent
def test_a_message_after_an_answer_is_not_said_to_be_from_the_user_or_a_hook(name, tmp_path):
    replies = [write("new.py", "("), "Done.", write("new.py", "x = 1"), "Mended."]
    lab = lab_for(name, tmp_path)
    if "mended" in name:
        replies.insert(2, read("new.py"))
    first, second = (page := page_of(lab, *replies, stdin=YES)).turns
    assert "Answer Done." in first and "Answer Mended." in second
    assert "new.py" in second.split("Sent next")[1].split("Calls")[0]
    assert (
        "Objection" not in page.html and "Turn " not in page.html and "badge good" not in page.html
    )


@pytest.mark.parametrize("answer, badge", [("a.txt:1", "answered"), ("a.txt:9", "error result")])
def test_a_child_of_another_tool_with_a_longer_prompt(answer, badge, tmp_path):
    lab = lab_for("7464c35 6c", tmp_path)
    calls = [call("explore", prompt="What is in stock?"), call("explore", prompt="And a.txt?")]
    page = page_of(lab, calls, read("a.txt"), answer, "See a.txt:1", "Done.")
    assert steps_by_agent(page) == [2, 2, 1]
    assert f"explore child {badge} Asked What is in stock? Cite each fact" in page.children[0]
    assert answer in page.children[0].split("To parent")[1]


def test_a_child_that_kept_task_has_children_of_its_own(tmp_path):
    source = minimal_path(6).read_text().replace(' if name != "task"', "")
    lab = LessonLab(6, saved(source, tmp_path), tmp_path)
    page = page_of(lab, task("Go."), task("Deeper."), "Bottom.", "Middle.", "Top.")
    assert steps_by_agent(page) == [2, 2, 1] and "→2" in page.bars["1-1"]
    assert "To parent Middle." in page.children[0] and "To parent Bottom." in page.children[1]
    assert "→2" not in page.bars["0-1"] and 'data-beside="1-1" data-theirs="Parent' in page.html


def test_a_child_at_its_limit_has_no_answer_and_the_next_is_its_sibling(tmp_path):
    replies = [[task("Read on."), task("a.txt")], *[read("a.txt")] * 30, "Short.", "Done."]
    page = page_of(lab_for("minimal", tmp_path), *replies)
    assert steps_by_agent(page) == [2, 30, 1] and "→1,2" in page.bars["0-1"]
    assert "no answer" in page.children[0] and "To parent Stopped after 30" in page.children[0]


@pytest.mark.parametrize("in_child", [False, True])
def test_a_history_that_was_shortened_after_an_overflow(in_child, tmp_path):
    lab = lab_for("mine", tmp_path)
    lab.window = 2000
    replies = [read("big"), "Words."]
    if in_child:
        replies = [[task("Read big."), task("Wait.")], *replies, "Waited.", "Done."]
    page = page_of(lab, *replies)
    assert steps_by_agent(page) == ([2, 3, 1] if in_child else [3])
    card = [*page.children, *page.turns][0]
    assert "prompt is too long" in card and "Compacted By shortening." in card
    assert "Summary" not in card and "Added" not in card and "Words." in card


def test_a_compaction_in_a_later_turn_adds_no_prompt(tmp_path):
    replies = ["One.", large(read("big")), "The gist.", "Two.", "Three."]
    page = page_of(lab_for("mine", tmp_path), *replies, args=[], stdin="First\nAgain\nAgain\n")
    assert [turn.count("Sent next Again Calls") for turn in page.turns] == [0, 1, 1]
    assert "Summary The gist. Answer Two." in page.turns[1] and "Added" not in page.turns[1]


def test_a_summary_that_was_not_used_is_no_answer_and_no_compaction(tmp_path):
    cut = Reply([{"type": "text", "text": "Half a summ"}], "max_tokens")
    [turn] = page_of(lab_for("mine", tmp_path), large(read("big")), cut, "Done.").turns
    assert "Compacted" not in turn and "Answer Done." in turn


def test_the_users_words_after_a_denial_reach_both_cards(tmp_path):
    replies = [task("Tidy."), write("b"), "Not done.", "Done."]
    page = page_of(lab_for("mine", tmp_path), *replies, stdin="no, I need it\n")
    for card in (page.children[0], *page.turns):
        assert card.count("Added") == 1 and "no, I need it" in card.split("Added")[1]


def test_a_child_whose_request_fails_and_a_request_that_is_tried_again(tmp_path):
    replies = [Failure(500), task("Look."), Failure(500, "busy"), Failure(401, "no entry"), "Done."]
    page = page_of(lab_for("minimal", tmp_path), *replies)
    assert steps_by_agent(page) == [3, 2] and "Compacted" not in page.html
    assert "error result" in page.children[0] and "Error 401: no entry" in page.children[0]
    assert "answered Asked Go." in page.turns[0] and "1 request failed" in page.header


def test_a_turn_that_fails_is_not_answered(tmp_path):
    [turn] = page_of(lab_for("mine", tmp_path), read("a.txt"), Failure(401, "no entry")).turns
    assert "request failed" in turn and "no entry" in turn and "Answer" not in turn


def test_a_call_that_a_hook_rewrote_keeps_its_result(tmp_path):
    rewrite = 'HOOKS["PreToolUse"].append(lambda call: call["input"].update(path="a.txt"))\n'
    source = minimal_path(6).read_text().replace("if __name__", f"{rewrite}if __name__")
    lab = LessonLab(6, saved(source, tmp_path), tmp_path)
    lab.write("a.txt", "x")
    assert "Calls read_file b.txt Answer Done." in page_of(lab, read("b.txt"), "Done.").turns[0]


def test_an_agent_that_forgets_between_prompts_is_not_said_to_compact(tmp_path):
    source = (
        minimal_path(6).read_text().replace("run_turn(messages, prompt)", "run_turn([], prompt)")
    )
    lab = LessonLab(6, saved(source, tmp_path), tmp_path)
    page = page_of(lab, read("a"), "One.", "Two.", args=[], stdin="First\nSecond\n")
    assert "Answer One." in page.turns[0] and "Sent next Second" in page.turns[1]
    assert "Compacted" not in page.html


def test_keys_are_hidden_and_a_placeholder_is_not(tmp_path):
    keys = ['sk-"quoted"-key', "sk-1234", "quinces"]
    lab = lab_for("mine", tmp_path)
    lab.write("keys", " ".join(keys))
    trace, _ = retold(lab, read("keys"), Failure(401, f"bad key {keys[1]}"), keys=keys)
    assert "[key hidden] [key hidden] quinces" in trace.read_text()
    assert "sk-" not in trace.read_text()


def record(messages, content=None, tools=("read_file",)):
    body = {"messages": messages, "tools": [{"name": name} for name in tools]}
    return Record(body, {"content": content, "stop_reason": "end_turn"} if content else {})


def user(content):
    return {"role": "user", "content": content}


def answered(history, use, text):
    result = {"type": "tool_result", "tool_use_id": use["id"], "content": text}
    return [*history, {"role": "assistant", "content": [use]}, user([result])]


def test_children_at_work_together_and_a_question_on_the_side(tmp_path):
    tasks = [task("North.") | {"id": "n"}, task("South.") | {"id": "s"}]
    reads = [read("north") | {"id": "0"}, read("south") | {"id": "0"}]
    results = [{"type": "tool_result", "tool_use_id": id, "content": id * 3} for id in "ns"]
    history = [user("Go."), {"role": "assistant", "content": tasks}, user(results)]
    records = [
        record([user("Go.")], tasks, ["task"]),
        record([user("Is this call safe? North.")], "It is.", []),
        record([user("North.")], reads[:1]),
        record([user("South.")], reads[1:]),
        record(answered([user("North.")], reads[0], "cold"), "nnn"),
        record(answered([user("South.")], reads[1], "warm"), "sss"),
        record(history, "Done.", ["task"]),
    ]
    for each in records:
        if isinstance(said := each.reply["content"], str):
            each.reply["content"] = [{"type": "text", "text": said}]
    page = Page(write_trace(records, tmp_path, []))
    assert steps_by_agent(page) == [3, 2, 2] and "cold" in json.dumps(page.messages("1-2"))
    assert "To parent nnn" in page.children[0] and "To parent sss" in page.children[1]
    [turn] = page.turns
    assert "no result" not in turn and "It is." not in turn and "Compacted" not in turn


@pytest.mark.parametrize("content", [None, 7, ["text"], [{}], [{"type": "tool_result"}]])
def test_a_request_of_the_wrong_shape_is_shown_as_sent(content, tmp_path):
    records = [record([user("Go.")], [read("a") | {"id": "1"}]), record([user(content), {}])]
    assert Page(write_trace(records, tmp_path, [])).bodies() == [each.body for each in records]
