"""Formats 1 and 2 have an event for each reply and each call. Format 1 has none for a request."""

from classroom.trace.format4 import Format4
from classroom.trace.shape import Call, Json, Note, TracedReply


class Format2(Format4):
    previous = ""  # the kind of the last event

    def take(self, event: Json) -> None:
        agent = self.agent
        match event["event"]:
            case "request":
                request = agent.next_request(event["kept"], event["messages"], event["settings"])
                agent.add_step(request).asks_for_summary = bool(event.get("summary"))
            case "reply":
                has_request = self.previous in ("request", "added") and agent.steps
                step = agent.steps[-1] if has_request else agent.add_step()
                step.reply = TracedReply.of(event)
            case "tool_call":
                agent.add_call(Call.of(event))
            case "compaction" if event["v"] == 1 and self.previous == "reply":
                agent.steps[-1].asks_for_summary = True  # format 1 has no other sign of it
            case "added":
                agent.add(Note("addition", str(event["text"])))
            case "hook_failed":
                agent.add(Note("hook failure", str(event["text"])))
            case "request_failed":
                agent.add(Note("failure", str(event["error"])))
            case "turn_ended" if event["terminal_reason"] != "completed":
                agent.add(Note("failure", str(event.get("error") or event["terminal_reason"])))
        super().take(event)
        self.previous = event["event"]
