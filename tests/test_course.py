"""What holds the six lessons together."""

import ast
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from classroom import scratch
from classroom.course import ROOT, definitions, lesson_path, lesson_source, step
from classroom.exchange import script
from classroom.standin import StandIn
from tests.support import bash

# Every other definition must be byte-identical to the one in the lesson before.
CHANGED = {
    2: "Agent call_model run_tool check_call TOOLS bash",
    3: "Agent run_tool walk main",
    4: "agent_loop Agent call_model run_turn run_tool is_project_folder",
    5: "agent_loop Agent call_model user_prompt run_turn",
    6: "Agent call_model run_turn run_tool mismatch call_within_budget compact record_usage main",
}


def readme(number):
    return lesson_path(number).with_name("README.md").read_text(encoding="utf-8")


def test_each_lesson_runs_alone_in_an_empty_folder(tmp_path):
    (tmp_path / ".env").touch()

    def run(number):
        folder = tmp_path / str(number)
        folder.mkdir()
        shutil.copy(lesson_path(number), folder)
        with StandIn(script(bash("echo hello"), lambda request: request.news)) as server:
            options = {"cwd": folder, "env": scratch.environment(server.url), "text": True}
            return subprocess.check_output([sys.executable, "code.py", "Go."], input="y", **options)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(1, 7))) == ["hello\n"] * 6


@pytest.mark.lessons(2)
def test_a_step_changes_only_what_it_lists(number):
    old, new = definitions(lesson_source(number - 1)), definitions(lesson_source(number))
    assert step(number)[1] == CHANGED[number].split()
    assert [name for name in new if name in old] == list(old)


def test_run_subagent_is_the_first_thing_that_lesson_6_adds():
    assert step(6)[0][0] == "run_subagent"


def test_a_lesson_is_small_in_its_parts_and_imports_nothing_of_ours(number):
    source = lesson_source(number)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef):
            assert node.end_lineno - node.lineno < 40, node.name
            assert node.decorator_list or source.count(node.name) > 1 or "__" in node.name
    imported = set(re.findall(r"^ *(?:from|import) (\w+)", source, re.MULTILINE))
    assert imported - sys.stdlib_module_names == {"anthropic", "dotenv"}


def test_readme_snippets_are_in_the_lesson(number):
    snippets = re.findall(r"```python\n(.*?)```", readme(number), re.DOTALL)
    assert len(snippets) >= 3
    for snippet in snippets:
        for piece in re.split(r"(?m)^ *\.\.\.\n", snippet):
            assert piece in lesson_source(number)


def test_the_readme_gives_the_size_of_each_lesson(number):
    row = next(
        line
        for line in (ROOT / "README.md").read_text(encoding="utf-8").splitlines()
        if line.startswith(f"| [s0{number}")
    )
    assert f"| {len(lesson_source(number).splitlines()):,} |" in row


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("s0*/README.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
