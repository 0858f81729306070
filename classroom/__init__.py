"""Demos, exercises and a trace viewer for the course. None of it needs a key."""


class Refusal(Exception):
    """A command cannot go on. The message names the cause and the fix."""
