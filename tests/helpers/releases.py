"""What each release defined, and the files that its users could have stored."""

import re
import tarfile
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "release"
RELEASES = ["7b95332", "898e670", "7464c35"]


def released_names(owner, release):
    """Each name of a lesson (by number) or a module, with its parameters if it has any."""
    text = (FOLDER / release / "names.txt").read_text()
    return {
        name: parameters
        for owners, names in re.findall(r"\[(.+)\]\n([^[]+)", text)
        if str(owner) in owners.split()
        for name, parameters in re.findall(r"([\w.]+)(\(.*?\))?", names)
    }


def released_modules(release):
    return re.findall(r"\[(classroom.*)\]", (FOLDER / release / "names.txt").read_text())


def released_answer(id, folder, release="7b95332"):
    """What `start ID --solution` wrote in that release."""
    pytest.importorskip("lzma")
    with tarfile.open(FOLDER / release / "answers.tar.xz") as answers:
        (folder / f"{id}.py").write_bytes(answers.extractfile(f"{id}.py").read())
    return folder / f"{id}.py"
