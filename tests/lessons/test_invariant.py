"""Whatever happens, each request is valid, the next prompt is answered, and no text is lost."""

import json
import random
import sys

import pytest

from classroom.exchange import Failure, Reply, as_reply, call
from tests.helpers.models import report, verdict, wants_summary
from tests.helpers.support import OVERFLOWS, bash, ctrl_c, edit, read, write

CALLS = [
    *[read("big"), read("big"), read("gone"), write("a.py", "("), write("a.py"), call("fly")],
    *[bash("exit 1"), bash("echo \ud800"), bash("sudo --version"), call("bash", command=None)],
    *[call("task", prompt="Job."), call("task", prompt="Look.", subagent_type="explore")],
    *[read("") | {"input": text} for text in ('{"path": "big"}', '{"path": "\\ud800"}', "{", "7")],
    *[call("read_file", path="big", offset=value) for value in ("1", "NaN", None)],
    read("gone") | {"id": "the same"},
]
TEXTS = ["Text.", "", " \n", "\udc80", "long " * 900, report(), verdict("FAIL"), verdict("PASS")]
TEXTS += [f"```json\n{report()}\n```"]
FAILURES = [Failure(401), Failure(500), Failure(413), Failure(400, "prompt is too long")]
FAILURES += [Failure(400, wording) for wording in OVERFLOWS]
FAILURES += [Failure(200, "<html>", "text/html"), Failure(200, "{", "application/json")]
STOPS = [None] * 12 + ["tool_use", "end_turn", "max_tokens", "refusal", "pause_turn"]
ENDINGS = [Failure(401), Reply([], "refusal"), Reply([], "max_tokens")]


class Chaos:
    """A model that does anything at all until its steps run out, and then behaves."""

    def __init__(self):
        self.rng, self.steps, self.down = random.Random(), 0, False
        self.drawn = set()

    def __call__(self, request):
        rng, self.steps = self.rng, self.steps - 1
        if "Summarise the work" in request.news and self.steps >= 0 and rng.random() < 0.4:
            self.down = True  # until the turn has ended
            self.drawn.add("an outage at a summary")
        if self.down:
            return Failure(529)
        if self.steps < 0:
            return "Calm."
        if rng.random() < 0.15:
            return ctrl_c(request) if rng.random() < 0.25 else rng.choice(FAILURES)
        parts = rng.choices(TEXTS, k=rng.randrange(3)) + rng.choices(CALLS, k=rng.randrange(4))
        rng.shuffle(parts)
        thinking, usage = rng.choice([None, "Hm."]), rng.choice([None, None, {}])
        return Reply(as_reply(parts).content, rng.choice(STOPS), thinking, usage)


def interrupt_after(lines):
    """Ctrl-C at any line of the lesson, from the moment that agent_loop starts."""
    inside = False

    def tracer(frame, event, argument):
        nonlocal lines, inside
        if frame.f_code.co_filename != "lesson.py" or frame.f_code.co_name == "run_turn":
            return None
        if frame.f_code.co_name == "agent_loop" and frame.f_back.f_code.co_name == "run_turn":
            inside = event != "return"
        if inside and event == "line" and (lines := lines - 1) == 0:
            raise KeyboardInterrupt
        return tracer

    return tracer


# An interrupt at just the wrong line leaves a file or a process to the garbage collector.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_property_no_sequence_breaks_the_conversation(lab, pytestconfig):
    lab.write("big", "word " * 1500)
    chaos = Chaos()
    with lab.serve(chaos, stdin="y\nn\n" * 50_000) as server:
        for seed in range(lab.number, pytestconfig.getoption("sequences") + 1, 6):
            rng = chaos.rng = random.Random(seed)
            lesson, messages = lab.load(), []
            server.window = rng.choice([None, 4000]) if lab.number >= 5 else None
            server.too_long = rng.choice(OVERFLOWS)
            lesson.MAIN.context_budget = rng.choice([2500, 128_000])
            lesson.MAIN.max_steps = rng.choice([4, 100])
            if lab.number == 6 and rng.random() < 0.5:
                lesson.register_hook("Stop", lesson.verify_work)
            for turn in range(rng.randint(1, 3)):
                chaos.steps, debugger = rng.randint(1, 6), sys.gettrace()
                if rng.random() < 0.3:
                    sys.settrace(interrupt_after(rng.randint(1, 300)))
                lesson.run_turn(messages, lesson.MAIN, f"Prompt {turn}.")
                sys.settrace(debugger)
                chaos.down = False
                if "ended in a refusal" in str(messages[-1]):
                    chaos.drawn.add("a refusal")
                    assert f"Prompt {turn}." not in str(messages), seed
            chaos.steps = 0
            assert lesson.run_turn(messages, lesson.MAIN, "The last prompt."), seed
            assert "The last prompt." in server.requests[-1].history, seed
            assert not server.rejections and not server.crashes, seed
            server.requests.clear()
            lab.stderr.seek(0)  # or a long run would reach the limit on output
    assert len(chaos.drawn) == (2 if lab.number >= 5 else 1), chaos.drawn
    # run_turn also survives bugs, and names them by their class: there must be none.
    assert not [line for line in lab.screen().split("\n") if "Error]" in line or "hook" in line]


class Meddler:
    """A model that reads, writes, delegates and fails at random, while a user edits the files.

    Each line that anyone writes is unique."""

    def __init__(self, lab):
        self.lab = lab
        self.count = 0
        self.overwrites = 0
        self.tries = 0

    def start(self, seed):
        self.rng = random.Random(seed)
        self.sent = {}  # to each agent: all the text of its requests, and of its own replies
        self.authors = {}  # of each text that an agent has tried to write
        self.unsent = []  # lines that were removed by an agent that they never reached
        for name in "ab":
            self.lab.write(name, "".join(self.line() for _ in range(self.rng.choice([2, 25]))))

    def line(self):
        self.count += 1
        return f"<{self.count}> {'word ' * 12}\n"

    def watch(self, lesson):
        """Judge each overwrite against what the stand-in really received."""
        real = lesson.TOOLS["write_file"]

        def judged(path, content):
            before = self.lab.read(path).decode().splitlines()
            self.tries += 1
            answer = real.handler(path, content)
            self.overwrites += 1
            sent = self.sent[self.authors[content]]
            self.unsent += [line for line in before if line not in sent]
            return answer

        lesson.TOOLS["write_file"] = lesson.Tool(real.definition, judged)

    def __call__(self, request):
        rng = self.rng
        if wants_summary(request):
            return rng.choice(["The gist.", "The gist.", Failure(401)])
        agent = self.child if "subagent" in request.system else "parent"
        self.sent[agent] = self.sent.get(agent, "") + request.history
        if rng.random() < 0.3:
            name = rng.choice("ab")
            lines = self.lab.read(name).decode().splitlines(keepends=True)
            lines.insert(rng.randint(0, len(lines)), self.line())
            self.lab.write(name, "".join(lines))
        if rng.random() < 0.1:
            return ctrl_c(request) if rng.random() < 0.25 else rng.choice(ENDINGS)
        if rng.random() < 0.15:
            return "Done."
        calls = [self.some_call(agent) for _ in range(rng.randint(1, 3))]
        if agent == "parent" and "task" in request.tools and rng.random() < 0.3:
            self.child = f"child {self.line()}"
            calls.insert(rng.randint(0, len(calls)), call("task", prompt="Job."))
        self.sent[agent] += json.dumps(calls)
        return calls

    def some_call(self, agent):
        name = self.rng.choice("ab")
        text = self.line()
        self.authors[text] = agent
        part = call("read_file", path=name, offset=self.rng.randint(1, 2), limit=2)
        first_line = self.lab.read(name).decode().split("\n")[0]
        change = edit(name, f"{first_line}\n", text)
        return self.rng.choice([read(name), read(name), part, change, write(name, text)])


@pytest.mark.lessons(2)
def test_property_no_write_removes_text_that_its_agent_was_never_sent(lab, pytestconfig):
    meddler = Meddler(lab)
    with lab.serve(meddler) as server:
        for seed in range(lab.number, pytestconfig.getoption("sequences") // 2 + 1, 6):
            meddler.start(seed)
            lesson = lab.load()
            lesson.MAIN.mode = "auto"
            lesson.MAIN.context_budget = meddler.rng.choice([2500, 128_000])
            meddler.watch(lesson)
            messages = []
            for _ in range(3):
                lesson.run_turn(messages, lesson.MAIN, "Go.")
            assert not meddler.unsent and not server.rejections and not server.crashes, seed
            server.requests.clear()
            lab.stderr.seek(0)  # or a long run would reach the limit on output
    assert 0 < meddler.overwrites < meddler.tries
