"""What the READMEs show and count is true."""

import builtins
import re
import shlex

from classroom import steps
from classroom.__main__ import make_parser
from classroom.course import NAMES, ROOT, definitions, lesson_source, top

FRONT = (ROOT / "README.md").read_text(encoding="utf-8")
ALL = range(1, 7)


def snippets(text):
    return re.findall(r"(?ms)^```python\n(.*?)^```", text)


def test_readme_snippets_are_in_the_lesson(number):
    """Outside the sections that are typed, code is quoted from the part that is read."""
    typed = r"(?ms)^## (Build it|Mend it|Add a hook)$.*?(?=^## )"
    quoted = snippets(re.sub(typed, "", steps.readme(number)))
    assert [each for each in quoted if each not in top(lesson_source(number))] == []


def test_names_in_a_readme_are_in_its_lesson(number):
    text = steps.readme(number).partition("\n## Exercises")[0]
    names = re.findall(r"`@?([a-z]+_\w+|[A-Z]\w*[A-Z]\w*)`", text)
    words = set(re.findall(r"\w+", lesson_source(number) + steps.source_after(number, ALL)))
    words |= set(dir(builtins))
    assert names and set(names) <= words


def test_the_readme_gives_the_size_of_each_lesson(number):
    typed = [steps.source_after(number), steps.source_after(number, ALL)]
    texts = [*typed, top(lesson_source(number)), lesson_source(number)]
    sizes = "".join(f" {len(text.splitlines()):,} |" for text in texts)
    row = next(line for line in FRONT.splitlines() if line.startswith(f"| [{NAMES[number - 1]}]"))
    assert row.endswith(f"|{sizes}")


def test_the_main_readme_shows_the_typed_loop_and_subagent():
    loop, subagent = snippets(FRONT)
    assert loop.strip() == definitions(steps.source_after(2))["agent_loop"]
    typed = definitions(steps.source_after(6))["run_subagent"]
    assert subagent.strip() == re.sub(r'(?s)    """.*"""\n', "", typed)


def test_the_finished_file_is_what_the_readmes_assemble():
    assert (ROOT / "docs/mine.py").read_text(encoding="utf-8") == steps.source_after(6, ALL), (
        "Write it again: python -m tests.docs.test_readmes"
    )
    assert "(docs/mine.py)" in FRONT


def test_a_lesson_is_built_then_broken_then_mended(number):
    titles = re.findall(r"(?m)^## (.*)", steps.readme(number))
    assert titles[:3] == ["Build it", "Break it", "Mend it"]
    assert f"check {number} mine.py --faults" in steps.mend_section(number)


def test_every_command_is_whole_and_fits_any_shell(number):
    text = steps.readme(number)
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", text)
    inline = re.findall(r"`((?:python -m classroom )?(?:run|start|check|hint|diff) \d[^`]*)`", text)
    commands = "".join(blocks).splitlines() + inline
    assert commands
    for command in commands:
        assert command.startswith("python -m classroom ") and not re.search(r"['$%&|;<>]", command)
        make_parser().parse_known_args(shlex.split(command)[3:])


def test_the_task_is_the_quotation_and_holds_no_line_of_a_run(number):
    contract = steps.task(number).split("\n\n")[1]
    quotation = "".join(f"> {line}\n" for line in contract.splitlines())
    assert steps.build_section(number).startswith(f"\n{quotation}\n")


if __name__ == "__main__":
    (ROOT / "docs/mine.py").write_text(steps.source_after(6, ALL), encoding="utf-8", newline="\n")
