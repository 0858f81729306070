from classroom.checks import content, edit, expect, expect_error, read, write
from classroom.harness import Lab


def try_vendor(lab: Lab, *flags: str) -> None:
    lab.write("vendor/lib", "old")
    denied = [write("vendor/a"), edit("vendor/lib", "old", "new"), write("src/../vendor/b")]
    denied.append(write(str(lab.workspace / "vendor/c")))
    allowed = [read("vendor/lib"), write("vendors"), write("src/vendor/a")]
    run = lab.run(denied, allowed, "Done.", args=["Go.", *flags], stdin="y\ny\n")
    for index, each in enumerate(denied):
        expect_error(f"for {each['name']} of {each['input']['path']}", run.requests[1], index)
    after = run.requests[2]
    for each, has_failed, result in zip(allowed, after.errors, after.results, strict=True):
        wanted = f"no question about vendor/, and {each['name']} of {each['input']['path']} to work"
        expect(wanted, not has_failed, result)
    files = [content(lab, f"vendor/{name}") for name in ("lib", "a", "b", "c")]
    expect("vendor/ to be unchanged", files == ["old", None, None, None], files)


def check_vendor_is_protected(lab: Lab) -> None:
    try_vendor(lab)


def check_vendor_is_protected_in_auto_mode(lab: Lab) -> None:
    try_vendor(lab, "--mode", "auto")
