"""Rebuilds requests from a trace's `request` events, storing each message once."""

from dataclasses import dataclass, field

from classroom.rules import Json
from classroom.story import Step


@dataclass
class History:
    """A request names its last message, and each message names the one before it.

    Where a line of the trace is missing, the chain stops short of messages[0].
    """

    messages: list[Json] = field(default_factory=list)
    settings: list[Json] = field(default_factory=list)
    requests: dict[str, Json] = field(default_factory=dict)

    def add(self, steps: dict[str, Step]) -> None:
        """Take in one session's steps, by their keys."""
        previous = ""
        number = 0
        for key, step in steps.items():
            if event := step.last("request"):
                follows = event["number"] == number + 1
                self.requests[key] = self.rebuild(event, previous if follows else "")
                previous = key
                number = event["number"]
            elif step.all("reply"):
                previous = ""

    def rebuild(self, event: Json, previous: str) -> Json:
        past = self.requests.get(previous, {})
        kept = event["kept"]
        last = past.get("last") if kept <= past.get("length", 0) else None
        while last is not None and self.messages[last]["index"] >= kept:
            last = self.messages[last]["before"]
        for index, message in enumerate(event["messages"], kept):
            self.messages.append({"index": index, "before": last, "message": message})
            last = len(self.messages) - 1
        if event["settings"]:
            self.settings.append(event["settings"])
        return {
            "last": last,
            "length": kept + len(event["messages"]),
            "kept": kept,
            "dropped": max(past.get("length", 0) - kept, 0),
            "settings": len(self.settings) - 1 if event["settings"] else past.get("settings"),
            "previous": previous,
            "tokens": event.get("messages_tokens"),
            "first": event["number"] == 1,
        }
