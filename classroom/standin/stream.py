"""A finished message, retold as the events of a streamed one."""

import json
from collections.abc import Callable, Iterator

from classroom.standin.rules import Json

_FILLED_BY_DELTAS: Json = {"text": "", "thinking": "", "input": {}}


def events(message: Json, midway: Callable[[], object]) -> Iterator[Json]:
    opening: Json = {"content": [], "stop_reason": None}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        blank = {key: empty for key, empty in _FILLED_BY_DELTAS.items() if key in block}
        yield {"type": "content_block_start", "index": index, "content_block": block | blank}
        for delta in deltas(block, midway):
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {key: message.get(key) for key in ("stop_reason", "stop_sequence")}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}


def deltas(block: Json, midway: Callable[[], object]) -> Iterator[Json]:
    if block["type"] == "text":
        half = len(block["text"]) // 2
        yield {"type": "text_delta", "text": block["text"][:half]}
        midway()
        yield {"type": "text_delta", "text": block["text"][half:]}
    elif block["type"] == "thinking":
        yield {"type": "thinking_delta", "thinking": block["thinking"]}
        yield {"type": "signature_delta", "signature": block["signature"]}
    elif block["type"] == "tool_use":  # redacted thinking comes whole, in its opening event
        yield {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
