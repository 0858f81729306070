"""Runs a lesson whose input() asks the classroom's process for each line. See play.py."""

import builtins
import json
import os
import runpy
import sys
import urllib.request


def relayed_input(prompt: object = "") -> str:
    sys.stdout.flush()
    url = os.environ["ANTHROPIC_BASE_URL"] + "/line"
    with urllib.request.urlopen(url, json.dumps({"prompt": str(prompt)}).encode()) as response:
        line = json.load(response)["line"]
    if line is None:
        raise EOFError
    return str(line)


if __name__ == "__main__":
    builtins.input = relayed_input
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
