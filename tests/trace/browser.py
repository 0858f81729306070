"""The trace page in Chromium. Its name keeps this file out of the plain test run:

python -m pip install --group browser && python -m pytest tests/trace/browser.py
"""

import json
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from classroom.checks import call, python, read, write
from classroom.standin.messages import Reply
from classroom.trace.page import view
from tests.lessons.support import report, task, verdict
from tests.trace.support import MARKUP, REJECTED, STORED, VERIFIED, long_trace

pytestmark = pytest.mark.lessons(6)
WIDE = {"width": 1280, "height": 720}
NARROW = {"width": 390, "height": 844}
SCREENS = pytest.mark.parametrize("screen", [WIDE, NARROW], ids=["wide", "narrow"])
CHOSEN = ".request:not(.other)"
OPEN_ALL = "document.querySelectorAll('details').forEach((each) => each.open = true)"
SCROLLERS = """[...document.querySelectorAll("body *")]
  .filter((node) => /auto|scroll/.test(getComputedStyle(node).overflow)).length"""
# The least contrast of any visible text with the first background behind it, as WCAG defines it.
CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
    .map((n) => (n /= 255) <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4)
    .reduce((sum, n, i) => sum + n * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (node, colour = getComputedStyle(node).backgroundColor) =>
    colour.startsWith("rgba") || node.closest(".bar") ? behind(node.parentElement) : colour;
  return Math.min(...[...document.querySelectorAll("main *")]
    .filter((node) => node.checkVisibility() && [...node.childNodes].some((n) => n.data?.trim()))
    .map((node) => light(getComputedStyle(node).color) / light(behind(node)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


@pytest.fixture(scope="module")
def chromium():
    names = (os.getenv("CHROMIUM") or "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "Put chromium on PATH, or set CHROMIUM to a Chromium or Chrome."
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def visit(chromium, tmp_path):
    """Opens a trace's page. An error in its script, or a request for a file, fails the test."""
    problems = []
    page = chromium.new_page()
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda sent: sent.is_navigation_request() or problems.append(sent.url))

    def visit(trace, screen=WIDE, scheme="light"):
        page.set_viewport_size(screen)
        page.emulate_media(color_scheme=scheme)
        page.goto(view(trace, tmp_path / "page.html").as_uri())
        return page

    yield visit
    page.close()
    assert not problems


@pytest.fixture
def run(lab):
    """Four turns, with a child in each. Markup is in every text."""
    lab.write("a.txt", f"{MARKUP}\n{'x' * 2000} the end")
    turn = [task(MARKUP), [MARKUP, read("a.txt"), read(MARKUP)], MARKUP, MARKUP]
    return lab.run(*turn * 4, args=[], stdin=f"{MARKUP}\n" * 4)


def choose(page, key):
    page.click(f'.bar[data-step="{key}"]')


@SCREENS
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_has_one_scroll_and_its_text_stays_text(visit, lab, run, screen, scheme):
    page = visit(lab.workspace, screen, scheme)
    assert page.locator("#cards > .card").count() == 4
    assert page.locator("#cards > .card:has(.card.child)").count() == 4
    for key in ("2-1", "2-2"):
        choose(page, key)
        page.evaluate(OPEN_ALL)
        assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
        assert page.evaluate(SCROLLERS) == 0
        assert page.evaluate(CONTRAST) >= 4.5
        assert page.locator("img").count() == 0
        assert MARKUP.strip() in page.text_content("#requests")
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (background == "rgb(255, 255, 255)") == (scheme == "light")


def test_each_bar_is_on_one_scale_and_shows_what_was_sent(visit, lab, run):
    page = visit(lab.workspace)
    shown = []
    pixels_per_token = []
    for bar in page.locator(".bar").all():
        bar.click()
        shown.append(json.loads(page.text_content(f"{CHOSEN} .whole pre")))
        tokens = int(bar.text_content().replace(",", ""))
        pixels_per_token.append(bar.locator("span").bounding_box()["height"] / tokens)
    assert len(shown) == len(run.requests)
    assert all(request.body in shown for request in run.requests)
    assert max(pixels_per_token) < 1.02 * min(pixels_per_token)


@SCREENS
def test_a_child_stands_beside_its_parent_and_what_differs_stands_out(visit, lab, run, screen):
    page = visit(lab.workspace, screen)
    page.locator(".card.child .link").last.click()
    assert page.locator("mark").all_text_contents() == ["no task", "a fresh list"]
    child = page.locator(CHOSEN).bounding_box()
    parent = page.locator(".request.other").bounding_box()
    assert 0 <= child["y"] < screen["height"]
    assert child["y"] == parent["y"] if screen is WIDE else child["y"] < parent["y"]


def test_only_the_new_rows_are_open_and_a_long_text_unfolds(visit, lab, run):
    page = visit(lab.workspace)
    choose(page, "1-2")
    assert page.locator(".differs[open] b").all_text_contents() == ["[1] assistant", "[2] user"]
    assert "the end" not in page.inner_text("#requests")
    page.click(".differs .link")
    assert "the end" in page.inner_text("#requests")


def test_before_stands_beside_after_a_compaction(visit, lab):
    lab.write("a.txt", "quinces " * 50)
    large = Reply([read("a.txt")], usage={"input_tokens": 120_000})
    lab.run(large, "I read it.", "Done.")
    page = visit(lab.workspace, NARROW)
    page.click(".row .link")
    assert page.locator(".differs b").all_text_contents() == ["[0] user"]
    assert "I read it." in page.inner_text(CHOSEN)
    assert "quinces" in page.inner_text(".request.other")


@SCREENS
def test_the_keyboard_reaches_the_bars_and_the_cards(visit, screen, tmp_path):
    page = visit(long_trace(tmp_path / "a.jsonl", 300), screen)
    for key in ("Tab", "ArrowRight", "ArrowRight", "ArrowLeft", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert "request 3 " in page.inner_text("#title")
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
    page.focus(".card .link")
    page.keyboard.press("Enter")
    assert "request 1 " in page.inner_text("#title:focus")


@SCREENS
@pytest.mark.parametrize("key", ["0-4", "0-40", "0-60"])
def test_the_new_messages_of_a_late_bar_are_in_view(visit, screen, key, tmp_path):
    page = visit(long_trace(tmp_path / "a.jsonl", 60), screen)
    choose(page, key)
    news = page.locator(".differs[open]").all()
    assert len(news) == 2
    assert all(0 <= each.bounding_box()["y"] < screen["height"] - 20 for each in news)
    page.evaluate(OPEN_ALL)
    assert "000 000" in page.inner_text("#requests")


@SCREENS
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_what_went_wrong_is_seen_with_nothing_opened(visit, lab, screen, scheme):
    search = call("grep", path="a/long/way/down/" * 5, pattern="needle")
    explorers = [task("Look.", subagent_type="explore")] * 4
    work = [[search, python("exit(1)"), write("a.txt"), *explorers], *[report()] * 4, "Done."]
    verifier = [verdict("GOOD", "Fine."), REJECTED]
    cut_off = Reply([read("a.txt")], stop_reason="max_tokens")
    lab.run(*work, *verifier, cut_off, args=VERIFIED[:-1], stdin="Go.\nMore.\n")
    page = visit(lab.workspace, screen, scheme)
    seen = page.inner_text("#cards")
    for words in ("[exit code 1]", "No call", "unfounded", "Rejected", "UNVERIFIED", "Not run"):
        assert words in seen
    assert "Dropped" in seen and "pattern: needle" in seen
    assert page.locator(".call summary").first.evaluate("(n) => n.scrollWidth <= n.clientWidth")
    assert page.locator("figcaption").last.inner_text() == "Child 5\nVerifier"
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
    assert page.evaluate(CONTRAST) >= 4.5


@pytest.mark.parametrize("folder", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_every_step_of_a_stored_trace_opens(visit, folder):
    page = visit(folder)
    for bar in page.locator(".bar").all():
        bar.click()
        assert "stop_reason" in page.inner_text(CHOSEN)
