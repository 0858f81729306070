"""`classroom run` and `classroom diff`."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from classroom import scratch, steps
from classroom.__main__ import main
from classroom.course import ROOT, lesson_source
from classroom.demos import DEMOS, Performance
from classroom.exchange import Request, call, script
from classroom.play import Stepper
from classroom.show import Watcher, call_text
from classroom.standin import StandIn
from classroom.typed import Typo, parse
from tests.helpers.support import classroom, posix, read
from tests.helpers.terminal import Terminal

IDEAS = [
    "exit code 1",
    "outside the workspace",
    "denied by the user",
    "[Sent back]",
    "[Compacted by summary",
    " child | a fresh messages[]",
]


@pytest.fixture
def environment(tmp_path):
    return os.environ | {"TMPDIR": str(tmp_path)}


@pytest.mark.exhaustive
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
        assert idea in run.stdout and 'script, under the model name "stand-in"' in run.stdout
        assert re.search(r"messages\[2\] user tool_result +\d+", run.stdout)
    in_auto_mode = ["uses --mode auto" in run.stdout for run in runs]
    assert in_auto_mode == [False, False, False, True, False, True]
    assert "Read so far:" in runs[4].stdout.split("[Compacted by summary")[1]
    assert os.path.isfile(re.search(r'view "(.*)"', runs[5].stdout)[1])
    assert not decoy.requests and not (tmp_path / "not here").exists() and sample() == before


@pytest.mark.exhaustive
def test_the_last_demo_says_which_child_was_worth_it_and_part_two_has_the_rest(environment):
    with ThreadPoolExecutor(2) as pool:
        one, two = pool.map(lambda n: classroom("run", 6, "--part", n, env=environment), (1, 2))
    assert one.returncode == two.returncode == 0, one.stdout + two.stdout
    assert "{" not in one.stdout and "erif" not in one.stdout
    rows = re.findall(r"^ +([\d,]+) +[\d,]+ +[\d,]+ +(yes|no) +general: (\w+)", one.stdout, re.M)
    assert [name for _, worth, name in rows if worth == "yes"] == ["modules"]
    assert [spent for spent, _, _ in rows] == re.findall(r"([\d,]+) spent", one.stdout)
    assert "has no attribute 'VERSION'" in one.stdout  # the parent's check of the last child
    sizes = re.search(r"context: ([\d,]+) tokens. Without the children: ([\d,]+)", one.stdout)
    size, alone = (int(each.replace(",", "")) for each in sizes.groups())
    meter = re.findall(r"Context: ([\d,]+)", one.stdout)[-1]
    assert abs(size - int(meter.replace(",", ""))) < 5 and alone > 2 * size
    for idea in ("not given the tool write_file", "Broken report", "Verdict: FAIL", "[Verified]"):
        assert idea in two.stdout


def on_terminal(folder, environment, *arguments):
    return Terminal([ROOT / "classroom/__main__.py", *arguments], environment, folder)


@posix
@pytest.mark.exhaustive
def test_step_holds_each_reply_until_enter(tmp_path, environment):
    with on_terminal(tmp_path, environment, "run", 1, "--step") as terminal:
        terminal.expect("What will the model do next?")
        assert b"Which version" in terminal.screen and b"bash" not in terminal.screen
        terminal.type("\n")
        terminal.expect("What will the model do next?")
        assert b"AttributeError" in terminal.screen and b"Looking for" not in terminal.screen
        terminal.type("\x03")
        assert terminal.status() == 130


def test_a_repeated_request_is_answered_again_unless_it_is_a_retry(monkeypatch):
    monkeypatch.setattr("builtins.input", lambda prompt: "")
    stepper, request = Stepper(script("First.", "Second.")), Request({"messages": []})

    def answers(count):
        with ThreadPoolExecutor(count) as pool:
            waiting = [pool.submit(stepper.reply, request) for _ in range(count)]
            for job, future in [stepper.jobs.get() for _ in waiting]:
                future.set_result(job())
        return [each.result() for each in waiting]

    assert answers(2) == ["First.", "First."] and answers(1) == ["Second."]


@posix
@pytest.mark.exhaustive
def test_in_play_an_early_yes_answers_nothing(tmp_path, environment):
    with on_terminal(tmp_path, environment, "run", 3, "--play", "Go.") as terminal:
        terminal.type("bash touch early\ny\n", after="model> ")
        terminal.type("n\n", after="[y/N]")
        terminal.type("bash touch asked\n", after="model> ")
        terminal.type("y\n", after="[y/N]")
        terminal.type("Done.\n", after="model> ")
        assert terminal.status() == 0
    assert list(tmp_path.glob("*/project/asked")) and not list(tmp_path.glob("*/project/early"))


@pytest.mark.exhaustive
def test_playing_an_agent_that_was_typed(tmp_path, environment):
    reads_stdin = "import sys\ndef input(prompt): return sys.stdin.readline()\n"
    (tmp_path / "mine.py").write_text(reads_stdin + steps.source_after(6))
    lines = ["task Write.", "write_file path=a content=x", "y", "write_file path=b content=x", "n"]
    arguments = ["run", 6, "--play", "--show", "--file", tmp_path / "mine.py", "Go."]
    run = classroom(*arguments, stdin="\n".join([*lines, "Wrote a.", "Done."]), env=environment)
    assert run.returncode == 0, run.stdout
    assert re.findall(r"from the (\w+), with", run.stdout) == ["parent", *["child"] * 3, "parent"]
    assert "child> Wrote a." in run.stdout and " child | messages[4] user tool_result" in run.stdout
    assert [path.name for path in tmp_path.glob("*/project/?")] == ["a"]


@pytest.mark.exhaustive
def test_the_walk_through_of_lesson_6_loses_the_title(tmp_path, environment):
    prompt, table = re.search(r'(?s)--minimal --play "(.*?)"(.*?)\n## ', steps.readme(6)).groups()
    lines = re.findall(r"(?m)^\| `.*?` \| `(.*?)` \|", table)
    arguments = ["run", 6, "--minimal", "--play", prompt]
    run = classroom(*arguments, stdin="\n".join(lines), env=environment)
    assert run.returncode == 0 and run.stdout.count(prompt) == 1, run.stdout
    assert [path.read_text() for path in tmp_path.glob("*/project/README.md")] == ["A tiny blog."]


@pytest.mark.parametrize("mended", [[], [1]])
def test_a_typed_agent_is_pointed_to_play(mended, tmp_path, capsys):
    (tmp_path / "mine.py").write_text(steps.source_after(1, mended))
    assert main(["run", "1", "--file", str(tmp_path / "mine.py")]) == 2
    assert f'run 1 --play --file "{tmp_path / "mine.py"}" "PROMPT"' in capsys.readouterr().err


def test_show_names_a_child_that_kept_task_and_passes_redacted_thinking(capsys):
    watcher, tools = Watcher(), [{"name": "task"}]
    reply = [{"type": "redacted_thinking", "data": "x"}, call("task", prompt="Look around.")]
    parent = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": reply}]
    for messages in (parent, [{"role": "user", "content": "Look around."}]):
        watcher.in_brief({"tools": tools, "messages": messages})
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == ["parent"] * 4 + ["child"] * 2
    assert "redacted_thinking" in lines[2] and lines[3].endswith("task prompt=Look around.")


@pytest.mark.parametrize("text", ['say "hi"', "a b=c", "two\nlines", "", " x", "'q'", "C:\\new"])
@pytest.mark.parametrize("more", [{}, {"limit": 3}])
def test_a_call_is_shown_as_it_can_be_typed(text, more):
    block = call("read_file", path=text, **more)
    assert parse(call_text(block), TOOLS) == block and "\n" not in call_text(block)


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
    assert "--play --file" in run.stdout


@pytest.mark.exhaustive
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


@pytest.mark.exhaustive
def test_live_uses_the_configured_endpoint_in_a_copy(tmp_path, environment):
    flags = ["--file", tmp_path / "my.py", "--project", scratch.SAMPLE / "blog"]
    (tmp_path / "my.py").write_text(lesson_source(2))
    with StandIn(script(read("__init__.py"), "Seen.")) as server:
        (tmp_path / ".env").write_text(f"ANTHROPIC_BASE_URL={server.url}\nANTHROPIC_API_KEY=mine")
        run = classroom("run", 2, "--live", *flags, "Go.", env=environment)
    assert run.returncode == 0 and "scripted" not in run.stdout
    assert server.requests[1].key == "mine" and "VERSION" in server.requests[1].news
    assert tmp_path.name in server.requests[0].system


SCHEMA = {"properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}}
TOOLS = [{"name": "read_file", "input_schema": SCHEMA | {"required": ["path"]}}]
TOOLS += [{"name": "bash", "input_schema": {"properties": {"command": {"type": "string"}}}}]


@pytest.mark.parametrize(
    "line, meaning",
    [
        (
            r"read_file path=my dir\new.py limit=3",
            call("read_file", path=r"my dir\new.py", limit=3),
        ),
        (r'read_file path="a\n\"b\" c=d"', call("read_file", path='a\n"b" c=d')),
        ("read_file path='7'", call("read_file", path="7")),
        ("bash make CC=cc", call("bash", command="make CC=cc")),
        ("read_file my app.py", call("read_file", path="my app.py")),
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
        ("read_file app.py limit=3", "name=value"),
        ('read_file path="a', "quotes closed"),
        ("read_file path=a limt=3", "no argument limt"),
        ("read_file path=a limit=few", "integer"),
        ("read_file path=a path=b", "twice"),
        ("bash comand=ls", "no argument comand"),
        ("read_file", "Missing: path"),
    ],
)
def test_typos_are_explained(line, explanation):
    with pytest.raises(Typo, match=explanation):
        parse(line, TOOLS)


def test_the_flags_of_diff_choose_what_is_shown(tmp_path, capsys):
    def diff(*flags):
        assert main(["diff", "6", *flags]) == 0
        return capsys.readouterr().out

    (tmp_path / "my.py").write_text(lesson_source(6) + "MINE = 1\n", encoding="utf-8")
    idea, mine = diff(), diff("--file", str(tmp_path / "my.py"))
    assert "+def run_subagent(" in idea and "+def wrap_up(" not in idea and "\x1b" not in idea
    assert "+def wrap_up(" in diff("--all")
    assert "+MINE = 1" in mine and "+def run_subagent(" not in mine


@pytest.mark.parametrize(
    "arguments, why",
    [
        ("run 7", "invalid choice"),
        ("run 1 --file gone.py", "not a file"),
        ("run 1 --live --show", "`view`"),
        ("run 1 Hello", "takes no prompt. Add --play"),
        ("run 3 --mode auto Hello", "takes no prompt"),
        ("run 3 --mode=auto Hello", "takes no prompt"),
        ("run 6 --enable-verification-agent Hello", "takes no prompt"),
        ("run 1 --project .", "only the sample project"),
        ("run 5 --part 2", "Only lesson 6"),
        ("run 1 --step --play", "--step paces"),
        ("check 1a mine.py --faults", "takes a lesson"),
        ("check 1 a.py b.py --faults", "one file"),
        ("start 1a --mended --to a.py", "the agent that you type"),
        ("hint 7a", "no exercise 7a"),
        ("diff 1 --x", "unrecognized"),
        ("view gone", "There is no gone"),
    ],
)
def test_a_bad_command_gets_one_line(arguments, why, capsys):
    assert main(arguments.split()) == 2
    out, error = capsys.readouterr()
    assert why in error and len(error.splitlines()) == 1 and not out
