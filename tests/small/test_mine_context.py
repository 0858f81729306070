"""docs/mine.py: a long conversation keeps the user's words, and never gets stuck."""

import pytest

from classroom.course import ROOT
from classroom.exchange import Failure, Reply
from tests import benchmark
from tests.helpers.replies import over_budget
from tests.helpers.support import bash, python, read, touch, write

TOO_LONG = Failure(400, "prompt is too long")
NO_CREDIT = Failure(400, "Your credit balance is too low")


def test_all_the_users_words_outlive_two_compactions(mine):
    replies = ["First.", over_budget(touch("a")), "One summary.", over_budget(read("a"))]
    run = mine.talk("A rule.\nThe job.\nnot there\n", *replies, "Another summary.", "Second.")
    rule, mark, job, reason, label, summary = run.requests[-1].news.splitlines()
    assert (rule, job, summary) == ("A rule.", "The job.", "Another summary.")
    assert "task now" in mark and reason.endswith("not there") and "no orders" in label


def test_a_prompt_that_was_typed_twice_is_marked_at_its_second_place(mine):
    run = mine.talk("Go on.\nGo on.\n", "First.", over_budget(read("a")), "A summary.", "Second.")
    first, mark, second = run.requests[-1].news.splitlines()[:3]
    assert first == second == "Go on." and "task now" in mark


def test_an_objection_is_not_kept_as_the_users_words(mine):
    replies = [write("a.py", "def ("), "Done.", over_budget(write("a.py", "")), "A summary."]
    run = mine.run(*replies, "Fixed.", stdin="y\ny\n")
    assert "compile" not in run.requests[-1].history and "A summary." in run.requests[-1].news


@pytest.mark.parametrize("no_summary", [Reply([]), ["First I will look.", read("b")]])
def test_without_a_summary_the_work_is_kept_as_a_digest(mine, no_summary):
    mine.write("a.txt", "quince")
    last = mine.run(over_budget(read("a.txt")), no_summary, "Done.").requests[-1]
    assert "quince" in last.news and not last.results


@pytest.mark.parametrize("failure", [NO_CREDIT, Reply([], "max_tokens")])
def test_a_failed_request_for_a_summary_keeps_the_history(mine, failure):
    mine.write("a.txt", "quince")
    run = mine.run(over_budget(read("a.txt")), failure, "Done.")
    assert run.requests[-1].results == ["quince"] and "No summary" in run.stdout


@pytest.mark.parametrize("reads, summaries", [(8, 0), (30, 1)])
def test_a_pasted_log_does_not_buy_a_summary_at_every_step(mine, reads, summaries):
    mine.settings["CONTEXT_BUDGET"] = "5000"
    mine.write("a.txt", "x" * 700)
    log = "a line of a log " * 1100
    replies = iter([*[read("a.txt")] * reads, "Done."])

    def model(request):
        return "A summary." if "Summarise" in request.news else next(replies)

    run = mine.run_model(model, [log])
    assert run.stdout.count("[Compacted]") == summaries and log in run.requests[-1].history


@pytest.mark.parametrize(
    "overflow",
    [
        TOO_LONG,
        Failure(400, "Your request exceeded model token limit: 8192"),
        Failure(400, "Range of input length should be [1, 30720]"),
        Failure(400, "Prompt exceeds max length"),
        Failure(400, "n_keep: 5000 >= n_ctx: 4096"),
        Failure(400, "the request exceeds the available context size"),
        Failure(413, "Request Entity Too Large"),
    ],
    ids=lambda failure: failure.message[:20],
)
def test_it_recovers_from_an_overflow_in_any_servers_words(mine, overflow):
    mine.write("a.txt", "quince")
    run = mine.run(read("a.txt"), overflow, "Done.")
    assert run.status == 0 and "quince" in run.requests[-1].news and not run.requests[-1].results


def test_an_overflow_keeps_both_ends_of_the_newest_result(mine):
    mine.window = 4000
    loud = bash(python("print('BEGIN'.lower(), 'x' * 19000, 'END'.lower())"))
    run = mine.run(read("first.txt"), loud, "Done.", stdin="y\n")
    news = run.requests[-1].news
    assert [word for word in ("Go.", "first.txt", "begin", "end\\n") if word not in news] == []
    assert "characters were cut" in news and "too long" in run.stdout and run.status == 0


def test_a_digest_of_many_reads_still_names_each_file(mine):
    names = [f"file{number}.txt" for number in range(30)]
    for name in names:
        mine.write(name, "x" * 1500)
    news = mine.run(*map(read, names), TOO_LONG, "Done.").requests[-1].news
    assert [name for name in names if name not in news] == []


def test_a_new_prompt_that_meets_an_overflow_is_still_the_request(mine):
    last = mine.talk("One.\nTwo.\n", "First.", TOO_LONG, "Second.").requests[-1]
    assert "The task now is:\nTwo.\n" in last.news and last.history.count("Two.") == 1


def test_a_prompt_that_cannot_be_sent_does_not_block_the_next(mine):
    mine.window = 2000
    run = mine.talk(f"One.\n{'x' * 20_000}\nThree.\n", "First.", "Third.")
    assert "was not kept" in run.stderr and "First." in run.requests[-1].history
    assert run.requests[-1].news == "Three."


def test_a_failure_while_making_room_loses_nothing(mine):
    mine.write("a.txt", "quince")
    run = mine.talk("One.\nTwo.\n", read("a.txt"), TOO_LONG, Failure(401), "Second.")
    assert run.requests[-1].results == ["quince"]


def test_another_400_is_shown_and_loses_nothing(mine):
    mine.write("a.txt", "quince")
    run = mine.talk("One.\nTwo.\nThree.\n", read("a.txt"), NO_CREDIT, NO_CREDIT, "Third.")
    assert run.stderr.count("credit balance") == 2 and "Third." in run.stdout
    assert run.requests[-1].results == ["quince"] and "Two." in run.requests[-1].news


@pytest.mark.exhaustive
def test_the_cache_cuts_the_bill_to_a_fifth(tmp_path):
    agent = ROOT / "docs/mine.py"
    uncached = tmp_path / "uncached.py"
    uncached.write_text(agent.read_text().replace('cache_control={"type": "ephemeral"},', ""))
    files = benchmark.sources(40, 4000)
    with_cache, without = (
        benchmark.billed(benchmark.reading_session(6, files, agent=each))
        for each in (agent, uncached)
    )
    assert with_cache <= 0.2 * without
