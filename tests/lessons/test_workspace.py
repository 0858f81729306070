"""The file tools stay in the workspace, and out of private files."""

import pytest

from classroom.checks import call, content, edit, read, write
from tests.lessons.support import names_in, posix_only, use

pytestmark = pytest.mark.lessons(2)

PRIVATE = [".env", ".git/config", ".npmrc", "id_rsa", "app/.env.local", "prod.env", "tls/site.pem"]
PRIVATE += [".ssh/config", ".aws/credentials", ".netrc", "id_ecdsa", "id_ed25519", "TLS.KEY"]
PRIVATE += ["server.key.bak", "#.env#", "prod.tfvars", ".dev.vars", "secrets.yaml", ".kube/config"]
PRIVATE += ["site.pem~", ".secrets.yml.swp", "prod.env.old", "terraform.tfstate.backup", "a.pfx"]
PRIVATE += ["credentials (1).json", "credentials-prod.json", "Credentials.json.bak"]


def every_way_to(path):
    return [read(path), edit(path, "top", "no"), write(path), call("grep", pattern=".", path=path)]


def assert_refused(lab, paths):
    """Each path leads to a file that says "top secret"."""
    calls = [each for path in paths for each in every_way_to(path)]
    request = use(lab, *calls, call("grep", pattern="top"))
    assert request.errors == [True] * len(calls) + [False]
    assert "top secret" not in request.history


@pytest.fixture
def outside(lab):
    """Its name starts with the workspace's, which would fool a comparison of strings."""
    return lab.write(f"../{lab.workspace.name}-2/a.txt", "top secret")


def test_a_private_file_is_refused(lab):
    for name in PRIVATE:
        lab.write(name, "top secret")
    assert_refused(lab, PRIVATE)
    assert {content(lab, name) for name in PRIVATE} == {"top secret"}


def test_a_name_that_only_looks_private_is_read(lab):
    names = [".env.example", ".gitignore", ".github/ci.yml", "environment.py", "keys.py"]
    names += ["secrets.py", "my.environment.py", "secrets.yaml.example", ".config/tool.ini"]
    names += ["credentials.py", "credentials.json.example"]
    for name in names:
        lab.write(name, "public")
    assert use(lab, *map(read, names)).results == ["1\tpublic"] * len(names)
    assert use(lab, call("grep", pattern="public")).news.count("public") == len(names)


@pytest.mark.parametrize("home", [".", "me"], ids=["in it", "above it"])
def test_hidden_files_are_private_if_the_workspace_holds_the_home_folder(lab, home):
    lab.settings |= dict.fromkeys(["HOME", "USERPROFILE"], str(lab.workspace / home))
    names = [f"{home}/{name}" for name in (".bash_history", ".config/gh/hosts.yml", "AppData/a")]
    for name in names:
        lab.write(name, "top secret")
    lab.write(f"{home}/notes.txt", "public")
    assert_refused(lab, names)
    assert use(lab, read(f"{home}/notes.txt")).results == ["1\tpublic"]


def test_no_file_is_created_outside_or_in_a_private_place(lab):
    request = use(lab, write("../new.txt"), write(".git/hooks/pre-commit"), write(".env"))
    assert request.errors == [True] * 3
    assert names_in(lab.workspace) == []
    assert not (lab.folder / "new.txt").exists()


def test_a_path_outside_is_refused(lab, outside):
    name = f"{outside.parent.name}/a.txt"
    assert_refused(lab, [f"../{name}", str(outside.resolve()), f"~/{name}", f"x/../../{name}"])
    assert outside.read_text() == "top secret"


@posix_only
def test_a_link_does_not_lead_outside_even_after_a_loop(lab, outside):
    links = {"link": outside.parent, "file": outside, "loop": "loop", "ping": "pong"}
    for name, target in (links | {"pong": "ping"}).items():
        (lab.workspace / name).symlink_to(target)
    after_a_loop = ["loop/../link/a.txt", "loop/../file", "ping/../link/a.txt"]
    assert_refused(lab, ["link/a.txt", "file", *after_a_loop])
    assert outside.read_text() == "top secret"


@posix_only
def test_a_link_does_not_open_a_private_file(lab):
    lab.write(".git/config", "top secret")
    for name, target in {"notes.txt": ".git/config", "repo": ".git", "loop": "loop"}.items():
        (lab.workspace / name).symlink_to(target)
    assert_refused(lab, ["notes.txt", "repo/config", "loop/../notes.txt"])


@posix_only
def test_a_path_that_ends_inside_is_read(lab):
    file = lab.write("src/a.txt", "inside")
    (lab.workspace / "link").symlink_to("src")
    paths = ["link/a.txt", str(file), f"../{lab.workspace.name}/src/a.txt"]
    assert use(lab, *map(read, paths)).results == ["1\tinside"] * len(paths)


@posix_only
def test_glob_lists_nothing_outside(lab, outside):
    lab.write("b.txt", "inside")
    (lab.workspace / "link").symlink_to(outside.parent)
    patterns = ["**/*.txt", "link/*", "../*/*.txt", f"{outside.resolve().parent}/*"]
    request = use(lab, *(call("glob", pattern=pattern) for pattern in patterns))
    assert request.results[0] == "b.txt"
    assert "a.txt" not in request.news
