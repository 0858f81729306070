"""Demos, exercises and traces for the course. Only score and run --live need a key."""

import argparse
import importlib.util
import io
import re
import sys
from pathlib import Path

from classroom import Refusal, say
from classroom.grading.exercise import Exercise
from classroom.grading.grade import grade
from classroom.harness import SECONDS
from classroom.lessons import idea_first, lesson_path, plain_diff
from classroom.run.modes import Choices, run
from classroom.run.score import score
from classroom.trace.page import view

RECORDED = Path(__file__).with_name("recorded")


def lesson_of(id: str) -> int:
    if not re.fullmatch(r"[1-6]([^\d\s]\S*)?", id):
        raise argparse.ArgumentTypeError("give a lesson, 1 to 6, or an exercise, such as 1a")
    return int(id[0])


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m classroom", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    lesson = argparse.ArgumentParser(add_help=False)
    lesson.add_argument("lesson", type=lesson_of, help="1 to 6. An exercise stands for its lesson")
    lesson.add_argument("--file", type=Path, help="your own agent, or your copy of the lesson")
    exercise = argparse.ArgumentParser(add_help=False)
    exercise.add_argument("id", type=str.lower, help="a lesson, 1 to 6, or an exercise, 1a to 6c")
    exercise.add_argument("--exercises", type=Path, metavar="DIR", help="an instructor's folder")

    add = commands.add_parser("run", parents=[lesson], help="run a lesson on a sample project")
    add.epilog = "The lesson gets any other flag, and with --play or --live also a prompt."
    modes = add.add_mutually_exclusive_group()
    modes.add_argument("--play", action="store_true", help="you type the model's replies")
    modes.add_argument("--live", action="store_true", help="use the server in your settings")
    add.add_argument("--show", action="store_true", help="print messages[] as it grows")
    add.add_argument("--step", action="store_true", help="wait for Enter before each reply")
    add.add_argument("--part", type=int, choices=(1, 2), default=1, help="of lesson 3 or 6")
    add.add_argument("--project", type=Path, metavar="DIR", help="work in a copy of this folder")

    add = commands.add_parser("score", parents=[lesson], help="try eight jobs on your model")
    add.epilog = "This uses your key. The lesson gets any other flag."
    add.add_argument("--times", type=int, default=1, metavar="K", help="do each job K times")

    add = commands.add_parser("start", parents=[exercise], help="write your copy of an exercise")
    add.add_argument("--to", type=Path, required=True, metavar="FILE")
    add.add_argument("--solution", action="store_true", help="write the solution")

    commands.add_parser("hint", parents=[exercise], help="give hints for an exercise")

    add = commands.add_parser("check", parents=[exercise], help="run files, and grade them")
    add.add_argument("files", nargs="+", metavar="FILE_OR_FOLDER")
    add.add_argument("--csv", type=Path, metavar="SHEET", help="also write a grade sheet")
    add.add_argument(
        "--timeout", type=float, default=SECONDS, help="seconds for one run (%(default)s)"
    )

    add = commands.add_parser("view", help="draw a trace as an HTML page")
    add.add_argument("trace", type=Path, help="a trace, a folder, or a recorded run's name")
    add.add_argument("--to", type=Path, metavar="PAGE", help="default: beside the trace")

    add = commands.add_parser("diff", parents=[lesson], help="show what a lesson adds")
    add.add_argument("--all", action="store_true", help="a plain diff, with nothing folded")
    add.add_argument("--part", type=int, choices=(1, 2), default=1, help="of lesson 6")
    return parser


def dispatch(arguments: list[str]) -> int:
    parser = make_parser()
    options, lesson_flags = parser.parse_known_args(arguments)
    command = vars(options).pop("command")
    if lesson_flags and command not in ("run", "score"):
        parser.error(f"unrecognized arguments: {' '.join(lesson_flags)}")
    is_installed = all(map(importlib.util.find_spec, ("anthropic", "dotenv")))
    if command in ("run", "score", "check") and not is_installed:
        raise Refusal("A package is missing. Activate .venv first, as the README shows.")
    if command in ("run", "score"):
        options.file = (options.file or lesson_path(options.lesson)).resolve()
        if not options.file.is_file():
            raise Refusal(f"{options.file} is not a file. `start` writes a copy of a lesson.")
    if command == "run":
        return run(Choices(flags=lesson_flags, **vars(options)))
    if command == "score":
        return score(flags=lesson_flags, **vars(options))
    if command == "check":
        exercise = Exercise.load(options.id, options.exercises)
        return grade(exercise, options.files, options.csv, options.timeout)
    if command == "start":
        Exercise.load(options.id, options.exercises).start(options.to, options.solution)
        say(f"Wrote {options.to}. The task is at its top.")
    elif command == "hint":
        say(Exercise.load(options.id, options.exercises).hints)
    elif command == "diff" and (options.file or options.all):
        say(plain_diff(options.lesson, options.file))
    elif command == "diff":
        say(idea_first(options.lesson, options.part))
    else:
        if not options.trace.exists() and (RECORDED / options.trace).is_dir():
            options.to = options.to or Path(f"{options.trace.name}.html")
            options.trace = RECORDED / options.trace
        say(f"Wrote {view(options.trace, options.to)}. Open it in a browser.")
    return 0


def main(arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A lesson writes to stdout and stderr, and its lines must stay in order.
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    try:
        return dispatch(arguments)
    except (Refusal, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
