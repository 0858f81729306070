"""What holds the six lessons together."""

import ast
import re
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from classroom import scratch
from classroom.course import ROOT, definitions, lesson_path, lesson_source, step, top
from classroom.exchange import script
from classroom.standin import StandIn
from tests.helpers import drift
from tests.helpers.releases import RELEASES, released_names
from tests.helpers.support import bash
from tests.helpers.sweeps import LESSONS_OR_THE_LAST


@pytest.mark.parametrize("lesson", LESSONS_OR_THE_LAST)
def test_each_lesson_runs_alone_in_an_empty_folder(tmp_path, lesson):
    (tmp_path / ".env").touch()
    folder = tmp_path / "empty"
    folder.mkdir()
    shutil.copy(lesson_path(lesson), folder)
    with StandIn(script(bash("echo hello"), lambda request: request.news)) as server:
        options = {"cwd": folder, "env": scratch.environment(server.url), "text": True}
        output = subprocess.check_output([sys.executable, "code.py", "Go."], input="y", **options)
    assert output == "hello\n"


@pytest.mark.lessons(2)
def test_no_lesson_has_drifted_from_the_one_before(number):
    assert not drift.drifted(number), (
        "Carry the edit: python -m classroom carry N. "
        "If the difference that remains is meant, record it: python -m tests.helpers.drift"
    )
    old, new = definitions(lesson_source(number - 1)), definitions(lesson_source(number))
    assert [name for name in new if name in old] == list(old)


@pytest.mark.parametrize(
    "old, new",
    [
        ("client.messages.create(", "client.messages.creates("),  # step 2 changes this function
        ("def clip(", "# A comment.\ndef clip("),
        ("import json\n", "import json\nimport keyword\n"),
        ("def text_of(", "def helper(): ...\ndef text_of("),
        ("sys.exit(main())", "main()"),
    ],
)
def test_an_edit_is_drift_until_it_is_carried(old, new):
    first, second = lesson_source(1), lesson_source(2)
    edited = [source.replace(old, new) for source in (first, second)]
    assert drift.fingerprints(2, edited[0], second) != drift.present(2)
    assert drift.fingerprints(2, *edited) == drift.present(2)


def test_a_lesson_has_one_banner_and_its_docstring_says_to_stop_there(number):
    source = lesson_source(number)
    assert source.count("End of the lesson") == 1 and top(source) != source
    assert "banner" in ast.get_docstring(ast.parse(source))


def test_the_loop_is_on_the_first_screen(number):
    assert "\ndef agent_loop(" in "\n".join(lesson_source(number).splitlines()[:30])


def test_the_top_imports_only_what_it_uses(number):
    tree = ast.parse(top(lesson_source(number)))
    imported = {each.name for each in ast.walk(tree) if isinstance(each, ast.alias)}
    assert imported - {"annotations"} <= set(uses(tree))


def test_one_statement_makes_one_assignment(number):
    assignments = [n for n in ast.walk(ast.parse(lesson_source(number))) if type(n) is ast.Assign]
    pairs = [n for n in assignments if type(n.targets[0]) is type(n.value) is ast.Tuple]
    assert assignments and not [ast.unparse(each) for each in pairs]


def test_the_top_starts_with_the_loop_and_holds_every_idea_so_far(number):
    above = top(lesson_source(number))
    assert re.search(r"(?m)^(?:def|class) (\w+)", above)[1] == "agent_loop"
    ideas = ["run_tool", "read_file", "check_permission", "HOOKS", "compact", "run_subagent"]
    assert {"AgentCore", *ideas[:number]} <= set(definitions(above))
    assert "client.messages.create(" in above
    assert re.search(r"messages(: list\[Json\])? = \[\]", above)


def test_run_subagent_is_the_first_function_that_lesson_6_adds():
    assert next(name for name in step(6)[0] if name.islower()) == "run_subagent"


def bound_in(statements):
    """The module's names that these statements bind, assign into or declare global."""
    for node in statements:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
            for each in ast.walk(node):
                yield from each.names if isinstance(each, ast.Global) else []
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
        elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            yield from re.findall(r"(?:^\(?|, )(\w+)", ast.unparse(node))
        elif not isinstance(node, ast.comprehension):
            yield from bound_in(ast.iter_child_nodes(node))


def test_nothing_below_the_banner_redefines_the_top(number):
    above = ast.parse(top(lesson_source(number))).body
    below = ast.parse(lesson_source(number)).body[len(above) :]
    assert below and not set(bound_in(above)) & set(bound_in(below))


def test_part_2_is_one_section_directly_below_the_banner():
    source = lesson_source(6)
    section = source.removeprefix(top(source)).split("\n# ---- ")[1]
    assert section.startswith("Part 2") and source.count("# ---- Part 2") == 1
    names = {"Profile", "EXPLORE", "VERIFICATION", "PROFILES", "check_contract", "verify_work"}
    assert names <= set(definitions(f"# {section}"))
    assert not set(definitions(f"# {section}")) & set(definitions(lesson_source(5)))


def test_a_lesson_imports_nothing_of_ours(number):
    source = lesson_source(number)
    imported = set(re.findall(r"(?m)^ *(?:from (\w+)\S* )?import (\w+)", source))
    packages = {package or module for package, module in imported}
    assert packages - sys.stdlib_module_names == {"anthropic", "dotenv"}


def uses(node):
    read = [each for each in ast.walk(node) if isinstance(getattr(each, "ctx", None), ast.Load)]
    return Counter(getattr(each, "id", None) or getattr(each, "attr", None) for each in read)


def unused(source):
    """Functions, classes and constants that only their own definitions mention, if anything."""
    tree = ast.parse(source)
    everywhere = uses(tree)
    found = {name for name in bound_in(tree.body) if name.isupper() and not everywhere[name]}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("__"):
            is_tool = any(ast.unparse(each).startswith("tool(") for each in node.decorator_list)
            if not is_tool and everywhere[node.name] == uses(node)[node.name]:
                found.add(node.name)
    return found


def test_a_lesson_has_no_dead_code_but_for_released_names(number):
    names = [name for release in RELEASES for name in released_names(number, release)]
    promised = {name.rpartition(".")[2] for name in names}
    assert not unused(lesson_source(number)) - promised


def test_a_mention_in_text_or_in_a_longer_name_is_no_use():
    source = """
LIMIT = 1
def fit(): return fit()
@cache
def fit_each(): return "fit LIMIT"
def fit_all(): ...
fit_all()  # fit_each
"""
    assert unused(source) == {"LIMIT", "fit", "fit_each"}


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("s0*/README.md"), *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"))
        for target in re.findall(r"\]\((?!http)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page}: {target}"


def test_a_lesson_says_that_it_is_the_reference_and_points_to_the_small_file(number):
    docstring = ast.get_docstring(ast.parse(lesson_source(number)))
    assert "reference" in docstring and "minimal.py" in docstring


def test_the_top_names_every_hook_that_is_registered(number):
    hooks = re.findall(r'register_hook\("\w+", (\w+)\)', lesson_source(number))
    assert bool(hooks) == (number >= 4)
    assert [name for name in hooks if name not in top(lesson_source(number))] == []
