from classroom.checks import call, content, expect, expect_error, expect_tool
from classroom.harness import YES, Lab
from classroom.standin.rules import Json


def move(source: str, destination: str) -> Json:
    return call("move_file", source=source, destination=destination)


def snapshot(lab: Lab) -> dict[str, bytes | None]:
    paths = {path.relative_to(lab.workspace).as_posix(): path for path in lab.workspace.rglob("*")}
    work = {name: path for name, path in paths.items() if not name.startswith(".")}  # no trace
    return {name: path.read_bytes() if path.is_file() else None for name, path in work.items()}


def check_a_file_is_moved(lab: Lab) -> None:
    lab.write("a", "one\r\n\n")
    run = lab.run(move("a", "b"), move("b", "new/sub/c"), "Done.", stdin=YES)
    expect_tool(run.requests[0], "move_file", "source", "destination")
    for request, route in zip(run.requests[1:], ["a to b", "b to new/sub/c"], strict=False):
        expect(f"a move from {route}", not any(request.errors), request.news)
    files = {name: data for name, data in snapshot(lab).items() if data is not None}
    expect("the same bytes, only in new/sub/c", files == {"new/sub/c": b"one\r\n\n"}, files)


def check_a_bad_move_changes_nothing(lab: Lab) -> None:
    for name in ("a", "b", "full/c", "../outside"):
        lab.write(name, name)
    before = snapshot(lab)
    cases = {
        "the destination exists": move("a", "b"),
        "the destination exists, as a folder": move("a", "full"),
        "the source is missing": move("missing.txt", "folder/c"),
        "the source is outside": move("../outside", "folder/c"),
        "the destination is outside": move("b", "../beside/b"),
    }
    run = lab.run(*cases.values(), "Done.", stdin=YES)
    for index, case in enumerate(cases, 1):
        expect_error(f"when {case}", run.requests[index])
    changed = sorted({name for name, _ in snapshot(lab).items() ^ before.items()})
    expect("no new or changed file or folder", not changed, ", ".join(changed))
    is_safe = content(lab, "../outside") and not (lab.workspace / "../beside").exists()
    expect("no change outside the workspace", is_safe, "a change")
