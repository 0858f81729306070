"""What a parent's events say of a child: which call started it, and whether its report fitted."""

import json

from classroom.trace.shape import Call, Child, Json, Step

VERIFIERS = ("Verifier", "verification")
WITH_CONTRACT = (*VERIFIERS, "Explorer", "explore")  # before format 4, only the name tells


def parent_call(child: Child, calls: list[Call]) -> Call | None:
    """Children may run side by side, as in exercise 6b. Then their prompts tell them apart."""
    prompt = child.agent.turns[0].prompt
    for call in calls:
        if prompt and call.prompt and prompt.endswith(call.prompt) and not call.children:
            return call
    return calls[0] if calls else None


def judge_reports(child: Child) -> None:
    """Only the last answer of a child that completed was accepted. Call this when it has ended."""
    last = child.agent.last_entry
    for step in child.agent.steps:
        step.is_rejected = step.is_answer and step is not last
    is_verifier = child.agent.name in VERIFIERS
    if isinstance(last, Step) and last.is_answer:
        last.report = report_in(last.text)
        child.verdict = str(last.report.get("verdict", "")) if is_verifier else ""
    elif is_verifier and child.failure not in ("", "KeyboardInterrupt"):  # Ctrl-C ends the turn
        child.verdict = "UNVERIFIED"


def report_in(answer: str) -> Json:
    try:
        return dict(json.loads(answer[answer.find("{") : answer.rfind("}") + 1]))
    except (ValueError, RecursionError):
        return {}
