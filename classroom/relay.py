"""Runs a lesson whose stdin asks the classroom's process for each line. See play.py."""

import builtins
import io
import json
import os
import sys
import urllib.request
from pathlib import Path
from typing import Any


def relayed_input(prompt: object = "") -> str:
    sys.stdout.flush()
    url = os.environ["ANTHROPIC_BASE_URL"] + "/line"
    with urllib.request.urlopen(url, json.dumps({"prompt": str(prompt)}).encode()) as response:
        line = json.load(response)["line"]
    if line is None:
        raise EOFError
    return str(line)


class RelayedStdin(io.FileIO):
    """Only reading is relayed: a lesson can still see a terminal, and drop what was typed early."""

    unread = b""

    def readinto(self, buffer: Any) -> int:
        try:
            line = self.unread or f"{relayed_input()}\n".encode(errors="replace")
        except EOFError:
            return 0
        size = min(len(buffer), len(line))
        buffer[:size] = line[:size]
        self.unread = line[size:]
        return size

    readall = io.RawIOBase.readall  # by way of readinto


if __name__ == "__main__":
    builtins.input = relayed_input
    sys.stdin = io.TextIOWrapper(io.BufferedReader(RelayedStdin(0, closefd=False)), "utf-8")
    sys.path[0] = str(Path(__file__).resolve().parent.parent)  # the course may not be installed
    from classroom.fence import run_fenced

    run_fenced()
