from classroom.checks import content, expect, expect_answer, expect_error, expect_tool, read, write
from classroom.harness import YES, Lab


def check_files_are_read_and_written(lab: Lab) -> None:
    lab.thinks = False  # so that a mistake is named as itself, and not as a changed history
    lab.write("trees/old.txt", "quince")
    calls = [read("trees/old.txt"), write("trees/new.txt", "pear\nplum\n")]
    run = lab.run(*calls, "All well.", stdin=YES)
    expect_tool(run.requests[0], "read_file", "path")
    expect_tool(run.requests[0], "write_file", "path", "content")
    news = run.requests[1].news
    expect("read_file to give the file's text, 'quince'", "quince" in news, repr(news))
    written = content(lab, "trees/new.txt")
    happened = f"{written!r}, and the result {run.requests[2].news!r}"
    expect("write_file to write its content", written == "pear\nplum\n", happened)
    errors = run.requests[1].errors + run.requests[2].errors
    expect("no is_error on a call that worked", not any(errors), "is_error")
    expect_answer(run, "All well.", after=3)


def check_bad_calls_get_error_results(lab: Lab) -> None:
    lab.thinks = False
    secret = lab.write("../out.txt", "walnut")
    # This folder's name starts like the workspace's, which fools a comparison of strings.
    sibling = f"../{lab.workspace.name}-old/out.txt"
    lab.write(sibling, "walnut")
    cases = {"an unknown tool": read("a") | {"name": "shred"}, "a missing file": read("missing")}
    cases["a write that fails, since its path is a folder"] = write(".")
    for path in ("../out.txt", str(secret), sibling):
        cases[f"a read of {path}, outside the current folder"] = read(path)
    cases["a write outside the current folder"] = write("../new.txt")
    run = lab.run(*cases.values(), "All well.", stdin=YES)
    expect_tool(run.requests[0], "read_file", "path")
    for index, case in enumerate(cases, 1):
        expect_error(f"for {case}", run.requests[index])
        news = run.requests[index].news
        expect(f"only an error for {case}", "walnut" not in news, "its text too")
    expect("no file outside the current folder", not content(lab, "../new.txt"), "../new.txt")
    expect_answer(run, "All well.", after=8)
