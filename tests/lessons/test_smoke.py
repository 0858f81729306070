"""The lessons against a real endpoint, and only one that is named. See docs/real-models.md."""

import json
import os

import pytest

from classroom.exchange import script
from classroom.lessons import minimal_path

COMMAND = "echo smoke-test"
PROMPT = f"Run this command with the bash tool, and tell me its output: {COMMAND}"


@pytest.fixture
def connected(lab, pytestconfig):
    url = pytestconfig.getoption("endpoint")
    if not url:
        pytest.skip("no --endpoint was given")
    lab.settings |= {name: os.getenv(name, "") for name in ("SSL_CERT_FILE", "SSL_CERT_DIR")}
    lab.settings["MAX_TOKENS"] = os.getenv("SMOKE_MAX_TOKENS", "")
    lab.settings["ANTHROPIC_BASE_URL"] = url
    lab.settings["ANTHROPIC_API_KEY"] = os.getenv("SMOKE_KEY", "local")
    lab.settings["MODEL_ID"] = pytestconfig.getoption("endpoint_model")
    return lab


@pytest.fixture
def lesson(connected):
    with connected.imported() as (module, _):
        real_shell = module.run_in_shell

        def guarded_shell(command, log):
            """Nobody is watching, so the model gets one harmless command and no other."""
            return real_shell(command, log) if command == COMMAND else f"run only: {COMMAND}"

        module.run_in_shell = guarded_shell
        module.MAIN.max_steps = 2
        yield module


def converse(lesson, messages, prompt):
    """A weak model may ramble or say nothing. A request that the server refuses is our fault."""
    if not lesson.run_turn(messages, lesson.MAIN, prompt):
        note = messages[-1]["content"]
        assert any(reason in note for reason in ("max_steps]", "max_tokens]", "empty_reply]")), note


def test_a_tool_call_and_a_second_turn(lesson):
    messages = []
    for _ in range(2):
        converse(lesson, messages, PROMPT)
    assert '"tool_result"' in json.dumps(messages), "the model never called a tool"


@pytest.mark.lessons(5)
def test_the_server_accepts_a_compacted_history(lesson):
    messages = []
    converse(lesson, messages, PROMPT)
    lesson.compact(messages, lesson.MAIN)
    converse(lesson, messages, "What did I ask you to run?")
    assert COMMAND in json.dumps(messages[0]) and sum(lesson.MAIN.usage.values()) > 0


@pytest.mark.lessons(6)
def test_the_server_accepts_a_child_and_its_wrap_up(lesson, lab):
    try:
        lesson.run_subagent(PROMPT, lesson.replace(lesson.GENERAL, max_steps=2))
    except lesson.TurnFailed as failure:
        assert failure.reason in ("max_steps", "max_tokens"), str(failure)
    assert lab.events("reply", child=True)


@pytest.mark.lessons(6)
def test_the_server_accepts_minimal_py_with_a_compaction_and_a_child(connected):
    connected.file.write_bytes(minimal_path(6).read_bytes())
    with connected.serve(script()):
        agent = connected.load()
        create = agent.client.messages.create
        loop = agent.agent_loop
        max_tokens = int(os.getenv("SMOKE_MAX_TOKENS") or 16_000)

        def only_the_command(call):
            return None if call["input"] == {"command": COMMAND} else f"run only: {COMMAND}"

        agent.HOOKS["PreToolUse"] = [only_the_command]
        agent.client.messages.create = lambda **body: create(**body | {"max_tokens": max_tokens})
        agent.agent_loop = lambda messages, tools, **options: loop(messages, tools, limit=2)
        messages = []
        agent.run_turn(messages, PROMPT)  # it raises if the server rejects a request
        assert '"tool_result"' in json.dumps(messages), "the model never called a tool"
        agent.compact(messages, agent.TOOLS, messages[0])
        agent.run_turn(messages, "What did I ask you to run?")
        agent.run_subagent(PROMPT)
