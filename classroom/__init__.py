"""Demos, exercises and a trace viewer for the course."""

import sys


class Refusal(Exception):
    """A command cannot go on. The message names the cause and the fix."""


def say(text: str) -> None:
    """Print a text that may quote a student's file, with its control characters spelled out."""
    harmless = (
        each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text
    )
    print("".join(harmless), file=sys.stdout, flush=True)
