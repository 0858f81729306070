"""Reading, writing, editing and searching files."""

import os
import re
import sys

import pytest

from classroom.checks import call, content, edit, read, write
from classroom.harness import YES
from tests.lessons.support import add_code, names_in, posix_only, touch, use

pytestmark = pytest.mark.lessons(2)


def test_the_table_of_tools_is_offered_with_descriptions(lab, number):
    [request] = lab.run("Hello.").requests
    table = ["bash", "read_file", "write_file", "edit_file", "glob", "grep"]
    assert request.tools == (table + ["task"] if number == 6 else table)
    assert all(tool["description"] for tool in request.body["tools"])


def test_read_file_numbers_the_lines_and_says_where_to_go_on(lab):
    lab.write("a.txt", b"\xef\xbb\xbfone\r\ncaf\xe9\nthree\n")
    lab.write("empty.txt", "")
    middle = call("read_file", path="a.txt", offset=2, limit=1)
    assert use(lab, read("a.txt"), middle, read("empty.txt")).results == [
        "1\tone\n2\tcaf\\xe9\n3\tthree\n",
        "2\tcaf\\xe9\n[There is more. Use offset=3.]",
        "(no text here)",
    ]


def test_the_pages_of_a_long_file_leave_no_line_out(lab):
    lines = [f"line {number} {'.' * 60}" for number in range(1000)]
    lab.write("long.txt", "\n".join(lines))

    def model(request):
        if not request.results:
            return read("long.txt")
        more = re.search(r"Use offset=(\d+)", request.news)
        return call("read_file", path="long.txt", offset=int(more[1])) if more else "Done."

    pages = [request.news for request in lab.run_model(model, stdin=YES).requests[1:]]
    assert len(pages) > 1
    assert re.findall(r"\t(.*)", "\n".join(pages)) == lines


def test_read_file_says_why_it_cannot_read(lab):
    lab.write("folder/wide.txt", "text".encode("utf-16"))
    request = use(lab, read("missing.txt"), read("folder"), read("folder/wide.txt"))
    assert request.errors == [True] * 3
    assert "glob" in request.results[0] and "UTF-16" in request.results[2]


def test_write_file_never_replaces_a_file_of_the_user(lab):
    names = ["unread.txt", "read.txt", "src/edited.txt"]
    for name in names:
        lab.write(name, "the user's work")
    calls = [read("read.txt"), edit("src/edited.txt", "work", "text"), *map(write, names)]
    request = use(lab, *calls)
    assert request.errors == [False, False, True, True, True]
    assert "edit_file" in request.results[-1]
    assert all(content(lab, name).startswith("the user's") for name in names)


def test_write_file_creates_a_file_and_may_replace_its_own_or_an_empty_one(lab):
    lab.write("empty.txt", "")
    use(lab, write("a/b/c.txt", "first"), write("./a/b/c.txt", "é\n\r\n"), write("empty.txt"))
    assert (lab.workspace / "a/b/c.txt").read_bytes() == "é\n\r\n".encode()
    assert content(lab, "empty.txt") == "new"


def test_write_file_does_not_replace_its_own_file_once_another_has_changed_it(lab):
    request = use(lab, write("a.txt"), touch("a.txt"), write("a.txt"))
    assert request.errors == [False, False, True]
    assert content(lab, "a.txt").strip() == "ran"


def test_an_edit_changes_no_other_byte(lab):
    files = {
        "crlf": b"one\r\nword\r\n",
        "latin-1": b"caf\xe9 word\n",
        "cr-in-field": b'"a\rb",word\n',
        "mixed": b"one\r\ntwo\nword\r\nfour\r\n",
        "bom-and-no-last-newline": b"\xef\xbb\xbfword",
        "separators": "a\fb\u2028c\x85word \t\n".encode(),
    }
    for name, data in files.items():
        lab.write(name, data)
    use(lab, *(edit(name, "word", "WORD") for name in files))
    for name, data in files.items():
        assert (lab.workspace / name).read_bytes() == data.replace(b"word", b"WORD")


def test_new_lines_end_as_those_of_their_file_do(lab):
    windows = lab.write("windows", b"a\r\nb\r\n")
    unix = lab.write("unix", b"a\nb\n")
    use(lab, edit("windows", "a\nb", "a\né\nb"), edit("unix", "a\nb", "a\né\nb"))
    assert windows.read_bytes() == "a\r\né\r\nb\r\n".encode()
    assert unix.read_bytes() == "a\né\nb\n".encode()


def test_an_edit_that_is_unclear_or_would_mix_encodings_changes_nothing(lab):
    file = lab.write("a.txt", b"twice twice caf\xe9 once ababa")
    changes = [("twice", "x"), ("never", "x"), ("", "x"), ("once", "once"), ("once", "é")]
    changes.append(("aba", "x"))  # its two places overlap
    request = use(lab, *(edit("a.txt", old, new) for old, new in changes))
    assert request.errors == [True] * len(changes)
    assert "more than once" in request.results[0]
    assert file.read_bytes() == b"twice twice caf\xe9 once ababa"


def test_an_edit_touches_no_neighbour(lab):
    lab.write("a.txt", "old")
    neighbours = ["a.txt.tmp", "a.txt.bak", "a.txt~", "a.tmp", ".a.txt", ".draft"]

    def step(request):
        neighbours.append(f"a.txt.{lab.pid}")
        for name in neighbours:
            lab.write(name, "mine")
        return edit("a.txt", "old", "new")

    lab.run(step, "Done.", stdin=YES)
    assert content(lab, "a.txt") == "new"
    assert names_in(lab.workspace) == sorted(["a.txt", *neighbours])
    assert {content(lab, name) for name in neighbours} == {"mine"}


@posix_only
def test_an_edit_keeps_a_script_executable_and_a_link_a_link(lab):
    script = lab.write("run.sh", "old")
    script.chmod(0o750)
    (lab.workspace / "link").symlink_to("run.sh")
    use(lab, edit("link", "old", "new"))
    assert (script.read_text(), script.stat().st_mode & 0o777) == ("new", 0o750)
    assert (lab.workspace / "link").is_symlink()


@posix_only
def test_an_edit_that_fails_halfway_loses_nothing(lab):
    text = "old" + "." * 200_000
    lab.write("a.txt", text)
    add_code(lab, "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))")
    assert use(lab, edit("a.txt", "old", "new")).errors == [True]
    assert content(lab, "a.txt") == text
    assert names_in(lab.workspace) == ["a.txt"]


NOTE_THE_MODE_BEFORE_A_CHMOD = """
def note(event, arguments):
    if event == "os.chmod":
        Path("mode").write_text(oct(os.stat(arguments[0]).st_mode & 0o777))

os.umask(0o022)
sys.addaudithook(note)
"""


@posix_only
def test_others_cannot_read_a_private_file_while_it_is_edited(lab):
    lab.write("a.txt", "old").chmod(0o600)
    add_code(lab, NOTE_THE_MODE_BEFORE_A_CHMOD)
    use(lab, edit("a.txt", "old", "new"))
    assert content(lab, "mode") == "0o600"


@posix_only
@pytest.mark.parametrize("is_member, mode", [(True, 0o640), (False, 0o640), (False, 0o755)])
def test_an_edit_opens_a_file_to_no_other_group(lab, is_member, mode):
    if os.getuid() != 0:
        pytest.skip("only root may give a file to any group")
    file = lab.write("a.txt", "old")
    os.chown(file, -1, 4321)
    file.chmod(mode)
    if not is_member:
        add_code(lab, "def refuse(*_, **__): raise PermissionError\nos.chown = refuse")
    use(lab, edit("a.txt", "old", "new"))
    assert file.read_text() == "new"
    group_and_mode = (file.stat().st_gid, file.stat().st_mode & 0o777)
    assert group_and_mode == ((4321, mode) if is_member else (os.getgid(), mode & 0o707))


def test_a_read_only_file_is_not_edited(lab):
    file = lab.write("a.txt", "old")
    file.chmod(0o444)
    if os.access(file, os.W_OK):
        pytest.skip("root may write to any file")
    assert use(lab, edit("a.txt", "old", "new")).errors == [True]
    assert file.read_text() == "old"


def test_a_search_finds_the_files_of_the_project_and_not_its_libraries(lab):
    libraries = [".venv/lib/x.py", "venv/x.py", "web/node_modules/x.py", "src/__pycache__/x.py"]
    for name in ["main.py", "src/venv_tools.py", *libraries]:
        lab.write(name, "needle\n")
    request = use(lab, call("glob", pattern="**/*.py"), call("grep", pattern="needle"))
    assert request.results[0] == "main.py\nsrc/venv_tools.py"
    assert request.results[1] == "main.py:1: needle\nsrc/venv_tools.py:1: needle"


def test_a_search_enters_a_skipped_folder_that_it_names(lab):
    lab.write(".venv/lib/x.py", "needle\n")
    request = use(lab, call("glob", pattern=".venv/**"), call("grep", pattern="ne+", path=".venv"))
    assert request.results == [".venv/lib\n.venv/lib/x.py", ".venv/lib/x.py:1: needle"]


def test_grep_tells_no_match_from_a_bad_call(lab):
    lab.write("a.txt", "one\ntwo\n")
    lab.write("binary", b"\0two")
    found = [call("grep", pattern="t.o"), call("grep", pattern="^o", path="a.txt")]
    bad = [call("grep", pattern="("), call("grep", pattern="one", path="missing")]
    request = use(lab, *found, call("grep", pattern="three"), *bad)
    assert request.results[:2] == ["a.txt:2: two", "a.txt:1: one"]
    assert request.results[2].startswith("No match")
    assert request.errors == [False, False, False, True, True]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf8_can_be_reported(lab):
    lab.write(os.fsdecode(b"caf\xe9.txt"), "needle")
    request = use(lab, call("glob", pattern="*.txt"), call("grep", pattern="needle"))
    assert request.results == ["caf?.txt", "caf?.txt:1: needle"]


def test_grep_does_not_match_the_end_of_a_line_as_a_character(lab):
    lab.write("a.txt", b"x = 1;\r\ny = 2; \nz = 3\n")
    request = use(lab, call("grep", pattern=r"\s+$"), call("grep", pattern="[^;]$"))
    assert request.results == ["a.txt:2: y = 2;", "a.txt:2: y = 2;\na.txt:3: z = 3"]


def test_grep_goes_on_after_a_stray_zero_byte(lab):
    lab.write("a.log", b"ERR one\n" + b"fine\n" * 500 + b"\0\nERR two\n")
    assert use(lab, call("grep", pattern="ERR")).news == "a.log:1: ERR one\na.log:503: ERR two"


def test_an_edit_leaves_utf_16_alone(lab):
    file = lab.write("a.ini", "n=5".encode("utf-16"))
    assert "UTF-16" in use(lab, edit("a.ini", "5", "10")).news
    assert file.read_text("utf-16") == "n=5"


def test_home_is_the_users_home_and_no_new_folder(lab):
    request = use(lab, write("$HOME/a.txt"), write("$HOME/project/b.txt"), write("$id.tsx"))
    assert request.errors == [True, False, False]
    assert sorted(path.name for path in lab.workspace.glob("[!.]*")) == ["$id.tsx", "b.txt"]


def test_a_long_line_makes_the_next_page_skip_no_line(lab):
    lab.write("a.txt", f"{'.' * 50}\n" * 299 + "x" * 25_000 + "\nlast\n")
    pages = [call("read_file", path="a.txt", offset=offset) for offset in (1, 300, 301)]
    first, second, third = use(lab, *pages).results
    assert first.count("\t") == 299 and first.endswith("offset=300.]")
    assert second == f"300\t{'x' * 25_000}\n[There is more. Use offset=301.]"
    assert third == "301\tlast\n"


def test_grep_names_long_lines_after_the_real_hits(lab):
    lab.write("a.min.js", "x" * 1_000_000)
    lab.write("b.jsonl", f"{'password' * 1300}\n" * 1000)
    lab.write("m.py", "password = 1\n")
    lab.write("z.min.js", "password" * 5000)
    lines = use(lab, call("grep", pattern=".*password.*")).news.splitlines()
    assert lines[:2] == ["m.py:1: password = 1", "a.min.js:1: (too long)"]
    assert lines[-1] == "z.min.js:1: (too long)"


@posix_only
def test_a_write_that_fails_halfway_keeps_the_earlier_text(lab):
    add_code(lab, "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))")
    add_code(lab, "describe = lambda arguments: ''  # the screen is a file here, with that limit")
    request = use(lab, write("a.txt", "first"), write("a.txt", "." * 200_000))
    assert request.errors == [False, True]
    assert (content(lab, "a.txt"), names_in(lab.workspace)) == ("first", ["a.txt"])


@posix_only
def test_no_tool_waits_at_a_named_pipe(lab):
    os.mkfifo(lab.workspace / "pipe")
    (lab.workspace / "link").symlink_to("pipe")
    lab.write("a.txt", "needle")
    calls = [read("pipe"), write("pipe"), edit("pipe", "a", "b"), edit("link", "a", "b")]
    request = use(lab, *calls, call("grep", pattern="needle"))
    assert all("named pipe" in result for result in request.results[:4])
    assert request.results[4] == "a.txt:1: needle"
