"""Which key and which server a typed agent uses: alone, with --live, and never in a check."""

import os
import shutil

import pytest

from classroom import Refusal, live, steps
from classroom.course import ROOT
from classroom.exchange import script
from classroom.faults import FAULTS, outcome
from classroom.judge import judge
from classroom.standin import StandIn
from tests.helpers.releases import released_answer
from tests.helpers.support import LessonLab, classroom, saved, touch
from tests.helpers.sweeps import slow

URL, KEY, TOKEN = "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"
HOSTED = "https://api.anthropic.com"  # only compared: no test here sends a request to it
ONE, TWO = "http://127.0.0.1:1", "http://127.0.0.1:2"


def filled_in(settings):
    text = (ROOT / ".env.example").read_text(encoding="utf-8")
    for name, value in settings.items():
        text = text.replace(f"\n{name}=", f"\n{name}={value}")
    return text


@pytest.fixture
def mine(tmp_path):
    lab = LessonLab(1, ROOT / "docs/mine.py", tmp_path)
    lab.settings = dict.fromkeys([URL, KEY, TOKEN, "MODEL_ID", "BASH_TIMEOUT"], "")
    return lab


# The shell, the file, and the URL and key that are used.
ENDPOINTS = [
    ({}, {KEY: "file"}, (HOSTED, "file")),
    ({KEY: "shell"}, {KEY: "file"}, (HOSTED, "shell")),
    ({TOKEN: "shell"}, {KEY: "file"}, (HOSTED, "shell")),
    ({KEY: "shell"}, {URL: f"{ONE}/v1/", TOKEN: "file"}, (ONE, "file")),
    ({URL: TWO, KEY: "shell"}, {URL: ONE, KEY: "file"}, (TWO, "shell")),
    ({URL: TWO}, {KEY: "file"}, (TWO, "file")),
    ({KEY: "shell"}, {URL: ONE, KEY: "${ANTHROPIC_API_KEY}"}, (ONE, "${ANTHROPIC_API_KEY}")),
]
# The shell, the file, and words of the message.
REFUSED = [
    ({}, {}, f"Set {KEY} in "),
    ({KEY: "shell"}, {URL: ONE}, f"Set {KEY}"),
    ({TOKEN: "shell"}, {URL: ONE}, f"Set {KEY}"),
    ({URL: TWO}, {URL: ONE, KEY: "file"}, f"Set {KEY}"),
    ({}, {URL: "127.0.0.1:1", KEY: "file"}, "must start with http"),
]


@pytest.mark.parametrize("shell, file, endpoint", ENDPOINTS)
def test_a_key_goes_only_to_its_own_server(mine, shell, file, endpoint):
    mine.settings |= shell
    mine.dotenv = filled_in(file)
    with mine.serve(script()):
        client = mine.load().client
        passed = live.environment(mine.file)
    assert (str(client.base_url).rstrip("/"), client.api_key) == endpoint and not client.auth_token
    assert (passed[URL], passed[KEY]) == endpoint and TOKEN not in passed


@pytest.mark.parametrize("shell, file, words", REFUSED)
def test_without_a_usable_key_it_says_what_to_do(mine, shell, file, words):
    mine.settings |= shell
    mine.dotenv = filled_in(file)
    with mine.serve(script()):
        with pytest.raises(SystemExit, match=words):
            mine.load()
        with pytest.raises(Refusal, match=words):
            live.environment(mine.file)


@pytest.mark.parametrize("name", ["BASH_TIMEOUT", "CONTEXT_BUDGET", "MAX_TOKENS"])
@pytest.mark.parametrize("value", ["soon", "0", "-5", "12,000"])
def test_a_bad_number_is_named(mine, name, value):
    mine.dotenv = filled_in({URL: "{url}", KEY: "file", name: value})
    message = mine.run().status
    assert message.startswith(f"{name} must be") and repr(value) in message


def test_a_dotenv_from_windows_is_read_or_refused_in_words(mine):
    mine.dotenv = f"{KEY}=file\r\n{URL}={{url}}\r\nMODEL_ID=m\r\nMAX_TOKENS=9\r\nBASH_TIMEOUT=\r\n"
    mine.dotenv_encoding = "utf-8-sig"
    [request] = mine.run("Done.").requests
    assert (request.key, request.body["model"], request.body["max_tokens"]) == ("file", "m", 9)
    mine.dotenv_encoding = "utf-16"
    assert "as UTF-8" in mine.run().status


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind, prompt", [("released", []), ("mended", ["Go."])])
def test_live_runs_a_typed_agent_on_the_dotenv(kind, prompt, tmp_path):
    file = released_answer("6", tmp_path, "898e670")
    if kind == "mended":
        shutil.copy(ROOT / "docs/mine.py", file)
    environment = os.environ | {"TMPDIR": str(tmp_path), KEY: "shell", "MODEL_ID": ""}
    with StandIn(script(touch("made"), "Seen.")) as server:
        (tmp_path / ".env").write_text(filled_in({URL: server.url, TOKEN: "file", "MODEL_ID": "m"}))
        keys = "y\n" if prompt else "Go.\ny\n"
        run = classroom("run", 6, "--live", "--file", file, *prompt, stdin=keys, env=environment)
    assert run.returncode == 0 and "Seen." in run.stdout, run.stdout
    first = server.requests[0]
    assert (first.key, first.body["model"], first.news) == ("file", "m", "Go.")
    assert list(tmp_path.glob("*/project/made"))


LOADS_IT_ALL = "from dotenv import load_dotenv\nload_dotenv(override=True)\n"
AGENTS = [slow(steps.source_after(1, [1])), LOADS_IT_ALL + steps.source_after(1)]


@pytest.mark.parametrize("source", AGENTS, ids=["mended", "own"])
@pytest.mark.exhaustive
def test_check_faults_and_play_never_use_the_students_dotenv(source, tmp_path, monkeypatch):
    file = saved(source, tmp_path)
    monkeypatch.chdir(tmp_path)
    with StandIn(script()) as students:
        (tmp_path / ".env").write_text(filled_in({URL: students.url, KEY: "file"}))
        # As in a clone, where a search from the checker's own folder finds the student's file.
        monkeypatch.setattr("dotenv.main.find_dotenv", lambda *_, **__: str(tmp_path / ".env"))
        assert set(judge("1", file).values()) == {""}
        outcome(FAULTS[1], file)
        arguments = ["run", 1, "--play", "--file", file, "Go."]
        run = classroom(*arguments, stdin="Played.\n", env=os.environ | {"TMPDIR": str(tmp_path)})
    assert run.returncode == 0 and not students.requests and not students.rejections
