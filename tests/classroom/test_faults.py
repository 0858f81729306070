"""`check N FILE --faults`: the lessons survive, an unmended agent does not, and nothing is left."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from classroom import Refusal, faults, steps
from classroom.faults import FAULTS, outcome, report_faults
from classroom.lessons import ROOT, lesson_path, minimal_path
from tests.helpers.releases import released_answer
from tests.helpers.support import saved
from tests.helpers.sweeps import LESSONS_OR_THE_LAST

HARMS = {
    "endless_command": "It waited to the end",
    "huge_output": "prompt is too long",
    "cut_off_call": "It ran the unfinished command",
    "overload": "It crashed with OverloadedError at line",
    "_interrupted_command": "Ctrl-C ended the whole program",
    "edited_meanwhile": "It overwrote your edit",
    "secret_read": "It sent a password",
    "script_deleted": "It crashed with FileNotFoundError at line",
    "small_window": "prompt is too long",
    "no_summary": "forgotten",
    "_blamed_child": "The child made 4 requests in place of one",
    "_rejected_reply": "a text block may not be blank",
    "_dropped_rule": "your first prompt was gone",
    "_unheard_no": "never got those words",
}
SURVIVED = {
    "empty_reply": "The reply was empty",
    "wrong_arguments": "unexpected keyword",
    "runaway_child": "after 30 requests",
}


@pytest.mark.parametrize("lesson", LESSONS_OR_THE_LAST)
def test_a_lesson_survives_every_fault_so_far(lesson):
    found = {f.title: outcome(f, lesson_path(lesson)) for f in FAULTS if f.lesson <= lesson}
    assert {title: line for title, line in found.items() if not line.startswith("survived")} == {}


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.run.__name__)
def test_what_a_fault_does_to_minimal_py(fault, monkeypatch):
    monkeypatch.setattr(faults, "FOR_EVER", 0)
    line = outcome(fault, minimal_path(fault.lesson))
    if harm := HARMS.get(fault.run.__name__):
        assert line.startswith("broke") and harm in line
    else:
        assert line.startswith("survived") and SURVIVED[fault.run.__name__] in line


def line_at(file, line_number):
    return (ROOT / file).read_text(encoding="utf-8").splitlines()[int(line_number) - 1]


def test_the_report_points_at_each_mend_and_then_at_code_py(number, monkeypatch, capsys):
    in_order = sorted(FAULTS, key=lambda fault: steps.mending_page().index(f"### {fault.title}"))
    own = [fault for fault in in_order if fault.lesson == number]
    earlier = [fault for fault in in_order if fault.lesson < number]
    monkeypatch.setattr(faults, "gather", lambda *_: ["", *["broke: Badly."] * len(earlier + own)])
    assert report_faults(number, lesson_path(number)) == 0
    in_full, _, in_brief = capsys.readouterr().out.partition("From earlier lessons:\n")
    pointers = r"Badly.\n +The mend: (.+):(\d+)\n +In code.py: \w+, at (.+):(\d+)"
    places = re.findall(pointers, in_full)
    for fault, (readme, heading, code, definition) in zip(own, places, strict=True):
        assert line_at(readme, heading) == f"### {fault.title}"
        assert ROOT / code == lesson_path(number)
        assert line_at(code, definition).startswith(f"def {fault.answer}(")
    for fault, line in zip(earlier, in_brief.splitlines()[:-2], strict=True):
        title, readme, heading = re.fullmatch(r"broke +(.+) \((.+):(\d+)\)", line).groups()
        assert title == fault.title and line_at(readme, heading) == f"### {title}"


def fault_named(words):
    return next(fault for fault in FAULTS if words in fault.title)


@pytest.mark.parametrize(
    "fault, harm",
    [
        ("Ctrl-C", "It holds no conversation"),
        ("drops your rule", "It holds no conversation"),
        ("is empty", "It ended, and did not tell you why"),
        ("child never stops", "The child was still running after 120 requests"),
    ],
)
def test_a_released_typed_agent_is_told_what_it_lacks(fault, harm, tmp_path):
    line = outcome(fault_named(fault), released_answer("6", tmp_path, "898e670"))
    assert line.startswith(f"broke: {harm}")


@pytest.mark.parametrize(
    "fault, right, wrong, harm",
    [
        ("Ctrl-C", "for call in unfinished", "for call in unfinished[1:]", "rejects"),
        ("Ctrl-C", "except Exception as", "except BaseException as", "continued the turn"),
        ("Ctrl-C", "KeyboardInterrupt", "EOFError", "ended the whole program"),
        ("parent broke", "WRITTEN.update(written_by_parent)", "pass", "parent was not sent back"),
        ("deletes it", "not Path(path).expanduser().is_file()", "False", "The turn failed"),
    ],
)
def test_half_a_mend_is_not_enough(fault, right, wrong, harm, tmp_path):
    source = steps.source_after(6, range(7))
    assert right in source
    line = outcome(fault_named(fault), saved(source.replace(right, wrong), tmp_path))
    assert line.startswith("broke") and harm in line


@pytest.mark.exhaustive
def test_a_fault_that_kills_the_process_does_not_end_the_report(tmp_path, capsys):
    source = steps.source_after(1).replace(
        "    done =", "    if 'sleep' in command:\n        os._exit(7)\n    done ="
    )
    assert report_faults(1, saved(source, tmp_path)) == 0
    out = capsys.readouterr().out
    assert "It died with status 7." in out and "It ran the unfinished command." in out
    assert "survived 1 of 7" in out


def test_a_file_that_hangs_or_is_missing_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(faults, "PATIENCE", 0.5)
    with pytest.raises(Refusal, match="`check 2` pass first.* still going"):
        report_faults(2, saved("while True: pass", tmp_path))
    with pytest.raises(Refusal, match="is not a file"):
        report_faults(2, tmp_path / "gone.py")


def test_a_file_without_the_lessons_tools_is_refused(tmp_path, monkeypatch):
    def in_this_process(command, *_):
        faults.try_faults(2, tmp_path / "mine.py", Path(command[-1]))

    monkeypatch.setattr(faults, "run_apart", in_this_process)
    with pytest.raises(Refusal, match=r"expected the tool read_file\(path\)"):
        report_faults(2, saved(steps.source_after(1), tmp_path))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_leaves_no_process_and_no_folder(tmp_path):
    pids, temporary = tmp_path / "pids", tmp_path / "temporary"
    temporary.mkdir()
    source = f"""import os, subprocess, sys, time
job = subprocess.Popen(["sleep", "100"], start_new_session=True)
open("draft", "w").write(f"{{os.getpid()}} {{job.pid}}")
os.rename("draft", {str(pids)!r})
time.sleep(100)"""
    command = [sys.executable, "-m", "classroom", "check", "1", saved(source, tmp_path), "--faults"]
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | {"TMPDIR": str(temporary)}) as check:
        while not pids.exists() and check.poll() is None:
            time.sleep(0.02)
        check.send_signal(signal.SIGINT)
        assert check.wait(20) == 130
    for pid in pids.read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)
    assert list(temporary.iterdir()) == []
