from classroom.checks import call, content, expect, expect_error, expect_tool
from classroom.harness import YES, Lab
from classroom.standin.rules import Json


def move(source: str, destination: str) -> Json:
    return call("move_file", source=source, destination=destination)


def check_a_file_is_moved(lab: Lab) -> None:
    lab.write("a", "one\r\n\n")
    run = lab.run(move("a", "new/a"), "Done.", stdin=YES)
    expect_tool(run.requests[0], "move_file", "source", "destination")
    moved = lab.workspace / "new/a"
    expect("a to move to new/a", moved.exists() and not content(lab, "a"), run.requests[1].news)
    expect("the same bytes after a move", moved.read_bytes() == b"one\r\n\n", moved.read_bytes())


def check_a_bad_move_changes_nothing(lab: Lab) -> None:
    for name in ("a", "b", "../outside"):
        lab.write(name, name)
    cases = {
        "the destination exists": move("a", "b"),
        "the source is missing": move("missing.txt", "folder/c"),
        "the source is outside": move("../outside", "c"),
        "the destination is outside": move("b", "../beside"),
    }
    run = lab.run(*cases.values(), "Done.", stdin=YES)
    for index, case in enumerate(cases, 1):
        expect_error(f"when {case}", run.requests[index])
    for name in ("a", "b", "../outside"):
        expect(f"{name} to be as it was", content(lab, name) == name, content(lab, name))
    for name in ("c", "folder", "../beside"):
        expect("no new file or folder", not (lab.workspace / name).exists(), name)
