"""Format 4, which the lessons write. Each earlier format is a subclass that says how it differs."""

import re

from classroom.trace.shape import (
    Agent,
    Call,
    Compaction,
    Json,
    Note,
    TracedReply,
    TracedRequest,
    Turn,
    text_of,
)

NO_SUMMARY = Note("summary", "The request for one got no reply.")
FAILED_COMMAND = re.compile(r"\[(exit code -?[1-9]|stopped: )")  # how bash starts such a result


class Format4:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.history: list[Json | None] = []  # the messages of the last request
        self.expects_new_list = True  # whether an event has said why no message may be kept

    def take(self, event: Json) -> None:
        agent = self.agent
        text = str(event.get("text") or "")
        match event["event"]:
            case "prompt":
                agent.turns.append(Turn(text))
            case "summary_requested":
                agent.add(NO_SUMMARY)  # if a reply comes, its step takes this place
            case "step":
                self.take_step(event)
            case "user_denied":
                self.call_for(event).users_words = text
            case "denial":
                call = self.call_for(event)
                call.is_denied = True
                call.is_error = True
                call.result = text  # until the result, which Ctrl-C can prevent
            case "result" | "tool_result":
                end_call(self.call_for(event), text, bool(event.get("is_error")))
            case "objection":
                agent.add(Note("objection", text))
            case "compaction":
                self.take_compaction(text, int(event.get("context_size", 0)))
            case "prompt_dropped":
                agent.add(Note("dropped", "The prompt got no complete reply, and was not kept."))
                self.expects_new_list |= self.history == [{"role": "user", "content": text}]
            case "turn_failed":
                self.take_failure(text)

    def take_step(self, event: Json) -> None:
        settings = dict(event["request"])
        messages = settings.pop("messages")
        request = self.agent.next_request(int(event["kept"]), messages, settings)
        reply = TracedReply.of(event["reply"])
        self.history[request.kept :] = request.added
        is_replaced = event["kept"] == 0 and not self.expects_new_list  # as in exercise 5c
        asks_for_summary = self.take_request(request, is_replaced)
        if is_replaced:
            self.take_compaction("")
        self.expects_new_list = False
        step = self.agent.add_step(request)
        step.reply = reply
        step.asks_for_summary = asks_for_summary
        if not asks_for_summary:  # calls in place of a summary are not the agent's work
            step.calls = [Call.of(block) for block in reply.calls]
        for call in step.calls:
            call.state = "open" if reply.is_finished else "not run"

    def take_request(self, request: TracedRequest, is_replaced: bool) -> bool:
        """Take what only the messages tell. Return whether the request asks for a summary."""
        if not self.agent.turns:  # a child has no `prompt` event
            self.agent.turns.append(Turn(self.last_text() or None))
        if self.agent.last_entry is NO_SUMMARY:
            self.agent.turns[-1].entries.pop()
            return True
        return False

    def last_text(self) -> str:
        return text_of(self.history[-1]["content"]) if self.history and self.history[-1] else ""

    def take_compaction(self, summary: str, size: int = 0) -> None:
        self.agent.add(Compaction(summary, len(self.agent.steps), size))
        self.expects_new_list = True

    def take_failure(self, cause: str) -> None:
        for position, call in enumerate(self.agent.open_calls):
            call.state = "interrupted" if position == 0 or call.children else "not run"
        self.agent.add(Note("failure", cause))

    def possible_parents(self) -> list[Call]:
        """The calls that may be starting a child now. The likeliest is the first."""
        return self.agent.open_calls

    def call_for(self, event: Json) -> Call:
        """A server may use an id again, so only a call that has not ended fits."""
        for call in self.agent.open_calls:
            if call.id == str(event["id"]):
                return call
        return self.agent.add_call(Call(str(event["id"]), "(unknown tool)", {}))  # a damaged line


def end_call(call: Call, result: str, is_error: bool) -> None:
    call.result = result
    call.is_error = is_error
    has_failed = is_error or (call.name == "bash" and FAILED_COMMAND.match(result))
    call.state = "failed" if has_failed else "done"
