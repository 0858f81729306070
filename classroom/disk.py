"""Finds out whether a full disk, and not the submission, may have caused a failure."""

import errno
import shutil
import tempfile
from pathlib import Path

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LEAST_FREE = 2 * 10**6  # bytes: enough for all the checks that run at once
_BYTES = 200_000  # about what one check writes
_FILES = 50  # a disk can also run out of files


def lack_of_room(folder: str) -> str:
    """Why a check cannot work in this folder, or "" if there is room.

    A lesson turns a failed write into a tool's error, so the check never sees the exception.
    """
    full = "the temporary folder is full. Make room, and check again."
    try:
        if shutil.disk_usage(folder).free < _LEAST_FREE:
            return full
        with tempfile.TemporaryDirectory(dir=folder) as trial:  # only writing reveals a quota
            Path(trial, "large").write_bytes(bytes(_BYTES))
            for number in range(_FILES):
                Path(trial, str(number)).touch()
    except OSError as error:
        if error.errno in _NO_ROOM:
            return full
    return ""
