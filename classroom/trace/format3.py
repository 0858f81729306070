"""Format 3 has no events for prompts, results or summaries, so they come from the messages."""

from classroom.trace.format4 import Format4, end_call
from classroom.trace.shape import (
    Call,
    Json,
    Note,
    Step,
    TracedRequest,
    Turn,
    text_of,
    traced_blocks,
)

# The words of the one release that wrote this format.
ASK_FOR_SUMMARY = "Call no tool. Summarise what you did and learned, and what is left to do."
INTERRUPTED = "Interrupted. It may have run."  # after Ctrl-C, each call of the reply got this


class Format3(Format4):
    def take(self, event: Json) -> None:
        if event["event"] == "prompt_dropped" and not self.is_working():  # it is in no step
            self.agent.turns.append(Turn(str(event["text"])))
        if event["event"] == "compaction":  # an explorer's last results are only in its summary
            for call in self.agent.open_calls:
                call.state = "done"
        super().take(event)

    def is_working(self) -> bool:
        """Whether the last turn has neither an answer nor a failure yet."""
        turns = self.agent.turns
        return bool(turns) and not turns[-1].notes("failure") and not turns[-1].answer

    def take_request(self, request: TracedRequest, is_replaced: bool) -> bool:
        """A text at the end of a request is a prompt, unless the agent itself wrote it."""
        self.take_results(request)
        text = self.last_text()
        last = self.agent.last_entry
        if text == ASK_FOR_SUMMARY:
            return True
        if isinstance(last, Note) and last.kind == "objection" and text == last.text.strip():
            return False
        if is_replaced:
            self.find_own_summary()
        if not self.is_working():
            self.agent.turns.append(Turn(text if text and not is_replaced else None))
        elif text and len(self.history) > 1:  # or else the text is the new history itself
            self.agent.add(Note("addition", text))
        return False

    def take_results(self, request: TracedRequest) -> None:
        """A server may use an id again, so a result is for a call of the previous step only."""
        if not self.agent.steps or None in request.added:
            return
        blocks: list[Json] = []
        for message in filter(None, request.added):
            is_reply = message.get("role") == "assistant"
            blocks = [] if is_reply else blocks + traced_blocks(message.get("content"))
        for call in self.agent.steps[-1].calls:
            if block := next((each for each in blocks if each.get("tool_use_id") == call.id), None):
                blocks.remove(block)
                if block.get("content") != INTERRUPTED:
                    end_call(call, text_of(block.get("content")), bool(block.get("is_error")))
                elif call.state == "open":
                    call.state = "interrupted"

    def take_compaction(self, summary: str, size: int = 0) -> None:
        self.find_own_summary()
        super().take_compaction(summary, size)

    def find_own_summary(self) -> None:
        """A student may ask in other words: a text is added, answered, and then dropped."""
        entries = self.agent.turns[-1].entries if self.agent.turns else []
        match entries[-2:]:
            case [Note(kind="addition"), Step(is_answer=True) as step]:
                step.asks_for_summary = True
                del entries[-2]

    def take_failure(self, cause: str) -> None:
        """Calls run in sequence. So if one is known to have ended, so have those before it."""
        self.agent.add(Note("failure", cause))
        has_ended = False
        for call in reversed(self.agent.open_calls):
            has_ended |= call.is_denied or any(not child.failure for child in call.children)
            call.state = "done" if has_ended else "open"

    def possible_parents(self) -> list[Call]:
        calls = [call for call in self.agent.open_calls if call.prompt]
        return [call for call in calls if not call.children and not call.is_denied]
