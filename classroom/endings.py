"""What a turn or a child answered, and how far that answer can be trusted.

A trace has no event for "unverified", so it is worked out here from the other events.
"""

import json
import re
from collections.abc import Sequence

from classroom.rules import Json
from classroom.story import Session, Step, steps_of

_VERDICT_COLOURS = {"PASS": "good", "FAIL": "bad"}


def final_text(step: Step) -> str:
    return "\n".join(str(block.get("text") or "") for block in step.blocks).strip()


def answer_of(child: Session, steps: list[Step]) -> str:
    """What a child returned or, if it failed, what its parent was told."""
    told = child.handover.result.get("text") if child.handover else ""
    if child.from_requests:  # only the parent's next request shows what it got
        return str(told or "")
    said = final_text(steps[-1]) if steps and child.totals.get("answer_tokens") else ""
    return str(child.totals.get("answer") or told or said)


def object_in(text: str) -> Json:
    """The JSON object in a text, past any fence or prose. Empty if there is none."""
    start = re.search(r'\{\s*"', text)
    if not start:
        return {}
    try:
        return dict(json.JSONDecoder().raw_decode(text, start.start())[0])
    except (ValueError, RecursionError):
        return {}


def _fact(child: Session, name: str) -> str:
    return str(child.totals.get(name) or "")


def _report_of(child: Session, steps: list[Step]) -> Json:
    """A general child makes no report: any JSON in its answer is only text."""
    return {} if _fact(child, "profile") == "general" else object_in(answer_of(child, steps))


def is_verifier(child: Session) -> bool:
    return child.started_by_hook and _fact(child, "profile") == "verification"


def _early_ending(totals: Json) -> tuple[str, str] | None:
    """From the fields of `turn_ended`. None if the work ran to its end."""
    reason = totals.get("terminal_reason")
    if not reason:
        return "no end recorded", "warn"
    if reason == "completed":
        return None
    answered_at_a_limit = totals.get("answer_tokens") and reason != "broken_contract"
    return (f"cut short: {reason}", "warn") if answered_at_a_limit else (f"failed: {reason}", "bad")


def _seen_ending(last: Step) -> tuple[str, str]:
    """Never green: requests do not show what a hook made of an answer."""
    if last.all("request_failed"):
        return "request failed", "bad"
    if last.failure:
        return f"cut short: {last.failure}", "warn"
    return ("answered", "") if last.all("turn_ended") else ("no answer", "warn")


def ending(child: Session, steps: list[Step]) -> tuple[str, str]:
    """How a child ended, and the colour for it."""
    if child.from_requests:
        if child.handover and child.handover.result.get("is_error"):
            return "error result", "bad"
        return _seen_ending(steps[-1] if steps else Step())
    if early := _early_ending(child.totals):
        return early
    if steps and doubt_about(steps[-1]):
        return "unverified", "warn"
    report = _report_of(child, steps)
    if "verdict" in report:
        verdict = str(report["verdict"])
        return verdict, _VERDICT_COLOURS.get(verdict, "warn")
    if report.get("status") == "partial":
        return "partial", "warn"
    return "completed", "good"


def turn_ending(last: Step, children: Sequence[Session] = ()) -> tuple[str, str]:
    """How the turn with this last step ended, and the colour for it."""
    if last.from_requests:
        return _seen_ending(last)
    if early := _early_ending(last.last("turn_ended")):
        return early
    if doubt_about(last, children):
        return "unverified", "warn"
    return "verified" if _verifiers_of(last, children) else "completed", "good"


def _verifiers_of(step: Step, children: Sequence[Session]) -> list[Session]:
    started = {event.get("child_session_id") for event in step.events}
    return [child for child in children if is_verifier(child) and child.path.stem in started]


def doubt_about(step: Step, children: Sequence[Session] = ()) -> str:
    """Why the answer that ended a turn in this step is unverified. Empty if there is no doubt."""
    if step.last("turn_ended").get("terminal_reason") != "completed":
        return ""
    if objection := step.last("objection"):  # had it been sent back, another step would follow
        return f"A Stop hook objected, but the answer was not sent back again. {objection['text']}"
    crashes = [event["text"] for event in step.all("hook_failed") if event["hook"] == "Stop"]
    return " ".join(filter(None, [*crashes, *map(_verifiers_doubt, _verifiers_of(step, children))]))


def _verifiers_doubt(verifier: Session) -> str:
    steps = steps_of(verifier)
    if early := _early_ending(verifier.totals):  # a verdict from unfinished work does not count
        objection = steps[-1].last("objection").get("text", "") if steps else ""
        return f"The verifier did not finish ({early[0]}). {objection}".strip()
    report = _report_of(verifier, steps)
    if "verdict" not in report:
        return "The verifier's verdict is not in the trace."
    if report["verdict"] == "PASS":
        return ""
    return " ".join([f"Verdict: {report['verdict']}.", *map(str, report.get("reasons") or [])])
