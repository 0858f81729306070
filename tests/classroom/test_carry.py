import shutil
import subprocess

import pytest

from classroom import Refusal, lessons
from classroom.carry import carry
from classroom.course import NAMES, ROOT, definitions, lesson_path, lesson_source
from classroom.merge import merge

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
SMALL = 'import os\n\n\ndef greet(name):\n    print("Hello", name)\n    return {}\n'


def git(*arguments):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=0"]
    subprocess.run(["git", *author, *arguments], cwd=lessons.ROOT, check=True, capture_output=True)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """Makes a repository of six lessons, and points the classroom at it."""
    monkeypatch.setattr(lessons, "ROOT", tmp_path)
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"):  # a git hook would set these
        monkeypatch.delenv(name, raising=False)

    def make(sources):
        for number, source in enumerate(sources, 1):
            lesson_path(number).parent.mkdir()
            lesson_path(number).write_bytes(source.encode())
        git("init")
        git("add", ".")
        git("commit", "-m", "Lessons")
        return sources

    return make


@pytest.fixture
def small(clone):
    """Lesson 4 changes the line that `greet` returns."""
    return clone([SMALL.format(value) for value in (1, 1, 1, 4, 4, 4)])


def edit(number, old, new):
    data = lesson_path(number).read_bytes()
    assert old.encode() in data
    lesson_path(number).write_bytes(data.replace(old.encode(), new.encode()))


def sources():
    return [lesson_source(number) for number in range(1, 7)]


@pytest.mark.exhaustive
def test_edits_to_the_real_lesson_1_reach_all_six_once(clone):
    real = clone([(ROOT / name / "code.py").read_text(encoding="utf-8") for name in NAMES])

    def edited(source):
        for name, old, new in [
            ("run_tool", "except Exception as error:", "except (OSError, Exception) as error:"),
            ("run_tool", "-> Json:\n", '-> Json:\n    """Run one call…"""\n'),
            ("call_model", '"messages": messages,\n', '"messages": messages,\n        "a": 1,\n'),
            ("call_model", "(messages: list[Json]", "(messages: Sequence[Json]"),
            ("text_of", "def text_of", "def helper() -> None:\n    pass\n\n\ndef text_of"),
        ]:
            text = definitions(source)[name]
            assert old in text, f"{name} has changed: choose another line for this test"
            source = source.replace(text, text.replace(old, new))
        return source.replace("import json\n", "import json\nimport keyword\n")

    lesson_path(1).write_bytes(edited(real[0]).encode())
    for _ in range(2):
        assert carry(1) == 0
        assert sources() == [edited(source) for source in real]


def test_an_edit_can_be_revised_and_leaves_other_work_alone(small):
    edit(5, "import os\n", "import os\n\nMINE = 5\n")
    edit(2, "Hello", "Hi")
    assert carry(2) == 0
    edit(2, "Hi", "Good day")
    assert carry(2) == 0
    assert ["Good day" in source for source in sources()] == [False] + [True] * 5
    assert "MINE = 5" in lesson_source(5) and "MINE" not in lesson_source(4)


def test_a_copy_that_was_put_back_gets_the_edit_again(small):
    edit(1, "Hello", "Hi")
    assert carry(1) == 0
    git("checkout", "--", *NAMES[1:])
    edit(3, "import os", "import sys")
    assert carry(1) == 0 and all('"Hi"' in source for source in sources())


def test_a_conflict_says_where_and_how_to_go_on(small, capsys):
    edit(1, "return 1", "return 100")
    edit(1, "import os\n", "import os\nimport sys\n")
    mine = lesson_source(1)
    assert carry(1) == 1
    out = capsys.readouterr().out
    assert "s04_hooks/code.py has its own" in out and "+    return 100" in out and "carry 4" in out
    assert sources() == [mine] * 3 + [mine.replace("100", "4"), *small[4:]]
    edit(4, "return 4", "return 400")
    assert carry(4) == 0
    assert carry(1) == 1  # and asking again undoes nothing
    assert sources() == [mine] * 3 + [mine.replace("100", "400")] * 3


def test_a_merge_that_would_not_parse_is_not_written(clone, capsys):
    before = clone(["a = 1\nb = 2\n", *["a = 1\nif a:\n    a = 2\nb = 2\n"] * 5])
    edit(1, "a = 1\nb = 2", "if True:\n  a = 1\n  b = 2")
    assert carry(1) == 1 and sources()[1:] == before[1:]
    assert "Conflict" in capsys.readouterr().out


def test_each_file_keeps_its_line_ends(small):
    for number in (1, 2):
        edit(number, "\n", "\r\n")
    edit(1, "Hello", "Grüß dich")
    assert carry(1) == 0
    assert lesson_path(2).read_bytes() == lesson_path(1).read_bytes()
    assert lesson_path(3).read_bytes() == lesson_source(1).encode()


def test_with_nothing_fit_to_carry_nothing_is_touched(small, capsys):
    assert carry(1) == 1 and "no uncommitted edit" in capsys.readouterr().out
    edit(1, "(name):", "(name:")
    with pytest.raises(Refusal, match="Mend s01_loop/code.py"):
        carry(1)
    assert sources()[1:] == small[1:]


def test_without_git_it_says_what_it_needs(small, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Refusal, match="needs git"):
        carry(1)


@pytest.mark.parametrize(
    "base, edited, target, wanted",  # a bar ends a line
    [
        ("a|b|c", "a|B|c", "x|b|y", "x|B|y"),
        ("a|b|c", "a|c", "x|b|y", "x|y"),
        ("f(a, b, c)", "f(A, b, c)", "f(a, b, C)", "f(A, b, C)"),
        ("f(a)", "f(a, b)", "f(a, c)", None),
        ("a|b|c", "a|B|c", "a|c", None),
        ("a|b", "A|B", "a|x|b", "A|x|B"),
        ("f(g(a))", "F(g(a))", "h(a)|f(g(b))", None),
        ("if a:| b", "with c:| if a:|  b", "if a:| b| x", None),
        ("if a:| b|c", "with d:| if a:|  b|c", "if a:| b|C|x", None),
        ("if a:| b|c", "with d:| if a:|  b|c", "if a:| b|c|x", "with d:| if a:|  b|c|x"),
        ("a|c", "a|b|c", "a|x|b|c", "a|x|b|c"),
        ("class A:| a", "class A:| a| new", "class A:| a| b", "class A:| a| b| new"),
        ("if a:| b", "if a:| b| new", "if a:| b|if c:| d", "if a:| b| new|if c:| d"),
        ("if a:| b|c", "if a:| b|new|c", "if a:| b| x|y", "if a:| b| x|new|y"),
        (
            "def f():| a| b",
            "def f():| a| n| b",
            "def f():| if c:|  a|  b",
            "def f():| if c:|  a|  n|  b",
        ),
        ("def f():| a", "def f():| A", "def f():| a||def g():| a", "def f():| A||def g():| a"),
        ("A = 1||B", "A = 1||N||B", "A = 2|C||B", "A = 2|C||N||B"),
        (
            "import a|import z",
            "import a|import b|import z",
            "import a|import c|import z",
            "import a|import b|import c|import z",
        ),
        (
            "from m import b",
            "from m import Z, b",
            "from m import IO, b, c",
            "from m import IO, Z, b, c",
        ),
        ("import a|import b|c", "c", "import a|import b|c|b.f()", "import b|c|b.f()"),
    ],
)
def test_an_edit_lands_where_it_was_meant_or_not_at_all(base, edited, target, wanted):
    merged, misfits = merge(*(f"{text}|".split("|") for text in (base, edited, target)))
    assert "|".join(merged) == f"{wanted or target}|" and bool(misfits) == (wanted is None)
