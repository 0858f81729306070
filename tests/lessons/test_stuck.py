"""A conversation is never stuck, and never waits in silence."""

import pytest

from classroom.exchange import Failure, Reply, script
from classroom.standin import StandIn
from tests.helpers.models import compacted, reader, wants_summary
from tests.helpers.support import OVERFLOWS, bash, is_dead, posix, read, touch, wait_until

compacts = pytest.mark.lessons(5)
REFUSAL = Reply([touch("never")], "refusal", stop_details={"explanation": "It breaks a rule."})


def test_a_refused_turn_leaves_the_history(lab):
    def refusing(request):
        return REFUSAL if "BAD" in request.history else "Fine."

    run = lab.talk("One.\nTwo.\nThree.\n", "First.", bash("echo BAD"), refusing, refusing)
    assert run.stdout == "First.\nFine.\n" and "It breaks a rule." in run.stderr
    last = run.requests[-1]
    assert last.messages[:2] == run.requests[1].messages[:2] and "Two." not in last.history
    assert "refusal" in last.news and "rule" not in last.news and not lab.has("never")


@compacts
def test_a_refused_turn_does_not_come_back_through_a_compaction(lab):
    lab.settings["CONTEXT_BUDGET"] = "3000"
    lab.write("big", "word " * 3000)
    refused = [read("big"), "BAD gist.", REFUSAL]
    run = lab.talk("Rule.\nBAD\nNext.\n", "Ok.", *refused, read("big"), " ", "Fine.")
    assert len(compacted(run)) == 2 and run.stdout == "Ok.\nFine.\n"
    assert all("BAD" not in each.history and "Rule." in each.history for each in run.requests[4:])


@compacts
@pytest.mark.parametrize("wording", OVERFLOWS)
def test_an_overflow_in_any_words_is_recovered_from(lab, wording):
    lab.window, lab.too_long = 4000, wording
    run = lab.run_model(reader(lab, 5), ["Go."])
    assert run.stdout == "Ok.\n" and run.server.overflows and compacted(run)


@compacts
@pytest.mark.parametrize(
    "failure",
    [Failure(529), Failure(429, "token limit exceeded"), Failure(400, "credit is too low")]
    + [Failure(504, "the upstream took too long")],
    ids=["overloaded", "rate limit", "another 400", "slow gateway"],
)
@pytest.mark.parametrize("budget", [3000, 9000], ids=["at a summary", "at a step"])
def test_an_outage_leaves_the_history_and_the_budget_alone(lab, failure, budget):
    lab.settings["CONTEXT_BUDGET"] = str(budget)
    lab.write("big", "word " * 3000)

    def model(request):
        if "Again." in request.history:
            return "Fine."
        return read("big") if request.news == "Go." else failure

    run = lab.run_model(model, [], "Go.\nAgain.\n")
    resumed = next(each for each in run.requests if "Again." in each.history)
    assert "word " * 3000 in resumed.results[0] and run.stdout == "Fine.\n"
    assert wants_summary(resumed) == (budget == 3000)
    assert run.stderr.count(f"of {budget:,} tokens") == 2


@compacts
@pytest.mark.parametrize("then", [[], [Failure(529)] * 3], ids=["recovery", "an outage"])
@pytest.mark.parametrize("why, lasts", [("Output was blocked", False), ("Input too long", True)])
def test_a_lower_budget_outlasts_the_turn_only_if_it_cured_a_named_overflow(lab, why, lasts, then):
    lab.write("big", "word " * 3000)
    run = lab.turn(read("big"), Failure(400, why), "The gist.", *then, "Done.")
    assert compacted(run) and ("of 128,000 tokens" not in run.stderr) == (lasts and not then)


@compacts
def test_a_broken_history_is_reported_and_not_compacted_away(lab):
    lab.write("big", "word " * 3000)
    run = lab.turn(read("big"), Failure(400, "a tool_use has no tool_result"))
    assert len(run.requests) == 2 and "has no tool_result" in run.stderr


def test_a_window_that_counts_max_tokens(lab):
    def model(request):
        too_much = request.body["max_tokens"] + 500 > 16_384
        return Failure(400, "the context length is 16384") if too_much else "Fine."

    assert "lower MAX_TOKENS" in lab.run_model(model, ["Go."]).stderr
    lab.settings["MAX_TOKENS"] = "4000"
    assert lab.run_model(model, ["Go."]).stdout == "Fine.\n"


def test_the_model_learns_the_limit_that_cut_it_off(lab):
    lab.settings["MAX_TOKENS"] = "2000"
    news = lab.talk("One.\nTwo.\n", Reply([touch("never")], "max_tokens"), "Ok.").requests[1].news
    assert "2,000 tokens" in news and "smaller parts" in news


def test_each_retry_is_shown_before_its_wait(lab, monkeypatch):
    screens = []
    monkeypatch.setattr("time.sleep", lambda seconds: screens.append(lab.screen()))
    run = lab.run(Failure(429, headers={"Retry-After": "90"}), Failure(0), "Fine.")
    assert [screen.count("Retrying") for screen in screens] == [1, 2] and "in 90" in screens[0]
    assert run.stdout == "Fine.\n"


@pytest.mark.parametrize("name", ["http_proxy", "ALL_PROXY"])
def test_a_proxy_in_the_way_is_named(lab, name):
    with StandIn(script()) as proxy:
        lab.settings |= {name: proxy.url.replace("//", "//me:hunter2@"), "NO_PROXY": ""}
        caught = lab.run("Hi.")
        lab.settings["NO_PROXY"] = "127.0.0.1"
        direct = lab.run(Failure(401))
    assert f"the proxy in {name}".lower() in caught.stderr.lower()
    assert "hunter2" not in caught.screen and "proxy" not in direct.stderr and direct.requests


@posix
@pytest.mark.parametrize(
    "command",
    [
        "set -m; sh job.sh | tail",  # as `timeout 300 sh job.sh | tail`, which macOS lacks
        "set -m; (sh job.sh &); sleep 60",
        "perl -MPOSIX -e 'fork ? sleep 60 : (setsid, exec qw(sh job.sh))'",
    ],
    ids=["its own group", "an orphan", "its own session"],
)
def test_killing_a_command_reaches_what_left_the_process_group(lab, command):
    with lab.imported(bash(command), "Done.") as (lesson, requests):
        lesson.MAX_OUTPUT = 2**20  # a flood, and not the clock, ends it once the job has started
        lab.write("job.sh", "echo $$ > pid; head -c 2000000 /dev/zero >&2; exec sleep 60")
        lesson.ask()
    assert "was killed" in requests[1].news and wait_until(lambda: is_dead(lab.read("pid")), 5)


@posix
def test_a_command_arrives_whole_without_being_an_argument(lab):
    text = "a\\\\b \"c\" 'd' $e é\n" * 20_000  # more than Linux allows in one argument
    assert not lab.use("bash", command=f"cat > out <<'END'\n{text}END\ncat; echo ok").failed
    assert lab.read("out") == text.encode()
