"""Settings, and the rule that a key goes only to the server that was set beside it."""

import socket

import pytest

from classroom.standin.messages import script
from classroom.standin.server import StandIn
from tests.lessons.support import add_code, explore, report

URL = "ANTHROPIC_BASE_URL"
KEY = "ANTHROPIC_API_KEY"
TOKEN = "ANTHROPIC_AUTH_TOKEN"
HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
IN_FILE = f"{URL}={{url}}\n{KEY}=file-key\n"


@pytest.fixture
def lab(lab):
    """Nothing is set. A request for the default URL would get no further than the stand-in."""
    lab.settings = {URL: "", KEY: "", "MODEL_ID": ""}
    lab.settings |= {"HTTPS_PROXY": "{url}", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    lab.dotenv = ""
    return lab


@pytest.mark.parametrize(
    ("shell", "dotenv"),
    [
        ({URL: "{url}"}, f"{KEY}=secret"),
        ({URL: "{url}"}, f"{TOKEN}=secret\n{URL}="),
        ({URL: "{url}"}, f"{KEY}=secret\n{URL}={{url}}/another"),
        ({KEY: "secret"}, f"{URL}={{url}}"),
        ({}, ""),
    ],
)
def test_without_a_key_beside_the_url_one_line_says_what_to_set(lab, shell, dotenv):
    lab.settings |= shell
    lab.dotenv = dotenv
    run = lab.run("Never asked.")
    [line] = run.screen.splitlines()
    assert KEY in line and URL in line and "secret" not in line
    assert (run.status, run.requests) == (1, [])


@pytest.mark.parametrize(
    ("shell", "dotenv", "key"),
    [
        ({URL: "{url}", KEY: "shell-key"}, IN_FILE, "shell-key"),
        ({URL: "{url}/v1/", TOKEN: "shell-token"}, "", "shell-token"),
        ({URL: "{url}"}, IN_FILE, "file-key"),
        ({KEY: "shell-key", TOKEN: "shell-token"}, IN_FILE, "file-key"),
        ({}, f"\ufeffexport {KEY}='file-key'\r\n{URL}={{url}}\r\n", "file-key"),
        ({"OTHER": "shell-key"}, f"{URL}={{url}}\n{KEY}=${{OTHER}}", "${OTHER}"),
    ],
)
def test_the_key_beside_the_url_is_the_only_one_sent(lab, shell, dotenv, key):
    lab.settings |= shell
    lab.dotenv = dotenv
    [request] = lab.run("Hello.").requests
    assert request.key == key
    assert "shell-" not in str(request.headers).replace(key, "")


@pytest.mark.parametrize(
    ("shell", "is_sent"),
    [({}, False), ({KEY: "shell-key"}, False), ({URL: "{url}", KEY: "shell-key"}, True)],
)
def test_the_headers_of_the_shell_go_only_to_the_server_of_the_shell(lab, shell, is_sent):
    lab.settings |= shell | {HEADERS: "X-Gateway: secret"}
    lab.dotenv = IN_FILE
    [request] = lab.run("Hello.").requests
    assert ("x-gateway" in request.headers) == is_sent


@pytest.mark.lessons(6)
def test_a_light_server_gets_its_own_key_and_none_of_the_headers(lab):
    lab.settings |= {URL: "{url}", KEY: "shell-key", HEADERS: "X-Gateway: secret"}
    with StandIn(script(report())) as light:
        lab.dotenv = f"LIGHT_LLM_BASE_URL={light.url}\nLIGHT_LLM_API_KEY=light-key\n"
        lab.dotenv += "LIGHT_LLM_MODEL_ID=small\n"
        run = lab.run(explore(), "Done.")
    [request] = light.requests
    assert (request.key, request.body["model"]) == ("light-key", "small")
    assert "x-gateway" not in request.headers
    assert (run.requests[1].key, run.requests[1].headers["x-gateway"]) == ("shell-key", "secret")


@pytest.mark.lessons(6)
def test_a_light_server_without_a_key_is_reported_before_any_work(lab):
    lab.dotenv = IN_FILE + "LIGHT_LLM_BASE_URL={url}\nLIGHT_LLM_MODEL_ID=small\n"
    run = lab.run("Never asked.")
    assert "LIGHT_LLM_API_KEY" in run.stderr
    assert (run.status, run.requests) == (1, [])


@pytest.mark.parametrize(
    ("flag", "dotenv"),
    [("--help", ""), ("-h", f"{URL}={{url}}"), ("--help", "LIGHT_LLM_MODEL_ID=small")],
)
def test_the_help_needs_no_key(lab, number, flag, dotenv):
    lab.dotenv = dotenv + "\nLIGHT_LLM_BASE_URL={url}"
    run = lab.run(args=[flag])
    assert "usage:" in run.stdout and f"Lesson {number}" in run.stdout
    assert (run.status, run.stderr) == (0, "")


def test_a_setting_of_the_shell_comes_before_the_same_in_the_file(lab):
    lab.settings["MODEL_ID"] = "from-shell"
    lab.dotenv = IN_FILE + "MODEL_ID=from-file\nMAX_TOKENS=30000\n"
    [request] = lab.run("Hello.").requests
    assert (request.body["model"], request.body["max_tokens"]) == ("from-shell", 30_000)


@pytest.mark.parametrize(
    "name, text", [("BASH_TIMEOUT", "2m"), ("BASH_TIMEOUT", "-1"), ("MAX_TOKENS", "16.000")]
)
def test_a_setting_with_a_bad_number_is_named(lab, name, text):
    lab.dotenv = IN_FILE + f"{name}={text}\n"
    run = lab.run("Never asked.")
    assert f"{name} must be a number such as" in run.stderr
    assert (run.status, run.requests) == (1, [])


@pytest.mark.parametrize(
    "dotenv",
    [
        f"{KEY}=another-key\nANTHROPIC_BASEURL={{url}}",
        f"{URL}={{url}}\n{KEY}=another-key\n{URL}=",
        f"{TOKEN}=another-key",
    ],
    ids=["mistyped", "above the empty line", "no URL"],
)
def test_the_key_of_another_provider_never_goes_to_anthropic(lab, dotenv):
    lab.dotenv = dotenv
    run = lab.run(args=[], stdin="")  # no prompt, so no request
    [line] = run.screen.splitlines()
    assert "sk-ant-" in line and URL in line and "another-key" not in line
    assert run.status == 1


@pytest.mark.parametrize("in_shell", ["", "another-key"])
def test_a_key_of_anthropics_needs_no_url(lab, in_shell):
    lab.settings[KEY] = in_shell
    lab.dotenv = f"{KEY}=sk-ant-made-up"
    add_code(lab, "print(connect('ANTHROPIC').api_key)")
    run = lab.run(args=[], stdin="")  # no prompt, so no request
    assert "https://api.anthropic.com" in run.stderr
    assert (run.status, run.stdout) == (0, "sk-ant-made-up\n")


@pytest.mark.parametrize("scheme", ["socks", "socks5"])
def test_a_socks_proxy_gets_one_line_without_its_password(lab, scheme):
    lab.settings["ALL_PROXY"] = f"{scheme}://me:secret@127.0.0.1:1080"
    lab.dotenv = IN_FILE
    run = lab.run(args=[], stdin="")
    [line] = run.screen.splitlines()
    assert "ALL_PROXY" in line and "socks" in line and "secret" not in line
    assert run.status == 1


def test_the_wait_for_a_connection_is_short_and_that_for_a_reply_is_long(lab):
    lab.dotenv = IN_FILE
    add_code(lab, "print(connect('ANTHROPIC').timeout.connect)")
    run = lab.run("Hello.")
    assert float(run.stdout.split()[0]) <= 10
    assert run.requests[0].headers["x-stainless-read-timeout"] == "600"


@pytest.mark.exhaustive
@pytest.mark.lessons(6)
def test_a_server_that_accepts_no_connection_gives_an_error(lab):
    with socket.socket() as server, socket.socket() as first:
        server.bind(("127.0.0.1", 0))
        server.listen(0)
        first.connect(server.getsockname())  # it fills the queue, so the next one is left waiting
        lab.dotenv = f"{URL}=http://127.0.0.1:{server.getsockname()[1]}\n{KEY}=made-up"
        run = lab.run()
    assert "APITimeoutError" in run.stderr and run.status == 1
