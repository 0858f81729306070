"""Estimated token counts, with a prompt cache."""

import json
import math

from classroom.standin.rules import Json, fingerprints, flatten

INPUT_PRICES = {
    "input_tokens": 1.0,
    "cache_creation_input_tokens": 1.25,
    "cache_read_input_tokens": 0.1,
}


def tokens(block: Json) -> int:
    """An estimate: four characters of JSON make a token."""
    return math.ceil(len(json.dumps(block, ensure_ascii=False)) / 4)


def input_size(usage: Json) -> int:
    return sum(usage.get(name) or 0 for name in INPUT_PRICES)


class Cache:
    """Remembers each whole request that asked for caching, for as long as the server runs."""

    def __init__(self) -> None:
        self.prefixes: set[tuple[str, str]] = set()

    def charge(self, body: Json) -> Json:
        blocks = flatten(body)
        sizes = [tokens(block) for _, block in blocks]
        if not body.get("cache_control"):
            return dict.fromkeys(INPUT_PRICES, 0) | {"input_tokens": sum(sizes)}
        scope = json.dumps([body["model"], body.get("tool_choice", {"type": "auto"})])
        keys = [(scope, past) for past in fingerprints(blocks)]
        known = max((n for n, key in enumerate(keys) if key in self.prefixes), default=0)
        self.prefixes.add(keys[-1])
        return {
            "input_tokens": 0,
            "cache_creation_input_tokens": sum(sizes[known:]),
            "cache_read_input_tokens": sum(sizes[:known]),
        }
