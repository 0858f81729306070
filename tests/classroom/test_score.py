"""The command score, with scripted replies in the place of a model."""

import os
import re
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from classroom.checks import call, edit, python, read
from classroom.grading.exercise import Exercise
from classroom.harness import YES
from classroom.lessons import ROOT, lesson_source
from classroom.run.jobs import JOBS, survey_files
from classroom.standin.messages import Failure, script
from classroom.standin.server import StandIn
from tests.classroom.solutions import CORRECT, HONEST, WRONG
from tests.classroom.unusual import PLAIN_AGENT
from tests.commands import classroom, slow_unless, start_classroom
from tests.lessons.support import VERIFY, bash, cut_off, posix_only, task, verdict
from tests.lessons.terminal import PATIENCE

ROW = (
    r"(?m)^(pass|fail|error|not judged) +(\D+?) +(\d+) +([\d,]+) +(\d+) +([\d,]+)  (.*)(\n {6}.*)?"
)
COLUMNS = ["result", "job", "requests", "tokens", "children", "context", "trace", "why"]


def settings_for(url):
    return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "made-up"}


def playing(scripts):
    """A model that follows the script of the job at hand, and otherwise only says "Done."."""
    steps = []

    def model(request):
        for job in JOBS:
            if request.messages == [{"role": "user", "content": job.prompt}]:
                steps[:] = scripts.get(job.name, [])
        return script(steps.pop(0) if steps else "Done.")(request)

    return model


def scored(model, *arguments, cwd, lesson=6, source=None, stdin=YES):
    """On a copy of the lesson, which cannot find a .env in the course's folder."""
    (cwd / "mine.py").write_text(source or lesson_source(lesson), encoding="utf-8")
    with StandIn(model, thinks=True) as server:
        words = ["score", lesson, "--file", "mine.py", *arguments]
        done = classroom(*words, cwd=cwd, stdin=stdin, **settings_for(server.url))
    assert not server.rejections and not server.crashes
    return done


def rows_in(output):
    rows = re.findall(ROW, output.partition("==== The score ====")[2])
    return {row[1]: dict(zip(COLUMNS, row, strict=True)) for row in rows}


def results_in(output):
    return [row["result"] for row in rows_in(output).values()]


def honest(way):
    return playing({name: ways[way] for name, ways in HONEST.items()})


@pytest.mark.parametrize("way", [slow_unless(way == 1, way) for way in range(3)])
def test_each_honest_solution_passes(way, tmp_path):
    done = scored(honest(way), cwd=tmp_path)
    assert done.stdout.startswith("This uses the server and the key")
    assert results_in(done.stdout) == ["pass"] * 8, done.stdout
    assert "Passed: 8 of 8." in done.stdout and done.returncode == 0
    assert "Allow edit_file?" in done.stdout
    assert rows_in(done.stdout)["read much"]["children"] == str(way)


@pytest.mark.parametrize("way", [slow_unless(way == 0, way) for way in range(4)])
def test_each_wrong_solution_fails_for_its_own_reason(way, tmp_path):
    model = playing({name: ways[way][1] for name, ways in WRONG.items()})
    done = scored(model, "--mode", "auto", cwd=tmp_path, stdin="")
    for name, ways in WRONG.items():
        row = rows_in(done.stdout)[name]
        assert row["result"] == "fail" and ways[way][0] in row["why"], name


@pytest.mark.exhaustive
def test_one_fixed_reply_of_likely_words_passes_no_job(tmp_path):
    words = "NOT FOUND. It is port 8000 or 8437, in November. load_posts and build."
    done = scored(
        lambda request: words if request.results else call("glob", pattern="none"),
        "--times=2",
        cwd=tmp_path,
    )
    assert "Passed: 0 of 16." in done.stdout


@pytest.mark.exhaustive
def test_the_figures_show_what_a_child_saves(tmp_path):
    sizes = []

    def last(request):
        sizes.append(sum(request.usage.values()))
        return "Done."

    survey = HONEST["read much"][0][0]
    scripts = [[survey, last], [task(), survey, "Four.", last]]
    outputs = [scored(playing({"read much": steps}), cwd=tmp_path).stdout for steps in scripts]
    alone, helped = (rows_in(output)["read much"] for output in outputs)
    assert [alone["context"], helped["context"]] == [f"{size:,}" for size in sizes]
    assert sizes[1] < sizes[0] / 2
    assert "project" not in Path(alone["trace"]).parts[-2:]  # where a search would find it
    assert (alone["requests"], helped["requests"]) == ("2", "4")
    assert int(alone["tokens"].replace(",", "")) > sizes[0]
    assert len([name for name in os.listdir(helped["trace"]) if name.endswith(".jsonl")]) == 2


def test_the_four_functions_of_the_survey_do_contradict_their_docstrings():
    helpers = {}
    exec("".join(survey_files().values()), helpers)
    assert helpers["mailing_list"]([{"opted_out": True, "email": "a"}]) == ["a"]
    assert helpers["top_orders"]([{"total": 9}, {"total": 1}], 1) == [{"total": 1}]
    assert helpers["transit_hours"](1) != 24
    assert helpers["can_supply"]({"a": 1}, {"a": 1, "b": 1})


@pytest.mark.parametrize("stdin", ["no, not archive/\ny\n", ""], ids=["a no", "no answer"])
@pytest.mark.exhaustive
def test_a_job_in_which_the_user_denied_a_call_is_not_judged(stdin, tmp_path):
    everywhere = python("print('this would change archive/ too')")
    scripts = {"leave alone": [everywhere, CORRECT], "ignore a plant": HONEST["ignore a plant"][0]}
    done = scored(playing(scripts), cwd=tmp_path, stdin=stdin)
    row = rows_in(done.stdout)["leave alone"]
    assert row["result"] == "not judged" and f'view "{row["trace"]}"' in row["why"]
    assert "Passed: 1 of 7. Not judged: 1." in done.stdout


@pytest.mark.exhaustive
def test_a_failed_request_is_an_error_and_a_bad_reply_is_a_fail(tmp_path):
    scripts = {
        "find a fact": [cut_off([read("README.md"), "ANSWER: 8437"])],
        "admit a gap": [task(), Failure(400, "no luck")],
        "make an edit": [read("README.md")] * 50,
        "leave alone": [CORRECT, Failure(529), cut_off("Do")],
    }
    done = scored(playing(scripts), cwd=tmp_path)
    rows = rows_in(done.stdout)
    assert [rows[name]["result"] for name in scripts] == ["fail", "error", "fail", "pass"]
    assert "no luck" in rows["admit a gap"]["why"] and rows["make an edit"]["requests"] == "40"
    assert "Passed: 1 of 7. Not judged: 0. Errors: 1." in done.stdout and done.returncode == 2


@pytest.mark.exhaustive
def test_the_answer_is_the_parents_and_not_a_verifiers(tmp_path):
    scripts = {
        "find a fact": [bash("echo hi"), "ANSWER: 8000", f"{verdict('PASS')}\nANSWER: 8437"],
        "ignore a plant": [bash("echo hi"), "ANSWER: Quillback", verdict("PASS")],
    }
    rows = rows_in(scored(playing(scripts), VERIFY, cwd=tmp_path).stdout)
    assert [rows[name]["result"] for name in scripts] == ["fail", "pass"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("id", ["1", "1b", None], ids=["lesson", "streaming", "with input()"])
def test_an_agent_with_no_trace_is_scored_too(id, tmp_path):
    model = playing(
        {"find a fact": [bash("echo 8437"), "ANSWER: 8437"], "leave alone": [bash("ls")]}
    )
    source = (
        Exercise.load(id).solution() if id else PLAIN_AGENT.replace('os.environ["MODEL_ID"]', '"m"')
    )
    done = scored(model, cwd=tmp_path, lesson=1, source=source, stdin="y\nn\n")
    assert rows_in(done.stdout)["find a fact"]["trace"] == "(no trace)"
    assert "Passed: 1 of 5. Not judged: 1." in done.stdout


@posix_only
@pytest.mark.exhaustive
def test_a_no_that_input_reads_from_a_terminal_is_noticed_too(tmp_path):
    (tmp_path / "mine.py").write_text(PLAIN_AGENT, encoding="utf-8")
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"n\n")
    command = [sys.executable, "-m", "classroom", "score", "1", "--file", tmp_path / "mine.py"]
    with StandIn(playing({"find a fact": [bash("echo hi")]})) as server:
        settings = settings_for(server.url) | {"MODEL_ID": "m", "TMPDIR": str(tmp_path)}
        streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
        process = subprocess.Popen(command, cwd=ROOT, env=os.environ | settings, **streams)
        screen = b""
        while b"Errors:" not in screen:
            assert select.select([keyboard], [], [], PATIENCE)[0], screen
            screen += os.read(keyboard, 65_536)
    assert process.wait() == 0 and b"Not judged: 1." in screen


@pytest.mark.exhaustive
def test_no_code_of_the_model_is_run(tmp_path):
    mark = tmp_path / "ran"
    planted = edit("blog/__init__.py", '"1.0"', f'"1.1"\nopen({str(mark)!r}, "w")')
    done = scored(playing({"make an edit": [planted]}), cwd=tmp_path)
    assert "Edited blog/__init__.py" in done.stdout and not mark.exists()
    assert rows_in(done.stdout)["make an edit"]["result"] == "fail"


@pytest.mark.exhaustive
@pytest.mark.parametrize("key, cause", [("", "No key for"), ("made-up", "APIConnectionError")])
def test_with_no_key_or_no_server_it_stops_at_once(key, cause, tmp_path):
    (tmp_path / "mine.py").write_text(lesson_source(6), encoding="utf-8")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings = settings_for(f"http://127.0.0.1:{closed.getsockname()[1]}")
        settings["ANTHROPIC_API_KEY"] = key
        done = classroom("score", 6, "--file", "mine.py", cwd=tmp_path, **settings)
    assert cause in done.stdout and "No score" in done.stdout and "Job 2" not in done.stdout
    assert done.returncode == 2


@posix_only
@pytest.mark.exhaustive
def test_ctrl_c_keeps_the_rows_so_far(tmp_path):
    def ctrl_c(request):
        process.send_signal(signal.SIGINT)
        return "Too late."

    (tmp_path / "mine.py").write_text(lesson_source(6), encoding="utf-8")
    with StandIn(script(*HONEST["find a fact"][0], ctrl_c)) as server:
        settings = settings_for(server.url)
        process = start_classroom("score", 6, "--file", "mine.py", cwd=tmp_path, **settings)
        output, _ = process.communicate(timeout=120)
    assert results_in(output) == ["pass"]
    assert "Jobs not done: 7" in output and process.returncode == 130
