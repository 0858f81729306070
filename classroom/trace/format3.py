"""Format 3. Prompts, calls and results have no events, so they are worked out from the messages."""

from classroom.trace.shape import (
    Agent,
    Call,
    Compaction,
    Json,
    Note,
    Reply,
    Request,
    Step,
    Turn,
    blocks_of,
    text_of,
)


class Format3:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.history: list[Json | None] = []  # the messages of the last request
        self.is_working = False  # whether the turn has neither an answer nor a failure yet
        self.is_compacted = False  # whether the history was replaced since the last request
        self.objection: str | None = None  # to the last answer
        self.addition: Note | None = None  # a text that ended the last request, in mid-turn

    def take(self, event: Json) -> None:
        match event["event"]:
            case "step":
                self.take_step(event)
            case "denial":
                self.take_denial(str(event["id"]), str(event["text"]))
            case "objection":
                self.objection = str(event["text"])
                self.agent.add(Note("objection", self.objection))
            case "compaction":
                self.take_compaction(str(event["text"]))
            case "prompt_dropped" if not self.is_working:  # with no reply, it is in no step
                self.agent.turns.append(Turn(str(event["text"])))
            case "turn_failed":
                self.take_failure(str(event["text"]))

    def take_step(self, event: Json) -> None:
        settings = dict(event["request"])
        messages = settings.pop("messages")
        request = self.agent.next_request(int(event["kept"]), messages, settings)
        reply = Reply.of(event["reply"])
        if self.addition and request.kept < len(self.history):
            self.take_dropped_addition(request)
        self.addition = None
        self.history[request.kept :] = request.added
        self.take_results(request)
        self.take_last_message()
        step = self.agent.add_step(request)
        step.reply = reply
        step.calls = [Call.of(block) for block in reply.calls]
        self.is_working = not reply.is_answer
        self.is_compacted = False
        self.objection = None

    def take_results(self, request: Request) -> None:
        """A server may use an id again, so a result is for a call of the previous step only."""
        if not self.agent.steps or None in request.added:
            return
        results: list[Json] = []
        for message in filter(None, request.added):
            if message.get("role") == "assistant":
                results = []
            blocks = blocks_of(message.get("content"))
            results += [block for block in blocks if block.get("type") == "tool_result"]
        for call in self.agent.steps[-1].calls:
            if fitting := [each for each in results if str(each.get("tool_use_id")) == call.id]:
                results.remove(fitting[0])
                call.result = text_of(fitting[0].get("content"))
                call.is_error = bool(fitting[0].get("is_error"))

    def take_last_message(self) -> None:
        """A text at the end of a request is a prompt, unless the turn is still going on."""
        message = self.history[-1] if self.history else None
        text = text_of(message.get("content")) if message else ""
        if not text or (self.objection and text == self.objection.strip()):
            return
        if not self.is_working:
            self.agent.turns.append(Turn(text))
        elif not self.is_compacted:  # or else the text is the new history itself
            self.addition = Note("addition", text)
            self.agent.add(self.addition)

    def take_dropped_addition(self, request: Request) -> None:
        """A text that was sent once, and is not in the next request, asked for a summary."""
        step = self.mark_summary_step()
        if request.kept < len(self.history) - 1:  # a compaction, though no event told of it
            self.take_compaction(step.text)

    def mark_summary_step(self) -> Step:
        step = self.agent.steps[-1]
        step.asks_for_summary = True
        step.calls = []  # if the model made calls in place of a summary, they did not run
        turn = self.agent.turns[-1]
        turn.entries = [entry for entry in turn.entries if entry is not self.addition]
        self.addition = None
        self.is_working = True
        return step

    def take_compaction(self, summary: str) -> None:
        if self.addition:  # an explorer compacts with no request
            self.mark_summary_step()
        self.agent.add(Compaction(summary, len(self.agent.steps)))
        self.is_compacted = True

    def take_denial(self, call_id: str, reason: str) -> None:
        """The reason stands for the result, which is in no request if the turn stops here."""
        calls = self.agent.steps[-1].calls if self.agent.steps else []
        for call in calls:
            if call.id == call_id and not call.is_denied:
                call.is_denied = True
                call.is_error = True
                call.result = reason
                return

    def take_failure(self, cause: str) -> None:
        if self.addition and not (self.agent.steps[-1].is_answer and self.agent.steps[-1].text):
            self.mark_summary_step()  # the summary was empty or unfinished
        self.agent.add(Note("failure", cause))
        self.is_working = False
        self.objection = None
