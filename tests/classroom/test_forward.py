"""`run --live` on an agent that writes no trace: what passes through classroom is unchanged."""

import contextlib
import gzip
import http.client
import json
import os
import re
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import anthropic
import pytest

from classroom.course import ROOT, lesson_source
from classroom.exchange import Failure, Reply, call, script
from classroom.forward import Forwarder
from classroom.lessons import minimal_path
from classroom.standin import StandIn
from tests.helpers.pages import Page, unordered
from tests.helpers.support import bash, classroom, posix, python, read, saved, wait_until
from tests.helpers.terminal import CTRL_C, Terminal

KEY = "made-up-key-of-the-user"
ASK = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Café?"}]}
REPLY = {"content": [{"type": "text", "text": "Hello."}], "stop_reason": "end_turn"}


@contextlib.contextmanager
def forwarded(url):
    records = []
    with Forwarder(url, records, set()) as server:
        yield server, records


def client_of(server):
    return anthropic.Anthropic(api_key=KEY, base_url=server.url, max_retries=0)


@contextlib.contextmanager
def endpoint(respond):
    """A server whose every byte a test chooses."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"]))
            seen.append(self)
            respond(self)

    seen = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def packed_reply(handler):
    head = b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\nRequest-Id: r1\r\n\r\n"
    handler.wfile.write(head + gzip.compress(json.dumps(REPLY).encode()))


def post(server, path="/v1/messages", headers=()):
    connection = http.client.HTTPConnection("127.0.0.1", server.server_port, timeout=30)
    connection.request("POST", path, json.dumps(ASK, indent=3), dict(headers))
    return contextlib.closing(connection)


def test_path_headers_and_body_pass_both_ways_and_no_key_is_added():
    headers = {"anthropic-beta": "a,b", "X-Mine": "caf\xe9"}
    with (
        endpoint(packed_reply) as (url, seen),
        forwarded(f"{url}/gateway") as (server, records),
        post(server, "/v1/messages?beta=true", headers) as connection,
    ):
        response = connection.getresponse()
        assert json.load(response) == REPLY and response.headers["Request-Id"] == "r1"
        assert "Content-Encoding" not in response.headers
    [got] = seen
    assert got.path == "/gateway/v1/messages?beta=true" and got.headers["Host"] in url
    assert got.body.decode() == json.dumps(ASK, indent=3)
    assert {name: got.headers[name] for name in headers} == headers
    assert "Authorization" not in got.headers and "X-Api-Key" not in got.headers
    assert [(each.body, each.reply) for each in records] == [(ASK, REPLY)]


@pytest.mark.parametrize(
    "failure",
    [
        Failure(429, "slow down", "text/plain", {"Retry-After": "7"}),
        Failure(200, "<html>Log in</html>", "text/html"),
        Failure(200, '{"type": "error"}', "application/json"),
    ],
)
def test_an_error_arrives_as_it_was_sent(failure):
    with (
        StandIn(script(failure)) as real,
        forwarded(real.url) as (server, records),
        post(server) as connection,
    ):
        response = connection.getresponse()
        assert (response.status, response.read().decode()) == (failure.status, failure.message)
    assert response.headers["Content-Type"] == failure.raw_type
    assert response.headers["Retry-After"] == failure.headers.get("Retry-After")
    assert failure.message in records[0].error and not records[0].reply


def test_a_dropped_connection_is_dropped(capsys):
    with (
        StandIn(script(Failure(0))) as real,
        forwarded(real.url) as (server, records),
        pytest.raises(anthropic.APIConnectionError),
    ):
        client_of(server).messages.create(**ASK)
    assert "connection failed" in records[0].error and "failed" in capsys.readouterr().out


def test_a_stream_arrives_while_it_is_written_and_is_recorded_whole():
    arrived = threading.Event()
    in_time = []
    content = [{"type": "text", "text": "One, two."}, read("a")]
    reply = Reply(content, midway=lambda: in_time.append(arrived.wait(20)))
    with StandIn(script(reply)) as real, forwarded(real.url) as (server, records):
        with client_of(server).messages.stream(**ASK) as stream:
            for _ in stream.text_stream:
                arrived.set()
            message = stream.get_final_message().to_dict()
        assert wait_until(lambda: records[0].reply)
    assert in_time == [True] and real.requests[0].key == KEY and KEY in server.keys
    assert records[0].reply["content"][1:] == [content[0], content[1] | {"id": "toolu_1"}]
    assert records[0].reply["content"][0] == message["content"][0]
    assert records[0].reply["usage"] == real.requests[0].usage


def test_a_body_that_breaks_off_does_not_look_whole():
    def break_off(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{")

    with (
        endpoint(break_off) as (url, _),
        forwarded(url) as (server, records),
        post(server) as connection,
        pytest.raises(http.client.IncompleteRead),
    ):
        connection.getresponse().read()
    assert records[0].error and not records[0].reply


def test_when_the_agent_hangs_up_so_does_classroom(capsys):
    hung_up = threading.Event()

    def wait(handler):
        handler.connection.recv(1)
        hung_up.set()

    with endpoint(wait) as (url, seen), forwarded(url) as (server, records):
        with post(server) as connection:
            assert wait_until(lambda: seen)
            connection.sock.shutdown(socket.SHUT_RDWR)
        assert hung_up.wait(20) and wait_until(lambda: records[0].error)
    assert "stopped waiting" in records[0].error and not capsys.readouterr().out


@pytest.fixture
def environment(tmp_path):
    return os.environ | {"TMPDIR": str(tmp_path)}


def trace_in(run):
    assert run.returncode == 0, run.stdout
    return Path(re.search(r'classroom view "(.*)"', run.stdout)[1])


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "variable, direct", [("HTTP_PROXY", ""), ("all_proxy", "x.test"), ("http_proxy", "*")]
)
def test_the_users_proxy_is_for_the_endpoint_and_not_for_classroom(variable, direct, environment):
    def reply(handler):
        head = b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n"
        handler.wfile.write(head + json.dumps(REPLY).encode())

    with endpoint(reply) as (proxy, proxied), endpoint(reply) as (url, reached):
        environment |= {variable: proxy, "NO_PROXY": direct, "no_proxy": direct}
        environment |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY}
        run = classroom("run", 1, "--minimal", "--live", "Go.", env=environment)
    assert "Answer Hello." in Page(trace_in(run)).turns[0]
    paths = [[each.path for each in seen] for seen in (proxied, reached)]
    assert paths == ([[], ["/v1/messages"]] if direct == "*" else [[f"{url}/v1/messages"], []])


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "source",
    [minimal_path(6), ROOT / "docs/mine.py", ROOT / "tests/helpers/other_agent.py"],
    ids=["minimal", "mine", "other"],
)
def test_live_gives_a_page_with_every_request_and_no_key(source, tmp_path, environment):
    file = shutil.copy(source, tmp_path / "mine.py")
    environment |= {"ANTHROPIC_API_KEY": "made-up-key-in-the-shell", "CONTEXT_BUDGET": "99999"}
    environment |= {"OTHER_API_KEY": "made-up-key-for-another"}
    leak = bash(python("import os; print([v for n, v in os.environ.items() if '_KEY' in n])"))
    replies = [call("task", prompt="Look."), leak, Failure(500, f"bad: {KEY}"), "Seen.", "Done."]
    with StandIn(script(*replies)) as real:
        (tmp_path / ".env").write_text(f"ANTHROPIC_BASE_URL={real.url}\nANTHROPIC_API_KEY={KEY}")
        run = classroom("run", 6, "--live", "--file", file, "Go.", stdin="y\ny\n", env=environment)
    trace = trace_in(run)
    page = Page(trace)
    assert {request.key for request in real.requests} == {KEY} and KEY in real.requests[2].news
    sent = re.sub(r"made-up-key[\w-]*", "[key hidden]", json.dumps([r.body for r in real.requests]))
    assert unordered(page.bodies()) == unordered(json.loads(sent))
    assert "bad: [key hidden]" in page.children[0] and "Seen." in page.children[0]
    assert not any("made-up-key" in each.read_text("utf-8") for each in trace.parent.iterdir())


@pytest.mark.exhaustive
def test_an_agent_that_finds_its_own_way_gets_no_page(tmp_path, environment):
    own_way = "from dotenv import load_dotenv\nload_dotenv(override=True)\n"
    file = saved(own_way + minimal_path(1).read_text(), tmp_path)
    with StandIn(script("Done.")) as real:
        (tmp_path / ".env").write_text(f"ANTHROPIC_BASE_URL={real.url}\nANTHROPIC_API_KEY={KEY}")
        run = classroom("run", 1, "--live", "--file", file, "Go.", env=environment)
    assert run.returncode == 0 and "Done." in run.stdout and "there is no trace" in run.stdout


@pytest.mark.exhaustive
def test_code_py_talks_to_its_endpoint_directly(tmp_path, environment):
    file = saved(lesson_source(1), tmp_path)
    where = bash(python("import os; print(os.environ['ANTHROPIC_BASE_URL'])"))
    with StandIn(script(where, "Done.")) as real:
        environment |= {"ANTHROPIC_BASE_URL": real.url, "ANTHROPIC_API_KEY": KEY}
        run = classroom("run", 1, "--live", "--file", file, "Go.", env=environment)
    assert real.url in real.requests[1].news and "trace" not in run.stdout


@posix
@pytest.mark.exhaustive
def test_after_ctrl_c_in_a_child_the_parent_goes_on(tmp_path, environment):
    asked, over = threading.Event(), threading.Event()

    def too_late(request):
        asked.set()
        over.wait(60)
        return "Too late."

    file = shutil.copy(ROOT / "docs/mine.py", tmp_path)
    command = [ROOT / "classroom/__main__.py", "run", 6, "--live", "--file", file]
    with StandIn(script(call("task", prompt="Look."), too_late, "Still here.")) as real:
        environment |= {"ANTHROPIC_BASE_URL": real.url, "ANTHROPIC_API_KEY": KEY}
        with Terminal(command, environment, tmp_path) as terminal:
            terminal.type("Go.\n", after="you> ")
            assert asked.wait(30)
            terminal.type(CTRL_C)
            terminal.type("And now?\n", after="you> ")
            terminal.expect("Still here.")
            terminal.type("q\n", after="you> ")
            assert terminal.status() == 0
        over.set()
    page = Page(next(tmp_path.glob("*/project/.traces/????????????.jsonl")))
    assert list(page.bars) == ["0-1", "0-2", "1-1"] and "stopped waiting" in page.children[0]
    assert "To parent Interrupted." in page.children[0] and "And now?" in page.turns[0]
