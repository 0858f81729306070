"""What the READMEs show and count is true."""

import re

from classroom import steps
from classroom.course import NAMES, ROOT, definitions, lesson_source, top

FRONT = (ROOT / "README.md").read_text(encoding="utf-8")


def snippets(text):
    return re.findall(r"(?ms)^```python\n(.*?)^```", text)


def test_readme_snippets_are_in_the_lesson(number):
    """Outside "Build it", which is the typed agent, code is quoted from the part that is read."""
    quoted = snippets(steps.readme(number).replace(steps.build_section(number), ""))
    assert [each for each in quoted if each not in top(lesson_source(number))] == []


def test_names_in_a_readme_are_in_its_lesson(number):
    text = steps.readme(number).partition("\n## Exercises")[0]
    names = re.findall(r"`@?([a-z]+_\w+|[A-Z]\w*[A-Z]\w*)`", text)
    words = set(re.findall(r"\w+", lesson_source(number) + steps.source_after(number)))
    assert names and set(names) <= words


def test_the_readme_gives_the_size_of_each_lesson(number):
    texts = steps.source_after(number), top(lesson_source(number)), lesson_source(number)
    sizes = "".join(f" {len(text.splitlines()):,} |" for text in texts)
    row = next(line for line in FRONT.splitlines() if line.startswith(f"| [{NAMES[number - 1]}]"))
    assert row.endswith(f"|{sizes}")


def test_the_first_screen_shows_the_typed_loop_and_subagent():
    loop, subagent = snippets("\n".join(FRONT.splitlines()[:30]))
    assert loop.strip() == definitions(steps.source_after(2))["agent_loop"]
    typed = definitions(steps.source_after(6))["run_subagent"]
    assert subagent.strip() == re.sub(r'(?s)    """.*"""\n', "", typed)
