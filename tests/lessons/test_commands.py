"""What a command gets, what it gives back, and its limits."""

import re

import pytest

from classroom.checks import python
from tests.lessons.support import (
    HOLD_LIFELINE,
    UNTIL_WATCHED,
    add_code,
    bash,
    lifeline,
    names_in,
    posix_only,
    use,
)


@posix_only
def test_a_result_has_the_exit_code_and_both_streams(lab):
    commands = ["echo out; echo err >&2; exit 3", "true", r"printf 'caf\351'"]
    request = use(lab, *map(bash, commands))
    assert request.results[0] == "[exit code 3]\nout\nerr\n"
    assert request.results[1:] == ["[exit code 0]\n", "[exit code 0]\ncaf\ufffd"]


@posix_only
def test_each_command_gets_a_new_bash_in_the_workspace(lab):
    request = use(lab, bash("cd .."), bash("[[ a == a ]] && pwd -P"))
    assert request.results[1] == f"[exit code 0]\n{lab.workspace}\n"


@posix_only
def test_a_command_cannot_read_what_the_user_types(lab):
    more_than_python_reads_ahead = "y\n" * 100_000
    run = lab.run(bash("cat"), "Done.", stdin=more_than_python_reads_ahead)
    assert run.requests[1].results == ["[exit code 0]\n"]


def test_a_long_result_keeps_its_start_and_its_end(lab):
    [result] = use(lab, python("print('START' + '.' * 100000 + 'END')")).results
    assert "START" in result and "characters cut" in result and "END" in result
    assert len(result) < 31_000


@posix_only
def test_at_the_time_limit_a_command_stops_with_all_that_it_started(lab):
    lab.settings["BASH_TIMEOUT"] = "1"
    command = f"trap '' TERM; {HOLD_LIFELINE}; echo so far; sleep 40 & sleep 40"
    with lifeline(lab) as has_ended:
        [result] = use(lab, bash(command)).results
        assert has_ended()
    assert result.startswith("[stopped") and "so far" in result


@posix_only
def test_a_command_that_prints_without_end_is_stopped_and_may_clean_up(lab):
    [result] = use(lab, bash("trap ': > cleaned; exit' TERM; yes & wait")).results
    assert result.startswith("[stopped")
    assert int(re.search(r"([\d,]+) characters cut", result)[1].replace(",", "")) < 11_000_000
    assert (lab.workspace / "cleaned").exists()


@posix_only
def test_the_output_of_a_background_job_is_not_collected_without_end(lab):
    job = "(head -c 50000000 /dev/zero; echo status $? > status) &"
    request = use(lab, bash(job), bash("until [ -s status ]; do sleep 0.02; done; cat status"))
    assert re.search(r"status [1-9]", request.results[1])


@posix_only
@pytest.mark.exhaustive
def test_a_quiet_background_job_does_not_hold_up_the_turn(lab):
    job = "(for n in {1..400}; do [ -e go ] && break; sleep 0.05; done; echo $n > waited) &"
    check = "ls; touch go; until [ -s waited ]; do sleep 0.02; done"
    request = use(lab, bash(f"{job} echo started"), bash(check))
    assert request.results == ["[exit code 0]\nstarted\n", "[exit code 0]\n"]


@posix_only
def test_a_command_gets_the_environment_without_keys_or_an_editor(lab):
    keys = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "LIGHT_LLM_API_KEY"]
    lab.settings = dict.fromkeys([*keys, "LIGHT_LLM_AUTH_TOKEN"], "k3y")
    lab.settings |= {"GIT_EDITOR": "vi", "COLOUR": "blue"}
    lab.dotenv += "DATABASE_PASSWORD=k3y\n"
    [result] = use(lab, bash("env | grep -E '=k3y|^GIT_EDITOR|^COLOUR=' | sort")).results
    assert result == "[exit code 0]\nCOLOUR=blue\nGIT_EDITOR=false\n"


@posix_only
def test_a_closed_terminal_stops_the_command_too(lab):
    command = f"{HOLD_LIFELINE}; {UNTIL_WATCHED}; kill -HUP $PPID; sleep 40"
    with lifeline(lab) as has_ended:
        run = lab.run(bash(command), stdin="y\n")
        assert has_ended()
    assert (run.status, len(run.requests)) == (1, 1)


AS_ON_WINDOWS = """
def run_within_limits(command, real=run_within_limits, platform=sys.platform):
    sys.platform = "win32"
    try:
        return real(command)
    finally:
        sys.platform = platform
"""


def test_on_windows_a_command_of_two_lines_is_refused(lab):
    add_code(lab, AS_ON_WINDOWS)
    request = use(lab, bash("echo > a\necho > b"), bash("echo > c\r\necho > d"), bash("echo > e\n"))
    assert request.errors == [True, True, False]
    assert "Write a script" in request.results[0]
    assert names_in(lab.workspace) == ["e"]


@posix_only
def test_elsewhere_both_lines_run(lab):
    assert use(lab, bash("echo one\necho two")).results == ["[exit code 0]\none\ntwo\n"]


@pytest.mark.exhaustive
def test_a_python_script_that_is_stopped_still_shows_what_it_printed(lab):
    lab.settings |= {"BASH_TIMEOUT": "1", "PYTHONUNBUFFERED": ""}
    [result] = use(lab, python("import time; print(6 * 7); time.sleep(40)")).results
    assert result.startswith("[stopped") and "\n42" in result
