"""The words in which a check is written."""

from classroom.harness import Lab, Outcome
from classroom.harness.scratch import PYTHON
from classroom.standin.messages import Request
from classroom.standin.messages import call as call
from classroom.standin.rules import Json


def expect(wanted: str, met: object, happened: object) -> None:
    if not met:
        raise AssertionError(f"expected {wanted}; got {str(happened)[:300] or 'nothing'}")


def expect_error(when: str, request: Request, index: int = -1) -> None:
    is_error = request.errors and request.errors[index]
    happened = request.results[index] if request.results else request.news
    expect(f"a result with is_error {when}", is_error, repr(happened))


def expect_tool(request: Request, name: str, *parameters: str) -> None:
    schemas = {tool["name"]: tool["input_schema"] for tool in request.body.get("tools", [])}
    has_parameters = set(parameters) <= set(schemas.get(name, {}).get("properties", ()))
    offered = ", ".join(request.tools) or "no tools"
    expect(f"the tool {name}({', '.join(parameters)})", has_parameters, offered)


def expect_answer(run: Outcome, answer: str, after: int) -> None:
    """The turn took this many requests, and its answer was printed."""
    extra = repr(run.requests[-1].news) if run.requests[after:] else ""
    expect(f"the answer {answer!r} to end the turn", not extra, f"another request: {extra}")
    expect(f"the answer {answer!r} on the screen", answer in run.screen, run.requests.last_words)


def expect_runs(lab: Lab, when: str, wanted: str) -> None:
    """The commands that ran are those of `tally` with these marks."""
    ran = content(lab, "tally") or ""
    expect(f"the runs {', '.join(wanted)}, when {when}", ran == wanted, ", ".join(ran))


def content(lab: Lab, name: str) -> str | None:
    path = lab.workspace / name
    return path.read_text("utf-8", "replace") if path.is_file() else None


def python(code: str) -> Json:
    return call("bash", command=f'{PYTHON} -c "{code}"')


def tally(mark: str) -> Json:
    """A command that leaves its mark in the file `tally`."""
    return python(f"open('tally', 'a').write('{mark}')")


def read(path: str) -> Json:
    return call("read_file", path=path)


def write(path: str, text: str = "new") -> Json:
    return call("write_file", path=path, content=text)


def edit(path: str, old: str, new: str) -> Json:
    return call("edit_file", path=path, old_text=old, new_text=new)
