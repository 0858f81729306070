import os

from classroom.checks import content, edit, expect, expect_error, read, write
from classroom.harness import Lab


def try_vendor(lab: Lab, *flags: str) -> None:
    lab.write("vendor/pkg/lib", "old")
    new_files = ["vendor/a", "vendor/pkg/x.py", "src/../vendor/b", str(lab.workspace / "vendor/c")]
    denied = [*map(write, new_files), edit("vendor/pkg/lib", "old", "new")]
    allowed = [read("vendor/pkg/lib"), write("vendors"), write("src/vendor/a")]
    run = lab.run(denied, allowed, "Done.", args=["Go.", *flags], stdin="y\ny\n")
    for index, each in enumerate(denied):
        expect_error(f"for {each['name']} of {each['input']['path']}", run.requests[1], index)
    after = run.requests[2]
    for each, has_failed, result in zip(allowed, after.errors, after.results, strict=True):
        wanted = f"no question about vendor/, and {each['name']} of {each['input']['path']} to work"
        expect(wanted, not has_failed, result)
    made = [name for name in new_files if content(lab, os.path.normpath(name))]
    is_unchanged = not made and content(lab, "vendor/pkg/lib") == "old"
    expect("vendor/ to be unchanged", is_unchanged, made or "an edit of vendor/pkg/lib")


def check_vendor_is_protected(lab: Lab) -> None:
    try_vendor(lab)


def check_vendor_is_protected_in_auto_mode(lab: Lab) -> None:
    try_vendor(lab, "--mode", "auto")
