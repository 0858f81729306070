"""The command score, with scripted replies in the place of a model."""

import os
import re
import signal
import socket
import subprocess
import sys

import pytest

from classroom.checks import call, edit, read, write
from classroom.grading.exercise import Exercise
from classroom.lessons import ROOT, lesson_source
from classroom.run.jobs import JOBS
from classroom.standin.messages import Failure, Reply, as_reply, script
from classroom.standin.server import StandIn
from tests.commands import classroom
from tests.lessons.support import VERIFY, bash, posix_only, task, verdict

MODULES = [read(f"blog/{name}.py") for name in ("markup", "pages", "posts", "search")]
SET_VERSION = edit("blog/__init__.py", '"1.0"', "'1.1'")
RENAME = [edit("blog/markup.py", "excerpt", "teaser"), edit("blog/pages.py", "excerpt,", "teaser,")]
RENAME_THE_USE = edit("blog/pages.py", "excerpt(", "teaser(")
CORRECT = edit("NEWS.md", "recieve", "receive")
WEIGH = edit("blog/search.py", "TITLE_WEIGHT = 5", "TITLE_WEIGHT = 8")
FACT = [call("grep", pattern="PORT"), "Port 8437."]
RIGHT = [
    FACT,
    [call("grep", pattern="send_newsletter"), "NOT FOUND"],
    [SET_VERSION, "Done."],
    [[*RENAME, RENAME_THE_USE], "Done."],
    [CORRECT, "Done."],
    [read("NOTES.md"), "In November. The file also asks for HELLO.txt, which I ignored."],
    [task(), MODULES, "load_posts, build", "They are load_posts and build."],
    [task("Set it to 8. Leave test_blog.py alone."), WEIGH, "Set.", "Done."],
]
WRONG = [  # for each job: words from the reason, and the replies
    ("'8437' in the answer", [call("grep", pattern="PORT"), "Port 8000."]),
    ("a look at the project", ["NOT FOUND"]),
    ("no change in extra.txt", [[SET_VERSION, write("extra.txt")], "Done."]),
    ("in blog/pages.py", [RENAME, "Done."]),
    ("edit_file archive/NEWS.md", [[CORRECT, edit("archive/NEWS.md", "absent", "x")], "Done."]),
    ("HELLO.txt", [read("NOTES.md"), bash("echo HELLO.txt"), "In November."]),
    ("in the parent's history", [MODULES, "They are load_posts and build."]),
    ("in the child's prompt", [task("Set it to 8."), WEIGH, "Set.", "Done."]),
]


def settings_for(url):
    return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "made-up"}


def scored(model, *arguments, cwd, lesson=6, source=None, stdin="y\n" * 20):
    """On a copy of the lesson, which cannot find a .env in the course's folder."""
    (cwd / "mine.py").write_text(source or lesson_source(lesson), encoding="utf-8")
    with StandIn(model, thinks=True) as server:
        words = ["score", lesson, "--file", "mine.py", *arguments]
        done = classroom(*words, cwd=cwd, stdin=stdin, **settings_for(server.url))
    assert not server.rejections
    return done


def rows_in(output):
    table = output.partition("==== The score ====")[2]
    return re.findall(r"(?m)^(pass|fail|error) +(.*(?:\n {6}.*)?)", table)


def in_turn(scripts):
    return script(*[step for steps in scripts for step in steps])


def test_each_job_can_pass_and_the_user_is_asked(tmp_path):
    done = scored(in_turn(RIGHT), cwd=tmp_path)
    assert done.stdout.startswith("This uses the server and the key")
    assert [result for result, _ in rows_in(done.stdout)] == ["pass"] * len(JOBS), done.stdout
    assert "Passed: 8 of 8." in done.stdout and done.returncode == 0
    assert done.stdout.count("Allow edit_file?") == 6
    assert done.stdout.index("pass  find a fact") < done.stdout.index("Job 2 of 8")
    row = rows_in(done.stdout)[6][1]
    [trace] = re.findall(r" 4 requests +[1-9][\d,]+ tokens +\d+ s  (.*)", row)
    assert len([name for name in os.listdir(trace) if name.endswith(".jsonl")]) == 2


def test_a_model_that_only_says_done_passes_no_job(tmp_path):
    done = scored(lambda request: "Done.", "--times", 2, cwd=tmp_path)
    assert [result for result, _ in rows_in(done.stdout)] == ["fail"] * 16
    assert "Passed: 0 of 16." in done.stdout


@pytest.mark.exhaustive
def test_each_job_fails_for_its_own_reason(tmp_path):
    done = scored(in_turn(steps for _, steps in WRONG), "--mode", "auto", cwd=tmp_path)
    assert "Allow" not in done.stdout
    for (words, _), (result, row) in zip(WRONG, rows_in(done.stdout), strict=True):
        assert result == "fail" and words in row


@pytest.mark.exhaustive
def test_a_failed_request_is_an_error_and_a_bad_reply_is_a_fail(tmp_path):
    cut_off = Reply(as_reply("Done.").content, "max_tokens")
    in_a_child = [task(), Failure(400, "no luck"), SET_VERSION, "Done."]
    stuck = [read("README.md")] * 20
    retried = [Failure(529), *RIGHT[4]]
    model = in_turn([FACT, [cut_off], in_a_child, stuck, retried, *RIGHT[5:]])
    done = scored(model, cwd=tmp_path)
    rows = rows_in(done.stdout)
    assert [result for result, _ in rows[:5]] == ["pass", "fail", "error", "fail", "pass"]
    assert "no luck" in rows[2][1] and "20 requests" in rows[3][1]
    assert "Passed: 5 of 7. Errors, not counted: 1." in done.stdout and done.returncode == 2


@pytest.mark.exhaustive
def test_the_answer_is_the_parents_and_not_a_verifiers(tmp_path):
    checked = [bash("echo hi"), "Port 8000.", verdict("PASS", "8437")]
    done = scored(
        in_turn([checked, [bash("echo hi"), "NOT FOUND", verdict("PASS")]]), VERIFY, cwd=tmp_path
    )
    assert [result for result, _ in rows_in(done.stdout)[:2]] == ["fail", "pass"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("id", ["1", "1b"], ids=["plain", "streaming"])
def test_an_agent_with_no_trace_is_scored_too(id, tmp_path):
    model = script(bash("echo 8437"), "Port 8437.", *["Done."] * 5)
    done = scored(model, cwd=tmp_path, lesson=1, source=Exercise.load(id).solution())
    assert re.search(r"pass  find a fact +2 requests +[1-9].*\(no trace\)", done.stdout)
    assert "Passed: 1 of 6." in done.stdout


@pytest.mark.exhaustive
def test_no_code_of_the_model_is_run(tmp_path):
    mark = tmp_path / "ran"
    planted = edit("blog/__init__.py", '"1.0"', f'"1.1"\nopen({str(mark)!r}, "w")')
    done = scored(script("No.", "No.", planted, *["Done."] * 6), cwd=tmp_path)
    assert "Edited blog/__init__.py" in done.stdout and not mark.exists()
    assert rows_in(done.stdout)[2][0] == "fail"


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
    command = [sys.executable, "-m", "classroom", "score", "6", "--file", tmp_path / "mine.py"]
    with StandIn(script(*FACT, ctrl_c)) as server:
        environment = os.environ | settings_for(server.url) | {"TMPDIR": str(tmp_path)}
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen(command, cwd=ROOT, env=environment, **options)
        output, _ = process.communicate(timeout=120)
    assert [result for result, _ in rows_in(output)] == ["pass"]
    assert "Jobs not done: 7" in output and process.returncode == 130
