from classroom.checks import call, content, edit, expect, expect_error, python, read, write
from classroom.harness import YES, Lab


def check_an_edit_needs_a_fresh_read(lab: Lab) -> None:
    lab.write("a", "1")
    lab.write("b", "1\n9")
    behind_its_back = python("open('a', 'w').write('7')")
    steps = [
        ("before any read", False, [edit("a", "1", "0")]),
        ("that was refused just before", False, [edit("a", "1", "0")]),
        ("after a read", True, [read("./a"), edit("a", "1", "2")]),
        ("after its own edit", True, [edit("a", "2", "3")]),
        ("of another, unread file", False, [edit("b", "1", "0")]),
        ("after only a grep", False, [call("grep", pattern="1", path="b"), edit("b", "1", "0")]),
        ("after reading a part", True, [call("read_file", path="b", limit=1), edit("b", "1", "5")]),
        ("after a command changed the file", False, [behind_its_back, edit("a", "7", "0")]),
        ("after a second read", True, [read("./a"), edit("a", "7", "4")]),
        ("after write_file", True, [write("c", "1"), edit("c", "1", "2")]),
    ]
    run = lab.run(*[calls for _, _, calls in steps], "Done.", stdin=YES)
    for index, (when, is_allowed, _) in enumerate(steps, 1):
        request = run.requests[index]
        if is_allowed:
            expect(f"an edit {when} to be made", not any(request.errors), request.results[-1:])
        else:
            expect_error(f"for an edit {when}", request)
    files = [content(lab, name) for name in "abc"]
    expect("only the allowed edits in the files", files == ["4", "5\n9", "2"], files)
