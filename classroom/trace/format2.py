"""Formats 1 and 2, which earlier releases wrote. Format 1 has no `request` events."""

from classroom.trace.shape import Agent, Call, Compaction, Json, Note, Reply, Step, Turn


class Format2:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.previous = ""  # the kind of the last event

    def take(self, event: Json) -> None:
        agent = self.agent
        match event["event"]:
            case "prompt":
                agent.turns.append(Turn(str(event["text"])))
            case "request":
                request = agent.next_request(event["kept"], event["messages"], event["settings"])
                agent.add_step(request).asks_for_summary = bool(event.get("summary"))
            case "reply":
                has_request = self.previous in ("request", "added") and agent.steps
                step = agent.steps[-1] if has_request else agent.add_step()
                step.reply = Reply.of(event)
            case "tool_call":
                self.last_step().calls.append(Call.of(event))
            case "denial":
                self.call_for(event).is_denied = True
            case "tool_result":
                call = self.call_for(event)
                call.result = str(event["text"])
                call.is_error = bool(event.get("is_error"))
            case "compaction":
                if event["v"] == 1 and self.previous == "reply":  # its only sign of such a step
                    agent.steps[-1].asks_for_summary = True
                agent.add(Compaction(str(event.get("text") or ""), len(agent.steps)))
            case "objection":
                agent.add(Note("objection", str(event["text"])))
            case "added":
                agent.add(Note("addition", str(event["text"])))
            case "hook_failed":
                agent.add(Note("hook failure", str(event["text"])))
            case "request_failed":
                agent.add(Note("failure", str(event["error"])))
            case "turn_ended" if event["terminal_reason"] != "completed":
                agent.add(Note("failure", str(event.get("error") or event["terminal_reason"])))
        self.previous = event["event"]

    def last_step(self) -> Step:
        return self.agent.steps[-1] if self.agent.steps else self.agent.add_step()

    def call_for(self, event: Json) -> Call:
        calls = self.last_step().calls
        for call in calls:
            if call.id == str(event["id"]) and call.result is None:
                return call
        calls.append(Call(str(event["id"]), "(unknown tool)", {}))  # its own line was damaged
        return calls[-1]
