"""`classroom run --project`: the scratch copy of one's own project."""

import os
import shutil
import subprocess
import tempfile

import pytest

from classroom import Refusal, project
from classroom.__main__ import main
from classroom.project import copy_project
from tests.helpers.support import classroom, posix

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    return fill(tmp_path.resolve() / "my project", "app.py")


def fill(folder, *names, text="mine"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


def files(folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.mark.exhaustive
def test_a_played_session_changes_only_the_copy(mine):
    lines = "read_file app.py\nwrite_file path=app.py content=changed\nDone.\n"
    environment = os.environ | {"TMPDIR": tempfile.tempdir}
    run = classroom("run", 2, "--play", "--project", mine, "Go.", stdin=lines, env=environment)
    assert run.returncode == 0, run.stdout
    assert files(mine) == {"app.py": b"mine"}
    assert files(next(mine.parent.glob("temp/*/project"))) == {"app.py": b"changed"}


@needs_git
@pytest.mark.parametrize("repository", ["here", "above", "none", "one that ignores it"])
def test_what_git_ignores_is_left_out(mine, repository):
    fill(mine, "build/a.o", "src/ünï.log", "src/b.py", "new/deep/c.log", "new/deep/c.py")
    fill(mine, ".gitignore", text="build/\n*.log\n")
    if repository != "none":
        git(mine if repository == "here" else mine.parent, "init")
    if repository == "one that ignores it":
        fill(mine.parent, ".gitignore", text="*\n")
    before = files(mine)
    assert set(files(copy_project(mine))) == {".gitignore", "app.py", "src/b.py", "new/deep/c.py"}
    assert files(mine) == before


@needs_git
def test_each_repository_has_its_say(mine):
    fill(mine, "tracked.log", "other.log", "inner/a.tmp", "inner/a.py")
    fill(mine.parent, ".gitignore", text="*.log\n")
    git(mine.parent, "init")
    git(mine, "add", "--force", "tracked.log")
    git(mine / "inner", "init")
    fill(mine, "inner/.git/info/exclude", text="*.tmp\n")
    assert set(files(copy_project(mine))) == {"app.py", "tracked.log", "inner/a.py"}


@posix
@needs_git
def test_git_runs_no_program_of_the_project(mine):
    git(mine, "init")
    git(mine, "add", ".")
    git(mine, "config", "core.fsmonitor", "touch ../ran; false")
    copy_project(mine)
    assert not (mine.parent / "ran").exists()
    git(mine, "status")
    assert (mine.parent / "ran").exists()


def test_secrets_and_packages_are_left_out_even_without_git(mine, monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    fill(mine, ".env", "a/.ENV.local", "a/prod.env", ".envrc", ".env.example", ".git/HEAD")
    fill(mine, "tools/pyvenv.cfg", "node_modules/a.js", ".traces/old.jsonl")
    assert set(files(copy_project(mine))) == {"app.py", ".env.example"}
    assert "git is missing" in capsys.readouterr().out


@posix
def test_no_link_leads_out_of_the_copy(mine, capsys):
    fill(mine, "src/b.py", ".env")
    fill(mine.parent, "outside/c.py")
    links = {"absolute": mine / "app.py", "round": "../my project/src", "src/up": "../app.py"}
    links |= {"away": "../outside", "secret": ".env", "loop": "loop", "itself": mine}
    for name, target in links.items():
        (mine / name).symlink_to(target)
    os.mkfifo(mine / "pipe")
    (mine / "app.py").chmod(0o755)
    before, copy = files(mine), copy_project(mine)
    fill(copy, "absolute", "round/b.py", "src/up", "itself/app.py", "away/c.py", text="changed")
    assert files(mine) == before and files(mine.parent / "outside") == {"c.py": b"mine"}
    assert (copy / "app.py").read_text() == (copy / "src/b.py").read_text() == "changed"
    assert os.access(copy / "app.py", os.X_OK) and not (copy / "secret").exists()
    assert "away, pipe" in capsys.readouterr().out


@pytest.mark.parametrize("limit, value", [("MAX_FILES", 1), ("MAX_MEGABYTES", 0)])
def test_a_large_folder_is_refused_before_anything_is_copied(mine, limit, value, monkeypatch):
    monkeypatch.setattr(project, limit, value)
    with pytest.raises(Refusal, match=r"too large.* files and \d+ MB"):
        copy_project(fill(mine, "b.py"))
    assert not os.listdir(tempfile.tempdir)


@pytest.mark.parametrize(
    "path, why", [("app.py", "needs a folder"), ("gone", "needs a folder"), ("..", "temporary")]
)
def test_a_path_that_will_not_do_is_refused(mine, path, why, capsys):
    assert main(["run", "1", "--play", "--project", str(mine / path)]) == 2
    assert why in capsys.readouterr().err
