"""The trace page in Chromium. Its name keeps this file out of the plain test run:

python -m pip install --group browser && python -m pytest tests/classroom/browser.py
"""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from classroom import traces
from classroom.exchange import Failure, Reply, call
from classroom.lessons import ROOT, minimal_path
from classroom.recording import Record
from classroom.retell import write_trace
from tests.helpers import pages
from tests.helpers.pages import MARKUP, perform, trace_of, unordered
from tests.helpers.support import LessonLab, classroom, read, write

pytestmark = pytest.mark.lessons(6)
PROJECTOR, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 844}
SCREENS = pytest.mark.parametrize("screen", [PROJECTOR, PHONE], ids=["projector", "phone"])
OURS = ".request:last-child"
# The least contrast of any visible text with the first background behind it, as WCAG defines it.
CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
    .map((n) => (n /= 255) <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4)
    .reduce((sum, n, i) => sum + n * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (node, colour = getComputedStyle(node).backgroundColor) =>
    colour.startsWith("rgba") ? behind(node.parentElement) : colour;
  return Math.min(...[...document.querySelectorAll("main *")]
    .filter((node) => node.checkVisibility() && [...node.childNodes].some((n) => n.data?.trim()))
    .map((node) => light(getComputedStyle(node).color) / light(behind(node)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""

# The words, in labels, that are drawn on more than one line.
BROKEN_WORDS = """() => {
  const labels = document.querySelectorAll("dt, figcaption, .badge, .legend, nav, h3, h4, .row b");
  const broken = [];
  for (const label of labels) {
    const texts = document.createTreeWalker(label, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      for (const word of texts.currentNode.data.matchAll(/\\w+/g)) {
        const range = new Range();
        range.setStart(texts.currentNode, word.index);
        range.setEnd(texts.currentNode, word.index + word[0].length);
        const tops = [...range.getClientRects()].map((box) => box.top);
        if (new Set(tops).size > 1) broken.push(word[0]);
      }
    }
  }
  return broken;
}"""


@pytest.fixture(scope="module")
def chromium():
    names = (os.getenv("CHROMIUM") or "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "Put chromium on PATH, or set CHROMIUM to a Chromium or Chrome."
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(chromium):
    """Opens a trace's page. A script error, a dialog or a second file fails the test."""
    problems, tabs = [], []

    def open_page(trace, screen=PROJECTOR, scheme="light"):
        url = pages.draw(trace).as_uri()
        tab = chromium.new_page(viewport=screen, color_scheme=scheme, offline=True)
        for event in ("pageerror", "dialog", "console"):
            tab.on(event, lambda problem: problems.append(problem))
        tab.on("request", lambda request: request.url == url or problems.append(request.url))
        tab.goto(url)
        tabs.append(tab)
        return tab

    yield open_page
    for tab in tabs:
        tab.close()
    assert not problems


def choose(tab, key):
    tab.click(f'.bar[data-step="{key}"]')


def texts(tab, selector):
    return tab.locator(selector).all_text_contents()


def in_view(tab, selector):
    box, screen = tab.locator(selector).first.bounding_box(), tab.viewport_size
    ends = (("x", "width"), ("y", "height"))
    return all(-1 <= box[start] <= screen[size] - box[size] + 1 for start, size in ends)


def fits_the_width(tab):
    return tab.evaluate("document.documentElement.scrollWidth") <= tab.viewport_size["width"]


def text_of(block):
    compact = json.dumps(block.get("input"), separators=(",", ":"), ensure_ascii=False)
    return block.get("text") or block.get("thinking") or block.get("content") or compact


def shown_bodies(tab):
    """Every step's JSON, once its rows are seen to say the same and to mark what is new."""
    bodies, previous = [], []
    for key in tab.locator(".bar").evaluate_all("bars => bars.map(bar => bar.dataset.step)"):
        tab.dispatch_event(f'.bar[data-step="{key}"]', "click")
        body = json.loads(tab.text_content(f"{OURS} .json"))
        messages, previous = body["messages"], [] if key.endswith("-1") else previous
        contents = [each["content"] for each in messages]
        blocks = [b for c in contents for b in ([{"text": c}] if isinstance(c, str) else c)]
        assert texts(tab, f"{OURS} .block pre") == list(map(text_of, blocks))
        assert texts(tab, f"{OURS} .row > pre")[0] == body["system"]
        assert texts(tab, f"{OURS} .tools > :not(s)") == [tool["name"] for tool in body["tools"]]
        new = ["system", "tools", "also"] if not previous else []
        for n, message in enumerate(messages):
            new += [f"[{n}] {message['role']}"] * (messages[: n + 1] != previous[: n + 1])
        assert texts(tab, f"{OURS} .new > summary b") == new
        bodies.append(body)
        previous = messages
    return bodies


@pytest.mark.parametrize("demo", pages.TRACED)
def test_each_step_shows_the_request_that_the_server_received(demo, visit, tmp_path):
    trace, requests = perform(demo, tmp_path)
    assert unordered(shown_bodies(visit(trace))) == unordered(each.body for each in requests)


def test_it_opens_on_the_story_with_a_fresh_list_beside_the_parents(visit, tmp_path):
    trace, requests = perform("6", tmp_path)
    tab = visit(trace)
    assert all(in_view(tab, f".helper >> nth={n}") for n in range(3)) and in_view(tab, "#chart")
    parent, child = map(json.loads, texts(tab, ".json"))
    sent = [each.body for each in requests]
    assert sent[sent.index(child) - 1] == parent
    assert len(parent["messages"]) > len(child["messages"]) == 1
    assert texts(tab, "mark") == ["task"] and texts(tab, "s") == ["no task"]
    left, right = (each.bounding_box() for each in tab.locator(".request").all())
    assert left["y"] == right["y"] and in_view(tab, f"{OURS} .block")
    tab.click(".helper >> nth=2 >> .call")
    assert "write_file" in tab.inner_text(".event >> nth=0")


def test_a_compaction_shows_before_and_after(visit, tmp_path):
    trace, requests = perform("5", tmp_path)
    tab = visit(trace)
    tab.click(".bar:has(.compaction)")
    at = next(n for n, each in enumerate(requests) if "Summarise the work" in each.news)
    assert list(map(json.loads, texts(tab, ".json"))) == [r.body for r in requests[at : at + 2]]


@SCREENS
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_fits_the_screen_and_can_be_read(screen, scheme, visit, tmp_path):
    tab = visit(perform("6 part 2", tmp_path)[0], screen, scheme)
    assert fits_the_width(tab) and tab.evaluate(CONTRAST) >= 4.5
    white = tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert white == (scheme == "light")
    choose(tab, "1-3")
    assert in_view(tab, "#title") and in_view(tab, ".request h4")
    tab.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    assert fits_the_width(tab) and tab.evaluate(CONTRAST) >= 4.5


@SCREENS
def test_136_steps_by_keyboard(screen, visit, lab):
    requests = pages.long_session(lab, 136)
    tab = visit(trace_of(lab), screen)
    assert fits_the_width(tab) and in_view(tab, '.bar[data-step="0-136"]')
    for key in ("Tab", "ArrowRight", "ArrowRight", "ArrowLeft"):
        tab.keyboard.press(key)
    assert "step 2:" in tab.inner_text("#title") and in_view(tab, "#title")
    tab.keyboard.press("Escape")
    tab.keyboard.press("Tab")  # leaves the chart, and does not walk through it
    assert tab.evaluate("document.activeElement.matches('#story .call')")
    tab.keyboard.press("Enter")
    assert "step 1:" in tab.inner_text("#title")
    choose(tab, "0-135")
    tab.click("#on")
    tab.click("#on")
    assert json.loads(tab.text_content(".json")) == requests[-1].body
    assert in_view(tab, "#title") and in_view(tab, ".new > summary")


def uncovered(tab, selector):
    """In view, and not under the heading that stays at the top."""
    nav = tab.locator("nav").bounding_box()
    below_nav = tab.locator(selector).first.bounding_box()["y"] >= nav["y"] + nav["height"]
    return below_nav and in_view(tab, selector)


@SCREENS
def test_a_click_on_a_denied_call_brings_it_and_its_reason_into_view(screen, visit, tmp_path):
    tab = visit(perform("6 part 2", tmp_path)[0], screen)
    tab.click(".call.bad")
    asked, reason, _ = texts(tab, ".picked")
    assert "NOTES.md" in asked and "not given the tool write_file" in reason
    assert uncovered(tab, ".picked >> nth=0") and uncovered(tab, ".picked >> nth=1")
    assert not in_view(tab, ".row.new >> nth=-1")


@SCREENS
def test_a_click_finds_one_call_among_many_and_why_a_turn_is_in_doubt(screen, visit, lab):
    reads = [read(f"gone-{n}") for n in range(8)]
    replies = [reads, write("a.py", "("), *["Done."] * 4, Reply([read("cut")], "max_tokens")]
    lab.talk("One\nTwo\n", *replies)
    tab = visit(trace_of(lab), screen)
    for link, wanted in [
        (".call:has-text('gone-5')", "gone-5"),
        (".call:has-text('cut')", "max_tokens"),
        (".notice:has-text('unverified') .link", "does not compile"),
        (".notice:has-text('failed') .link", "did not finish"),
    ]:
        tab.click(link)
        assert wanted in texts(tab, ".picked")[-1] and uncovered(tab, ".picked >> nth=-1")


@SCREENS
def test_there_is_a_way_back_to_the_chart(screen, visit, tmp_path):
    tab = visit(perform("6 part 2", tmp_path)[0], screen)
    choose(tab, "3-2")
    tab.locator(".event").last.scroll_into_view_if_needed()
    assert in_view(tab, "#up") and not in_view(tab, "#chart")
    tab.click("#up")
    assert in_view(tab, "#chart") and in_view(tab, ".bar[aria-current]")


@SCREENS
def test_labels_keep_their_words_whole(screen, visit, lab):
    task = call("task", prompt="Look.", description="internationalisation")
    too_long = Reply([], "model_context_window_exceeded")
    replies = [task, too_long, write("a"), "Done.", Failure(401)]
    lab.turn(*replies, flags=["--enable-verification-agent"])
    tab = visit(trace_of(lab), screen)
    for key in ("0-1", "0-3", "1-1", "2-1"):
        choose(tab, key)
        assert tab.evaluate(BROKEN_WORDS) == [] and fits_the_width(tab)
    is_cut = "all => all.map((arrow) => arrow.scrollWidth > arrow.clientWidth)"
    assert tab.locator(".arrow").evaluate_all(is_cut) == [False, False]


def test_text_stays_text(visit, lab):
    requests = pages.markup_everywhere(lab)
    tab = visit(trace_of(lab))
    assert unordered(shown_bodies(tab)) == unordered(each.body for each in requests)
    assert tab.inner_text(".helper").count(MARKUP) == 3 and not tab.locator("img").count()


@SCREENS
def test_long_thinking_and_a_missing_size_do_not_spoil_it(screen, visit, lab):
    lab.turn(Reply([read("a")], thinking="hm" * 20_000 + " and so\n" * 2000, usage={}), "Done.")
    tab = visit(trace_of(lab), screen)
    for key in ("0-1", "0-2"):
        choose(tab, key)
        assert fits_the_width(tab) and tab.locator("#body").bounding_box()["height"] < 1500


def test_after_a_torn_request_it_says_what_it_cannot_show(visit, tmp_path):
    trace, requests = perform("4", tmp_path)
    pages.tear(trace, "request", 1)
    tab = visit(trace)
    choose(tab, "0-2")
    assert "cannot be shown" in tab.inner_text("#body") and not texts(tab, ".request")
    choose(tab, "0-3")
    assert "The first 3 cannot be shown" in tab.inner_text("#body") and not texts(tab, ".json")
    assert texts(tab, ".row b") == ["[3] assistant", "[4] user"]
    assert texts(tab, ".block pre")[-1] == requests[2].news


def test_a_format_1_trace_shows_its_events(visit, tmp_path):
    folder = shutil.copytree(
        Path(__file__).parents[1] / "release/7b95332/trace", tmp_path / "trace"
    )
    tab = visit(traces.find(folder))
    choose(tab, "1-1")
    assert "Format 1 did not record" in tab.inner_text("#body")
    assert "twelve quinces" in tab.inner_text("#body")


@SCREENS
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_of_the_last_minimal_demo(screen, scheme, visit, tmp_path):
    run = classroom("run", 6, "--minimal", env=os.environ | {"TMPDIR": str(tmp_path)})
    tab = visit(Path(re.search(r'view "(.*)"', run.stdout)[1]), screen, scheme)
    assert fits_the_width(tab) and tab.evaluate(CONTRAST) >= 4.5
    assert texts(tab, "mark") == ["task"] and texts(tab, "s") == ["no task"]
    sizes = re.findall(r"(?:grew to|holds) ([\d,]+) tokens", run.stdout)
    for key, size in zip(["1-7", "0-2"], sizes, strict=True):
        choose(tab, key)
        assert f"about {size} tokens" in tab.inner_text(f"{OURS} h4")
        assert tab.evaluate(BROKEN_WORDS) == [] and fits_the_width(tab)
    spills = "all => all.filter((each) => each.scrollHeight > each.clientHeight).length"
    assert not tab.locator("figcaption").evaluate_all(spills)


@SCREENS
@pytest.mark.parametrize("file", [minimal_path(6), ROOT / "docs/mine.py"], ids=["minimal", "mine"])
def test_a_typed_agents_steps_show_the_requests_that_it_sent(file, screen, visit, tmp_path):
    lab = LessonLab(6, file, tmp_path)
    lab.write("a", MARKUP * 20)
    large = Reply([read("a")], usage={"input_tokens": 200_000})
    child = [large, f"Gist: {MARKUP}", read("gone"), Failure(401, MARKUP)]
    trace, bodies = pages.retold(lab, call("task", prompt=MARKUP), *child, "Done.")
    tab = visit(trace, screen)
    assert unordered(shown_bodies(tab)) == unordered(bodies) and not tab.locator("img").count()
    tab.click(".link:has-text('By summary')")
    assert list(map(json.loads, texts(tab, ".json"))) == bodies[2:4]
    tab.click(".call.bad:has-text('gone')")
    assert "not a file" in texts(tab, ".picked")[-1] and uncovered(tab, ".picked >> nth=0")
    assert tab.evaluate(BROKEN_WORDS) == [] and fits_the_width(tab)


def test_a_rejected_request_of_any_shape_can_be_read(visit, tmp_path):
    body = {"tools": {"bash": None}, "messages": [{"content": [None, "Go."]}, {"role": "user"}]}
    tab = visit(write_trace([Record(body, error="400: malformed")], tmp_path, []))
    assert json.loads(tab.text_content(".json")) == body and "malformed" in tab.inner_text("#story")
