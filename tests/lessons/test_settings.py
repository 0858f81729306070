import pytest

from classroom.exchange import script
from classroom.standin import StandIn
from tests.helpers.support import bash, python

UNSET = {"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_KEY": "", "MODEL_ID": ""}
DOTENV = "ANTHROPIC_BASE_URL={url}\nANTHROPIC_API_KEY=from-dotenv\nMODEL_ID=\n"


def assert_refused(run, *words):
    assert (run.status, run.stdout, run.requests) == (2, "", [])
    assert len(run.stderr.splitlines()) == 1
    assert all(word in run.stderr for word in words)


def test_no_key_points_to_the_demo(lab):
    lab.settings["ANTHROPIC_API_KEY"] = " "
    assert_refused(lab.run(), "ANTHROPIC_API_KEY", "python -m classroom run")
    assert "usage:" in lab.run(args=["--help"]).stdout


@pytest.mark.parametrize(
    "text, encoding",
    [
        (DOTENV, "utf-8-sig"),
        (DOTENV.replace("\n", "\r\n"), "utf-16"),
        ("\ufeff" + DOTENV, "utf-16-be"),
        (
            "# café\nexport ANTHROPIC_BASE_URL='{url}'\nANTHROPIC_API_KEY = \"from-dotenv\"",
            "cp1252",
        ),
    ],
    ids=["bom", "powershell", "big-endian", "quotes"],
)
def test_dotenv_in_any_form(lab, text, encoding):
    lab.settings, lab.dotenv, lab.dotenv_encoding = dict(UNSET), text, encoding
    [request] = lab.run("Hi.").requests
    assert (request.key, request.body["model"]) == ("from-dotenv", "claude-sonnet-5-6")


def test_the_environment_wins_and_the_workspace_is_not_consulted(lab):
    lab.dotenv = "MODEL_ID=from-dotenv\n"
    lab.write(".env", "BASH_TIMEOUT=soon\n")
    assert lab.run("Hi.").requests[0].body["model"] == "stand-in"


@pytest.mark.parametrize(
    "name, value",
    [
        ("BASH_TIMEOUT", "soon"),
        ("BASH_TIMEOUT", "nan"),
        ("BASH_TIMEOUT", "0"),
        ("MAX_TOKENS", "4k"),
        ("MAX_TOKENS", "30000"),
        ("ANTHROPIC_BASE_URL", "127.0.0.1:1"),
        ("ANTHROPIC_BASE_URL", "http://127.0.0.1:port"),
        ("ANTHROPIC_API_KEY", "“made-up”"),
        ("ALL_PROXY", "socks4://127.0.0.1:1"),
    ],
)
def test_a_bad_setting_is_named(lab, name, value):
    lab.settings |= {name: value, "NO_PROXY": "127.0.0.1"}
    assert_refused(lab.run(), name)


@pytest.mark.parametrize("args", [["--nonsense"], ["two", "words"], [" "], ["--mode", "yolo"]])
def test_bad_arguments(lab, args):
    assert_refused(lab.run(args=args), "--help")


@pytest.mark.parametrize("ending", ["/", "/v1", "/v1/"])
def test_base_url_endings(lab, ending):
    lab.settings["ANTHROPIC_BASE_URL"] = "{url}" + ending
    assert lab.run("Hi.").stdout == "Hi.\n"


def test_a_token_alone(lab):
    lab.settings |= {"ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "token"}
    assert lab.run("Hi.").requests[0].key == "token"


def test_a_url_from_dotenv_gets_only_the_key_from_dotenv(lab):
    lab.settings |= {"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_KEY": "from-the-shell"}
    lab.dotenv = "ANTHROPIC_BASE_URL={url}\nANTHROPIC_AUTH_TOKEN=from-dotenv\n"
    assert lab.run("Hi.").requests[0].key == "from-dotenv"
    lab.dotenv = "ANTHROPIC_BASE_URL={url}\n"
    assert_refused(lab.run(), "next to ANTHROPIC_BASE_URL")


def test_a_key_for_the_url_in_dotenv_goes_to_no_other(lab):
    with StandIn(script()) as other:
        lab.settings["ANTHROPIC_API_KEY"] = ""
        lab.dotenv = f"ANTHROPIC_BASE_URL={other.url}\nANTHROPIC_API_KEY=for-the-other\n"
        assert_refused(lab.run(), "ANTHROPIC_API_KEY")


def test_a_placeholder_key_is_not_masked(lab):
    lab.settings["ANTHROPIC_API_KEY"] = "local"
    run = lab.turn(bash(python("print('localhost')")), "Done.")
    assert run.requests[1].results[0].strip() == "localhost"


SHELLS_KEY = {"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_KEY": "from-the-shell"}


@pytest.mark.parametrize(
    "lines",
    [
        "ANTHROPIC_API_KEY=${ANTHROPIC_API_KEY}",
        'ANTHROPIC_AUTH_TOKEN="${ANTHROPIC_API_KEY:-none}"',
        "COPY=${ANTHROPIC_API_KEY}\nANTHROPIC_API_KEY=${COPY}",
    ],
    ids=["itself", "the other name", "through a copy"],
)
def test_dotenv_cannot_borrow_the_shells_key_for_its_own_server(lab, lines):
    lab.settings |= SHELLS_KEY
    lab.dotenv = "ANTHROPIC_BASE_URL={url}\n" + lines
    assert_refused(lab.run("Hi."), "next to ANTHROPIC_BASE_URL", "the shell's key")


def test_the_shells_key_does_not_reach_that_server_in_another_setting(lab):
    lab.settings |= SHELLS_KEY | {"MODEL_ID": ""}
    lab.dotenv = "MODEL_ID=model${ANTHROPIC_API_KEY}\n" + DOTENV.removesuffix("MODEL_ID=\n")
    [request] = lab.run("Hi.").requests
    assert (request.key, request.body["model"]) == ("from-dotenv", "model")


@pytest.mark.lessons(6)
def test_dotenv_cannot_borrow_the_shells_key_for_a_light_server(lab):
    lab.settings["LIGHT_LLM_MODEL_ID"] = "small"
    with StandIn(script()) as light:
        lab.dotenv = f"LIGHT_LLM_BASE_URL={light.url}\nLIGHT_LLM_API_KEY=${{ANTHROPIC_API_KEY}}"
        assert_refused(lab.run("Hi."), "LIGHT_LLM_API_KEY")
        lab.dotenv = lab.dotenv.replace(light.url, "{url}")  # the server that the key is for
        assert lab.run("Hi.").stdout == "Hi.\n"


@pytest.mark.parametrize(
    "value, shell, sent",
    [
        ("${OTHER_KEY}", {"OTHER_KEY": "for-this-server"}, "for-this-server"),
        ("from-the-shell", {}, "from-the-shell"),
        ("${ANTHROPIC_API_KEY}", {"ANTHROPIC_BASE_URL": "{url}"}, "from-the-shell"),
        ("${ANTHROPIC_AUTH_TOKEN:-local}", {}, "local"),
    ],
    ids=["another variable", "written out in both", "the shell's own server", "a default"],
)
def test_any_other_key_in_dotenv_reaches_its_server(lab, value, shell, sent):
    lab.settings |= SHELLS_KEY | shell
    lab.dotenv = "ANTHROPIC_BASE_URL={url}\nANTHROPIC_API_KEY=" + value
    assert lab.run("Hi.").requests[0].key == sent
