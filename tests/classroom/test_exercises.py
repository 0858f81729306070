"""Each starter fails, each solution passes, and wrong answers fail for the right reason."""

import pytest

from classroom.grading.exercise import OURS, Exercise
from tests.commands import edited, verdict_on

IDS = sorted(path.stem for path in OURS.glob("*.md"))
CORE = ["1a", "2a", "3a", "4a", "5a", "6a", "6c"]
VENDOR = 'file.is_relative_to(resolve("vendor"))'
REDACT = 're.sub("ghp_'
OVERFLOW = 'if "prompt is too long" not in str(error):'

# An exercise, words from its verdict, and edits to its solution.
# fmt: off
WRONG = [
    ("1", "has no tool_result", "for call in calls]", "for call in calls[:1]]"),
    ("1", "the answer 'All well.' on the screen",
        "   return text\n        s", '   return ""\n        s'),
    ("2", "../project-old/out.txt", "not file.is_relative_to(WORKSPACE):",
        "not str(file).startswith(str(WORKSPACE)):"),
    ("3", "bash not to run", 'answer.lower() in ("y", "yes")', '"y" in answer'),
    ("3", "write_file not to run", '"glob", "grep"}', '"write_file"}'),
    ("4", "a second answer", "OBJECTIONS = 3", "OBJECTIONS = 1"),
    ("4", "within 100 requests", "IONS = 3", "IONS = 300", "int = 100 ", "int = 300 "),
    ("5", "a request for a summary", ', "cache_read_input")', ")"),
    ("5", "the prompt, word for word", r"task:\n{prompt}", "task"),
    ("6", "only its prompt", '"content": prompt}]', '"content": f"{MAIN.prompts} {prompt}"}]'),
    ("6", "calls a, b and e to run", "child.mode = MAIN.mode", 'child.mode = "auto"'),
    ("1a", "got a, a, b;", "[-3:] == [command, command, command]", ".count(command) > 2"),
    ("1a", "got a, b, a;", "[-3:] == [command, command, command]", "[-2:] == [command, command]"),
    ("1a", "the word 'repeat'", "do not repeat this", "stop running this"),
    ("1b", "no escape code", 'show(piece, end="")', 'print(piece, file=sys.stderr)'),
    ("1b", "its call not to run", '("end_turn", ', '("end_turn", "max_tokens", '),
    ("2a", "when the destination exists", "if new.exists():", "if False:"),
    ("2a", "no new file or folder", "if not old.is_file():", "if False:"),
    ("2a", "the same bytes", "old.rename(new)", "new.write_text(old.read_text()), old.unlink()"),
    ("2b", "after a command changed", "KNOWN.get(file) != data", "file not in KNOWN"),
    ("3a", "src/../vendor/b", VENDOR, 'call["input"]["path"].startswith("vendor/")'),
    ("3a", "src/vendor/a to work", VENDOR, '"vendor" in file.parts'),
    ("3a", "in auto mode", VENDOR, f'{VENDOR} and agent.mode == "ask"'),
    ("3b", "got A, A, B, B, C, A", ', "input": call["input"]}', "}"),
    ("4a", "an error result is redacted", REDACT, f'None if result["is_error"] else {REDACT}'),
    ("4a", "after ghp_short", "{36}", "+"),
    ("4b", "selftest.py not to run", ' if not call["result"]["is_error"]}', "}"),
    ("5a", "a longer line", 'prompt == "/compact"', 'prompt.startswith("/compact")'),
    ("5a", "one summary; got 0", "compact(messages, MAIN)", "messages.clear()"),
    ("5b", "to keep the prompt", 'list(state["prompts"])', "[]"),
    ("5c", "after an error about credit", OVERFLOW, "if False:"),
    ("5c", "an earlier prompt", r'+ "\n".join(agent.prompts)', "+ agent.prompts[-1]"),
    ("3b", "several approvals", ".append(without_id)", "[:] = [without_id]"),
    ("4b", "got 0 runs", ' or "edit_file" in succeeded', ""),
    ("4b", "got 2 runs", "    agent.work = []\n", ""),
    ("5b", "saved at once", "        file.touch()\n        overwrite(file, ",
        "        import atexit\n        atexit.register(file.write_bytes, "),
    ("6a", 'objection to {"evidence"', '"REJECT"]', '"REJECT"] = "REJECT"'),
    ("6a", "to name the kind", 'Literal["general", "explore", "review"]', "str",
        "`review` only", "It"),
    ("6b", "before an explorer starts", "starts_explorer(call) for call in calls)",
        'starts_explorer(call) for call in calls if call["name"] == "task")'),
    ("6a", "got 12 requests", "    max_steps=5,\n", ""),
    ("6a", "MAYBE", 'Literal["APPROVE", "REJECT"]', "str"),
    ("6b", "a general child to run alone", "not all(starts", "not any(starts"),
    ("6c", "a line past the end is refused", "cited <= count", "cited <= count + 1"),
    ("6c", "the last line are accepted", "cited <= count", "cited < count"),
    ("6c", "line 0 is refused", "1 <= cited", "0 <= cited"),
    ("6c", "to name lost.py:12", "join(wrong)", "join(wrong[:1])"),
    ("6c", "no citation", "if not citations:", "if False:"),
    ("6c", "the user is not asked", 'READ_ONLY_TOOLS.add("explore")', ""),
    ("6c", "not blamed", "work=[])", "work=list(MAIN.work))"),
    ("6c", "a number before each line", r'f"{line_number}\t{line}"', "line"),
    ("6c", "told to cite", " Cite each fact as path:line,", ""),
    ("6c", "offered only read_file", ": read_file}", ': read_file, "grep": grep}'),
]
# fmt: on


def slow_unless(is_quick, *values):
    return pytest.param(*values, marks=[] if is_quick else [pytest.mark.exhaustive])


@pytest.mark.parametrize("id", [slow_unless(id == "1a", id) for id in IDS])
def test_a_starter_fails(id, tmp_path):
    verdict = verdict_on(id, Exercise.load(id).starter(), tmp_path)
    assert verdict.result == "fail"
    assert verdict.check.startswith(f"lesson {id},") == id.isdigit()


@pytest.mark.parametrize("id", [slow_unless(id in ("6", "1a"), id) for id in IDS])
def test_a_solution_passes(id, tmp_path):
    verdict = verdict_on(id, Exercise.load(id).solution(), tmp_path)
    assert (verdict.result, verdict.problem) == ("pass", "")


@pytest.mark.parametrize("case", [slow_unless(case[0] == "1a", case) for case in WRONG], ids=str)
def test_a_wrong_answer_fails_and_is_told_why(case, tmp_path):
    id, words, *edits = case
    verdict = verdict_on(id, edited(Exercise.load(id).solution(), *edits), tmp_path)
    assert verdict.result == "fail"
    assert words in f"{verdict.check}: {verdict.problem};"


@pytest.mark.parametrize("id", CORE)
def test_a_core_exercise_has_two_wrong_answers_here(id):
    assert sum(case[0] == id for case in WRONG) >= 2
