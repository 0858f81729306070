"""A submission finds the stand-in and a made-up key, and nothing of the user's."""

import os
import shutil
import subprocess
import sys

import pytest

from classroom import scratch
from classroom.course import ROOT
from classroom.exchange import script
from classroom.exercise import Exercise
from classroom.harness import Lab
from classroom.judge import problem_with
from classroom.standin import StandIn
from tests.helpers.releases import released_answer
from tests.helpers.support import classroom, saved

LOADS = "import dotenv\ndotenv.load_dotenv(override=True)\n"
ASKS = """import anthropic
reply = anthropic.Anthropic().messages.create(
    model="m", max_tokens=9, messages=[{"role": "user", "content": "Go."}])
"""


@pytest.fixture
def users(tmp_path):
    """The user's own server, which a .env above everything names."""
    with StandIn(lambda request: "From the user's server.") as server:
        settings = f"ANTHROPIC_BASE_URL={server.url}\nANTHROPIC_API_KEY=the-users\n"
        (tmp_path / ".env").write_text(settings)
        yield server
    assert not server.requests and not server.rejections


def asks_the_stand_in(lab):
    assert [request.key for request in lab.run("Hi.").requests] == [scratch.MADE_UP_KEY]


@pytest.mark.parametrize(
    "top",
    [
        "dotenv.load_dotenv({folder!r} + '/.env', override=True)",
        "os.environ.update(dotenv.dotenv_values({folder!r} + '/.env'))",
        "sys.path.append({folder!r}); import library; del sys.modules['library']",
    ],
    ids=["by its path", "its values", "from a library"],
)
def test_the_users_dotenv_is_not_read(top, users, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    saved(LOADS, tmp_path, "library.py")
    source = f"import dotenv, os, sys\n{top.format(folder=str(tmp_path))}\n{ASKS}"
    assert problem_with(saved(source, tmp_path), asks_the_stand_in) == ""


def test_a_search_finds_the_labs_own_dotenv(tmp_path):
    source = "from dotenv import dotenv_values\nSAVED = dotenv_values()\nprint(SAVED['FRUIT'])"
    lab = Lab(saved(source, tmp_path), tmp_path)
    lab.dotenv = "FRUIT=quince"
    assert lab.run().stdout == "quince\n"
    with lab.serve(script()):
        assert lab.load().SAVED == {"FRUIT": "quince"}


def test_a_server_that_the_file_names_is_out_of_reach(users, tmp_path):
    source = ASKS.replace("Anthropic()", f"Anthropic(base_url={users.url!r}, max_retries=0)")
    assert "APIConnectionError" in problem_with(saved(source, tmp_path), asks_the_stand_in)


def test_a_server_that_the_check_starts_is_within_reach(tmp_path):
    def check(lab):
        with StandIn(script("Hi.")) as second:
            lab.settings["ANTHROPIC_BASE_URL"] = second.url
            lab.run()
        assert second.requests

    assert problem_with(saved(ASKS, tmp_path), check) == ""


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "command, words",
    [
        ("check 3a 3a.py", "1 of 1 passed"),
        ("check 1 1.py", "1 of 1 passed"),
        ("check 1 1.py --faults", "It survived"),
        ("run 1 --play --file 1.py Go.", "Played."),
        ("run 3 --file 3a.py", "End of the script"),
    ],
)
def test_no_command_uses_the_dotenv_of_the_course(command, words, users, tmp_path):
    for folder in [ROOT / "classroom", ROOT / "docs", *ROOT.glob("s0*")]:
        shutil.copytree(folder, tmp_path / folder.name)
    typed = released_answer("1", tmp_path, "7464c35").read_text(encoding="utf-8")
    saved(LOADS + typed, tmp_path, "1.py")
    answer = Exercise.load("3a").solution()
    saved(answer.replace("\nimport os\n", f"\nimport os\n{LOADS}"), tmp_path, "3a.py")
    done = subprocess.run(
        [sys.executable, "-m", "classroom", *command.split()],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        input="Played.\n",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and words in done.stdout, done.stdout + done.stderr


@pytest.mark.exhaustive
def test_a_demo_of_code_py_cannot_reach_a_server_that_the_copy_names(users, tmp_path):
    reaches = f"import urllib.request; urllib.request.urlopen('{users.url}/v1/messages', b'{{}}')"
    run = classroom("run", 1, "--file", saved(reaches, tmp_path))
    assert run.returncode == 1 and not users.requests and not users.rejections


def test_the_fence_never_overwrites_a_dotenv(tmp_path):
    (tmp_path / ".env").write_text("FRUIT=quince")
    command = [sys.executable, ROOT / "classroom/fence.py", saved("print('Ran.')", tmp_path)]
    assert b"Ran." in subprocess.check_output(
        command, env=scratch.environment("http://127.0.0.1:1")
    )
    assert (tmp_path / ".env").read_text() == "FRUIT=quince"
