"""The lessons against a real endpoint, and only one that is named. See docs/real-models.md."""

import json
import os

import pytest

COMMAND = "echo smoke-test"
PROMPT = f"Run this command with the bash tool, and tell me its output: {COMMAND}"


@pytest.fixture
def lesson(lab, pytestconfig):
    url = pytestconfig.getoption("endpoint")
    if not url:
        pytest.skip("no --endpoint was given")
    lab.settings |= {name: os.getenv(name, "") for name in ("SSL_CERT_FILE", "SSL_CERT_DIR")}
    lab.settings["MAX_TOKENS"] = os.getenv("SMOKE_MAX_TOKENS", "")
    lab.settings["ANTHROPIC_BASE_URL"] = url
    lab.settings["ANTHROPIC_API_KEY"] = os.getenv("SMOKE_KEY", "local")
    lab.settings["MODEL_ID"] = pytestconfig.getoption("endpoint_model")
    with lab.imported() as (module, _):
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
