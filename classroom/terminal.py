"""Text on its way to the screen."""

import io
import os
import sys

COLOURS = {"bold": 1, "red": 31, "green": 32, "magenta": 35, "cyan": 36}


def prepare() -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A lesson writes to the same screen, so our lines must not wait in a buffer.
            stream.reconfigure(errors="replace", line_buffering=True)
    if sys.platform == "win32":
        os.system("")  # has the side effect of turning on colour in older consoles


def _spelled_out(character: str) -> str:
    is_harmless = character.isprintable() or character in "\n\t"
    return character if is_harmless else ascii(character).strip("'")


def paint(text: str, colour: str = "") -> str:
    """Control characters are spelled out, and colour is for terminals only."""
    text = "".join(map(_spelled_out, text))
    if colour and sys.stdout.isatty() and not os.getenv("NO_COLOR"):
        return f"\x1b[{COLOURS[colour]}m{text}\x1b[0m"
    return text


def say(text: str) -> None:
    """The classroom's own voice, as opposed to the lesson's."""
    if sys.stdout.isatty():
        print(" " * 30, end="\r")  # over the lesson's "waiting for the model"
    print(paint(text, "magenta"))
