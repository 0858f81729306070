import os
import signal
import tracemalloc

import pytest

from classroom.scratch import MADE_UP_KEY
from tests.helpers.support import bash, is_dead, posix, python, wait_until


def test_exit_codes(lab):
    failure, silence = lab.use("bash", command="exit 37"), lab.use("bash", command="exit 0")
    assert failure.failed and "exit code 37" in failure.text
    assert not silence.failed and "exit code 0" in silence.text


def test_long_output_keeps_both_ends(lab):
    code = "import sys; sys.stdout.buffer.write(b'START' + b'123456789\\n' * 200000 + b'FAILED')"
    text = lab.use("bash", command=python(code)).text
    head, rest = text.split("\n[")
    note, tail = rest.split("]\n")
    assert head.startswith("START") and tail.endswith("FAILED") and len(text) <= 20_000
    assert f"{2_000_011 - len(head) - len(tail):,} characters cut" in note


@posix
def test_a_flood_is_stopped_and_never_held_in_memory(lab):
    with lab.imported(bash("yes"), "Done.") as (lesson, requests):
        lesson.MAX_OUTPUT = 50 * 2**20
        lesson.connect(*lesson.MAIN_ENDPOINT).messages  # noqa: B018 (imported on first use)
        tracemalloc.start()
        lesson.ask()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert requests[1].errors == [True] and "printed too much" in requests[1].news
    assert peak < 10 * 2**20


@posix
def test_a_flood_in_the_background_is_stopped_too(lab):
    with lab.imported(bash("yes > flood & echo $! > pid"), "Done.") as (lesson, _):
        lesson.MAX_OUTPUT = 2**17
        lesson.ask()
    try:
        assert wait_until(lambda: is_dead(lab.read("pid")), patience=3)
    finally:
        os.system(f"kill {int(lab.read('pid'))} 2>/dev/null")
    assert (lab.workspace / "flood").stat().st_size <= 2**20


@posix
def test_a_background_job_is_not_waited_for(lab):
    pid = lab.use("bash", command="sleep 60 & echo $!").text
    assert not is_dead(pid)
    os.kill(int(pid), signal.SIGKILL)


@posix
def test_a_timeout_kills_the_children_and_keeps_the_output(lab):
    lab.settings["BASH_TIMEOUT"] = "0.3"
    result = lab.use("bash", command="trap '' TERM; sleep 60 & echo $! > pid; echo so far; wait")
    assert result.failed and "timed out" in result.text and "so far" in result.text
    assert wait_until(lambda: is_dead(lab.read("pid")))


def test_commands_do_not_inherit_keys(lab):
    lab.settings |= {"ANTHROPIC_AUTH_TOKEN": "a", "LIGHT_LLM_API_KEY": "b", "OTHER": "c"}
    names = lab.use("bash", command=python("import os; print(*os.environ)")).text.split()
    assert "OTHER" in names
    assert not {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "LIGHT_LLM_API_KEY"} & set(names)


@pytest.mark.parametrize("repeats", [1, 20_000])
def test_keys_are_masked_even_where_output_is_cut(lab, repeats):
    lab.dotenv = "ANTHROPIC_API_KEY=QQQQQQQQQQQQQQQQQ\n"
    lab.write("leak", f"{MADE_UP_KEY} QQQQQQQQQQQQQQQQQ " * repeats)
    run = lab.talk(f"My key is {MADE_UP_KEY}\n", bash(python("print(open('leak').read())")), "Ok.")
    everything = run.requests[1].history + run.screen + str(lab.events())
    assert "[key hidden]" in run.requests[1].news
    assert "QQ" not in everything and "made-up" not in everything and "-the-" not in everything


def test_output_that_is_not_text(lab):
    code = "import sys; sys.stdout.buffer.write(bytes([97, 255, 98]))"
    assert lab.use("bash", command=python(code)).text == "a\ufffdb"


def test_python_may_print_any_character(lab, monkeypatch):
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    assert lab.use("bash", command=python("print(chr(233) + chr(10003))")).text == "é✓\n"
