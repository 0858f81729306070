"""Demos, exercises and traces for the course. No key is needed."""

import argparse
import importlib.util
import os
import sys
from pathlib import Path
from typing import NoReturn

from classroom import Refusal, terminal
from classroom.carry import carry
from classroom.course import print_diff
from classroom.exercise import STEPS, Exercise
from classroom.faults import report_faults
from classroom.grade import grade
from classroom.project import LIMIT
from classroom.run import run
from classroom.view import view


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refusal(f"{message}. See {self.prog} --help")


def add_run_flags(add: Parser) -> None:
    add.epilog = "The lesson gets any other flag, such as --mode auto."
    add.epilog += " With --play or --live, you may also give it a prompt."
    modes = add.add_mutually_exclusive_group()
    modes.add_argument("--play", action="store_true", help="you type the model's replies")
    modes.add_argument("--live", action="store_true", help="use the endpoint in your settings")
    add.add_argument("--minimal", action="store_true", help="run minimal.py, and not code.py")
    add.add_argument("--show", action="store_true", help="print messages[] as it grows")
    add.add_argument("--step", action="store_true", help="wait for Enter before each reply")
    add.add_argument("--part", type=int, choices=(1, 2), default=1, help="which part of lesson 6")
    add.add_argument("--file", type=Path, help="your own agent, or your copy of the lesson")
    add.add_argument("--project", type=Path, metavar="DIR", help=f"use a copy; up to {LIMIT}")


def make_parser() -> Parser:
    parser = Parser(prog="python -m classroom", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    lesson = Parser(add_help=False)
    lesson.add_argument("lesson", type=int, choices=range(1, 7))
    exercise = Parser(add_help=False)
    exercise.add_argument("id", type=str.lower, help="a lesson, 1 to 6, or an exercise, 1a to 6c")
    exercise.add_argument("--exercises", type=Path, metavar="DIR", help="an instructor's folder")
    exercise.add_argument(
        "--minimal", action="store_true", help="on minimal.py; check needs no flag"
    )

    add = commands.add_parser("run", parents=[lesson], help="run a lesson on a sample project")
    add_run_flags(add)

    add = commands.add_parser("diff", parents=[lesson], help="show what a lesson adds")
    scope = add.add_mutually_exclusive_group()
    scope.add_argument("--all", action="store_true", help="show the toolbox too")
    scope.add_argument("--file", type=Path, help="show what your copy changes in the lesson")

    commands.add_parser("carry", parents=[lesson], help="repeat an edit in the later lessons")

    add = commands.add_parser("start", parents=[exercise], help="write your copy of an exercise")
    add.add_argument("--to", type=Path, required=True, metavar="FILE")
    add.add_argument("--solution", action="store_true", help="write the solution")
    add.add_argument("--mended", action="store_true", help="add the mends to the typed agent")

    commands.add_parser("hint", parents=[exercise], help="give hints for an exercise")

    add = commands.add_parser("check", parents=[exercise], help="run files, and grade them")
    add.add_argument("files", nargs="+", metavar="FILE_OR_FOLDER")
    add.add_argument("--csv", type=Path, metavar="SHEET", help="also write a grade sheet")
    add.add_argument("--faults", action="store_true", help="report what breaks your own agent")
    add.add_argument("--timeout", type=float, default=90, help="seconds for each file (90)")

    add = commands.add_parser("view", help="draw a trace as an HTML page")
    add.add_argument("trace", type=Path, help="a trace, or a folder for its newest one")
    add.add_argument("--to", type=Path, metavar="PAGE", help="default: beside the trace")
    return parser


def _run(options: argparse.Namespace, lesson_flags: list[str]) -> int:
    mode = "demo"
    if options.play:
        mode = "play"
    elif options.live:
        mode = "live"
    choices = (options.show, lesson_flags, options.part, options.step, options.project)
    return run(options.lesson, options.file, mode, *choices, minimal=options.minimal)


def dispatch(arguments: list[str]) -> int:
    parser = make_parser()
    options, lesson_flags = parser.parse_known_args(arguments)
    if lesson_flags and options.command != "run":
        parser.error(f"unrecognized arguments: {' '.join(lesson_flags)}")
    installed = all(map(importlib.util.find_spec, ("anthropic", "dotenv")))
    if options.command in ("run", "check") and not installed:
        raise Refusal("A package is missing. Activate .venv first, as the README shows.")
    if options.command == "run":
        return _run(options, lesson_flags)
    if options.command == "check" and options.faults:
        if options.id not in STEPS or len(options.files) > 1 or options.csv:
            raise Refusal("--faults takes a lesson and one file, as in: check 3 mine.py --faults")
        return report_faults(int(options.id), Path(options.files[0]))
    if options.command == "check":
        return grade(options.id, options.files, options.csv, options.timeout, options.exercises)
    if options.command == "carry":
        return carry(options.lesson)
    if options.command == "diff":
        print_diff(options.lesson, options.all, options.file)
    elif options.command == "start":
        exercise = Exercise.load(options.id, options.exercises, options.minimal)
        exercise.start(options.to, options.solution, options.mended)
        state = ", already solved" if options.solution else ""
        print(f"Wrote {options.to}{state}. The task is at its top.")
    elif options.command == "hint":
        print(Exercise.load(options.id, options.exercises, options.minimal).hints)
    else:
        print(f"Wrote {view(options.trace, options.to)}. Open it in a browser.")
    return 0


def main(arguments: list[str]) -> int:
    terminal.prepare()
    try:
        return dispatch(arguments)
    except BrokenPipeError:  # a pager was closed; Python's last flush must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Refusal, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
