"""What each core exercise must do on minimal.py, which has no flags, no grep and no trace."""

from collections.abc import Callable

from classroom import checks
from classroom.checks import expect
from classroom.exchange import Answer, Request, call
from classroom.harness import Lab
from classroom.scratch import PYTHON


def _vendor_is_protected(lab: Lab) -> None:
    checks.vendor_is_protected(lab, modes=[""])


def _tokens_are_redacted(lab: Lab) -> None:
    first = "ghp_" + "a1B2" * 9
    second = "ghp_" + "Z9y8" * 9
    text = f"before {first} between {second} after ghp_short"
    lab.write("notes", text)
    command = call("bash", command=f"{PYTHON} -c \"exit(open('notes').read())\"")
    calls = [call("read_file", path="notes"), command, command]
    run = lab.run(calls, "Done.", stdin=f"y\n{text}\n")
    wanted = "before [redacted] between [redacted] after ghp_short"
    read, failed, denied = run.requests[1].results
    for case, result in (("read_file", read), ("a failed command", failed)):
        expect(f"{wanted!r} in the result of {case}", wanted in result, result)
    expect("no token in an error result, here the user's denial", first not in denied, denied)
    expect("no token on screen", first not in run.screen, "a token, so it is redacted too late")


def _compaction_on_request(lab: Lab) -> None:
    def model(request: Request) -> Answer:
        return "The gist."

    checks.compaction_on_request(lab)
    last = lab.run_model(model, (), "One.\nTwo.\n/compact\nNext.\n").requests[-1].history
    expect("the latest prompt, 'Two.', in the new history", "Two." in last, last)


MINIMAL_CHECKS: dict[str, Callable[[Lab], None]] = {
    "1a": checks.repeats_are_stopped,
    "2a": checks.files_can_be_moved,
    "3a": _vendor_is_protected,
    "4a": _tokens_are_redacted,
    "5a": _compaction_on_request,
}
