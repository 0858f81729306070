import re
from html.parser import HTMLParser

import pytest

from classroom.__main__ import main
from classroom.exchange import call
from classroom.usage import input_size
from tests.support import read

pytestmark = pytest.mark.lessons(6)
MARKUP = '"></template></pre><img src=x onerror=alert(1)><script>$panels</script>'


class Page(HTMLParser):
    def __init__(self, trace):
        super().__init__()
        assert main(["view", str(trace)]) == 0
        self.tags, self.text = [], ""
        self.feed(trace.with_suffix(".html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


@pytest.fixture
def session(lab):
    lab.settings["CONTEXT_BUDGET"] = "3000"
    lab.write("big", MARKUP * 150)
    task = call("task", prompt=MARKUP, description=MARKUP)
    run = lab.turn(task, [read(".env"), read("big")], "The gist.", MARKUP, "Done.")
    return lab.workspace / f".traces/{lab.events()[0]['session_id']}.jsonl", run.requests


def test_the_page_shows_each_step_and_keeps_text_as_text(session):
    trace, requests = session
    page = Page(trace)
    sizes = [re.search(r"([\d,]+) tokens$", bar["title"])[1] for bar in page.all("button")]
    assert sizes == [f"{input_size(requests[n].usage):,}" for n in (0, 4, 1, 2, 3)]
    assert len(page.all("figure")) == 2 and MARKUP in page.text
    marks = [mark.get("class") for mark in page.all("b")]
    assert marks[-3:] == ["subagent_started", "denial", "compaction"]
    assert len(page.all("script")) == 1
    assert not any({"src", "href", "onerror"} & set(attributes) for _, attributes in page.tags)


def test_a_half_written_line_and_a_missing_child_are_tolerated(session):
    trace, _ = session
    trace.write_bytes(trace.read_bytes() + b'{"v": 1, "text": "\xe4\xb8')
    next(trace.parent.glob("child-*")).unlink()
    page = Page(trace)
    assert len(page.all("button")) == 2 and "no trace file" in page.text


@pytest.mark.parametrize(
    "text", ["", "one\ntwo\n", '{"v": 3, "event": "x"}\n', '{"v": 1, "event": "reply", "usage": 3}']
)
def test_what_is_not_a_trace_is_refused(text, tmp_path, capsys):
    (tmp_path / "a.jsonl").write_text(text)
    assert main(["view", str(tmp_path / "a.jsonl")]) == 2
    assert "a.jsonl" in capsys.readouterr().err and not (tmp_path / "a.html").exists()
