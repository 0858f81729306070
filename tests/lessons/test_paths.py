"""resolve: the paths that the file tools take."""

import os

import pytest

from classroom.exchange import call
from tests.helpers.support import posix, read, write

pytestmark = pytest.mark.lessons(2)


@posix
def test_no_file_tool_leaves_the_workspace(lab):
    outside = lab.write("../project-two/a", "private")
    (lab.workspace / "file").symlink_to(outside)
    (lab.workspace / "folder").symlink_to(outside.parent)
    (lab.workspace / "dangling").symlink_to(outside.with_name("new"))
    calls = []
    for path in ("../project-two/a", str(outside), "file", "folder/a", "dangling"):
        calls += [read(path), write(path), call("grep", pattern=".", path=path)]
        calls += [
            call("edit_file", path=path, old_text="p", new_text=""),
            call("glob", pattern=path),
        ]
    run = lab.turn(calls, [call("grep", pattern="priv"), call("glob", pattern="**")], "Done.")
    assert all("outside the workspace" in result for result in run.requests[1].results)
    assert all("as a link: dangling, file, folder" in each for each in run.requests[2].results)
    assert "private" not in run.requests[2].news
    assert outside.read_text() == "private" and os.listdir(outside.parent) == ["a"]


@pytest.mark.parametrize("home", ["~", "$HOME", "%USERPROFILE%"])
def test_a_path_from_the_home_folder(lab, home):
    lab.settings |= dict.fromkeys(["HOME", "USERPROFILE"], str(lab.workspace.parent))
    calls = [write(f"{home}/project/plan.md"), write(f"{home}/ws/plan.md"), write("~$lock.docx")]
    after = lab.turn(calls, "Done.").requests[1]
    assert after.errors == [False, True, False] and "outside the workspace" in after.results[1]
    assert sorted(path.name for path in lab.workspace.glob("[!.]*")) == ["plan.md", "~$lock.docx"]


def test_a_missing_file_names_what_is_near(lab):
    for name in ("blog/posts.py", "deep/down/below/settings.py", "README.md"):
        lab.write(name, "")
    calls = [read("blog/post.py"), read("settings.py"), call("grep", pattern="x", path="blgo/post")]
    calls.append(call("edit_file", path="README.txt", old_text="a", new_text="b"))
    after = lab.turn(calls, "Done.").requests[1]
    near = ["blog/posts.py", "deep/down/below/settings.py", "blog/posts.py", "README.md"]
    assert [result.split("Near it: ")[1] for result in after.results] == [f"{n}." for n in near]
