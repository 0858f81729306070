"""What one agent's recorded requests show when they are compared: answers and compactions."""

from collections import Counter

from classroom.recording import Record, size_of, text_in
from classroom.rules import Json


class Conversation:
    def __init__(self, records: list[Record]) -> None:
        self.records = records
        self.next_of = dict(zip(records, records[1:], strict=False))
        self.summaries = [each for each in records[1:] if self._asks_for_summary(each)]
        self.asides = [each for each in records[1:] if self._is_aside(each)]

    def _asks_for_summary(self, record: Record) -> bool:
        """Its reply does not join the history, but comes back in the user's part of a new one."""
        following = self.next_of.get(record)
        if not following or not record.said or following.follows(record):
            return False
        ends_in_text = any(text_in(each.get("content")) for each in record.messages[-1:])
        replaced = kept_of(record, following) < len(record.messages)
        return ends_in_text and replaced and any(record.said in text for text in following.texts)

    def _is_aside(self, record: Record) -> bool:
        """Its own list, with no tools: a question that a tool or a hook puts to the model."""
        return bool(self.records[0].tools and not record.tools and not record.past_replies)

    def is_answer(self, record: Record) -> bool:
        if not record.reply or record.calls or record in self.summaries + self.asides:
            return False
        following = self.next_of.get(record)
        if not following or following.follows(record):
            return True
        # A request for a summary that was then not used has only its last message taken back.
        return not 0 < kept_of(record, following) == len(record.messages) - 1

    def earlier(self, record: Record) -> list[Record]:
        """Back to the last request that got a reply, with the newest first."""
        found = []
        for each in reversed(self.records[: self.records.index(record)]):
            if each in self.summaries or each not in self.asides:
                found.append(each)
                if each.reply:
                    break
        return found

    def compaction(self, record: Record) -> Json:
        """Only one that held: its first request got a reply."""
        earlier = self.earlier(record)
        if not earlier or not record.reply or record in self.summaries + self.asides:
            return {}
        before = max(size_of(each.messages) for each in earlier)
        after = size_of(record.messages)
        if earlier[-1] in self.summaries and any(earlier[-1].said in t for t in record.texts):
            return {"method": "summary", "before": before, "after": after, "text": earlier[-1].said}
        if after < before and self._lost_work(earlier[0], record):
            return {"method": "shortening", "before": before, "after": after}
        return {}

    def _lost_work(self, previous: Record, record: Record) -> bool:
        if self.is_answer(previous) or "thread" in record.body:  # there, the server has the rest
            return False
        lost_reply = any(each not in record.past_replies for each in previous.past_replies)
        return lost_reply or any(each not in record.results for each in previous.results)

    def new_texts(self, record: Record) -> list[str]:
        """What the user or the program added. A request does not say which of them did."""
        earlier = self.earlier(record)
        if not earlier:
            return record.texts
        has_new_history = earlier[0] in self.summaries or self._lost_work(earlier[0], record)
        if record in self.asides or has_new_history:
            return []
        texts = record.texts[:-1] if record in self.summaries else record.texts
        if not record.past_replies and earlier[0].reply:
            return texts if self.is_answer(earlier[0]) else []
        return list((Counter(texts) - Counter(earlier[0].texts)).elements())

    def result_of(self, record: Record, call: Json) -> Json:
        later = self.records[self.records.index(record) + 1 :]
        following = next((each for each in later if each not in self.asides), None)
        if not following:
            return {}
        for result in reversed(following.results):  # some servers use an id twice
            is_new = following.follows(record) or result not in record.results
            if is_new and result.get("tool_use_id") == call.get("id"):
                return result
        return {}


def kept_of(previous: Record, record: Record) -> int:
    """How many messages at the start are the same in both."""
    kept = 0
    for old, new in zip(previous.messages, record.messages, strict=False):
        if old != new:
            break
        kept += 1
    return kept
