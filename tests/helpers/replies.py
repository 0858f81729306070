"""Replies that other servers send, and the stand-in does not."""

import json

from classroom.exchange import Failure, Reply


def raw_reply(content, usage=None):
    """A message exactly as given, where None is sent as null."""
    calls = any(block["type"] == "tool_use" for block in content or [])
    message = {"id": "m", "type": "message", "role": "assistant", "model": "stand-in"}
    message |= {"content": content, "usage": usage}
    message["stop_reason"] = "tool_use" if calls else "end_turn"
    return Failure(200, json.dumps(message), raw_type="application/json")


def over_budget(*blocks):
    """Only the sum of the three counts is past the default budget."""
    names = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]
    return Reply(list(blocks), usage=dict.fromkeys(names, 50_000))
