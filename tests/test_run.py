"""`classroom run` and `classroom diff`."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from classroom import scratch
from classroom.__main__ import main
from classroom.course import lesson_source
from classroom.demos import DEMOS, Performance
from classroom.exchange import call, script
from classroom.standin import StandIn
from classroom.typed import Typo, parse
from tests.support import classroom, read

IDEAS = [
    "exit code 1",
    "outside the workspace",
    "denied by the user",
    "[Sent back]",
    "[Compacted by summary",
    "came back to the parent",
]


@pytest.fixture
def environment(tmp_path):
    return os.environ | {"TMPDIR": str(tmp_path)}


def test_all_six_demos_run_whatever_the_user_has_set(tmp_path, environment):
    def sample():
        return {path: path.read_bytes() for path in scratch.SAMPLE.rglob("*.*") if path.is_file()}

    before = sample()
    (tmp_path / ".env").write_text("BASH_TIMEOUT=soon\n")
    with StandIn(script()) as decoy, ThreadPoolExecutor(3) as pool:
        urls = ["ANTHROPIC_BASE_URL", "LIGHT_LLM_BASE_URL", "http_proxy", "ALL_PROXY"]
        environment |= dict.fromkeys(urls, decoy.url) | {"NO_PROXY": "", "CONTEXT_BUDGET": "x"}
        environment |= {"LIGHT_LLM_MODEL_ID": "m", "TRACE_DIR": str(tmp_path / "not here")}
        runs = list(pool.map(lambda n: classroom("run", n, "--show", env=environment), DEMOS))
    for run, idea in zip(runs, IDEAS, strict=True):
        assert run.returncode == 0, run.stdout
        assert idea in run.stdout and "replies are scripted" in run.stdout
        assert re.search(r"messages\[2\] user tool_result +\d+", run.stdout)
    assert os.path.isfile(re.search(r'view "(.*)"', runs[5].stdout)[1])
    assert not decoy.requests and not (tmp_path / "not here").exists() and sample() == before


@pytest.mark.lessons(1, 1)
def test_a_script_stops_when_a_result_differs(lab):
    scratch.copy_sample(lab.workspace.parent)
    lab.write("blog/__init__.py", "VERSION = '7'")
    performance = Performance(DEMOS[1], print)
    with pytest.raises(ValueError, match="expected '1.0'"):
        lab.run_model(performance, DEMOS[1].prompts)
    assert "at version" not in lab.screen()


def test_a_file_that_leaves_early_fails_the_demo(tmp_path, environment):
    (tmp_path / "my.py").write_text("print('my own copy')")
    run = classroom("run", 1, "--file", tmp_path / "my.py", env=environment)
    assert run.returncode == 1 and "my own copy" in run.stdout and "demo stopped" in run.stdout


def test_playing_parent_and_child_from_a_pipe(tmp_path, environment):
    lines = ["The word is plum.", "tsk prompt=Write.", "task prompt=Write a file."]
    lines += [r'write_file path=a.txt content="one\ntwo" +', "read_file path=a.txt", "y"]
    lines += ["Written.", "All done.", "Input ends before the reply to this."]
    run = classroom("run", 6, "--play", stdin="\n".join(lines), env=environment)
    _, parent, child, _, resumed, _ = run.stdout.split("==== A request")
    assert run.returncode == 0 and "Did you mean task" in parent and "plum" in parent
    assert "Write a file." in child and "plum" not in child and "task prompt=<" not in child
    assert "child> Written." in run.stdout and "model> All done." in run.stdout
    assert "tool_result:\nWritten." in resumed and "two" not in resumed
    assert next(tmp_path.glob("*/project/a.txt")).read_text() == "one\ntwo"


def test_live_uses_the_configured_endpoint_in_the_sample(tmp_path, environment):
    (tmp_path / "my.py").write_text(lesson_source(2))
    with StandIn(script(read("blog/__init__.py"), "Seen.")) as server:
        (tmp_path / ".env").write_text(f"ANTHROPIC_BASE_URL={server.url}\nANTHROPIC_API_KEY=mine")
        run = classroom("run", 2, "--live", "--file", tmp_path / "my.py", "Go.", env=environment)
    assert run.returncode == 0 and "scripted" not in run.stdout
    assert server.requests[1].key == "mine" and "VERSION" in server.requests[1].news


SCHEMA = {"properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}}
TOOLS = [{"name": "read_file", "input_schema": SCHEMA | {"required": ["path"]}}]


@pytest.mark.parametrize(
    "line, meaning",
    [
        (
            r"read_file path=my dir\new.py limit=3",
            call("read_file", path=r"my dir\new.py", limit=3),
        ),
        (r'read_file path="a\n\"b\" c=d"', call("read_file", path='a\n"b" c=d')),
        ("read_file path='7'", call("read_file", path="7")),
        ("!fly to=moon", call("fly", to="moon")),
        ("say read_file is a tool", "read_file is a tool"),
        ('{"status": "a=b"}', '{"status": "a=b"}'),
        ("It's done.", "It's done."),
    ],
)
def test_typed_replies(line, meaning):
    assert parse(line, TOOLS) == meaning


@pytest.mark.parametrize(
    "line, explanation",
    [
        ("", "empty"),
        ("read_fil path=a", "Did you mean read_file"),
        ("readfile app.py", "Did you mean read_file"),
        ("read_file app.py", "name=value"),
        ('read_file path="a', "quotes closed"),
        ("read_file path=a limt=3", "no argument limt"),
        ("read_file path=a limit=few", "integer"),
        ("read_file path=a path=b", "twice"),
        ("read_file", "Missing: path"),
    ],
)
def test_typos_are_explained(line, explanation):
    with pytest.raises(Typo, match=explanation):
        parse(line, TOOLS)


def test_diff_is_headed_by_the_definitions(capsys):
    assert main(["diff", "6"]) == 0
    out = capsys.readouterr().out
    assert "\n+def run_subagent(" in out and "\x1b" not in out


@pytest.mark.parametrize(
    "arguments",
    ["run 7", "run 1 --file gone.py", "run 1 --live --show", "hint 7a", "diff 1 --x", "view gone"],
)
def test_a_bad_command_gets_one_line(arguments, capsys):
    assert main(arguments.split()) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
