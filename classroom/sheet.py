"""The grade sheet on disk. No finished row is lost, however a run ends."""

import csv
import io
import itertools
import os
import re
import shutil
from pathlib import Path

from classroom import Refusal

_COLUMNS = ["file", "exercise", "result", "problem", "checks_passed", "note"]
Row = list[str]


def as_text(cell: str) -> str:
    """The apostrophe stops a spreadsheet from reading a formula, a number or a date."""
    return f"'{cell}" if re.match(r"[\s=+@-]|[\d.,/:eE%-]+$", cell) else cell


def _replace(path: Path, data: bytes) -> None:
    """All or nothing, since the disk may be full."""
    target = path.resolve()  # a link stays a link
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror}. It is left as it was.") from error
    finally:
        draft.unlink(missing_ok=True)


def write_rows(path: Path, rows: list[Row]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([_COLUMNS, *rows])
    # The byte-order mark makes Excel read it as UTF-8.
    _replace(path, text.getvalue().encode("utf-8-sig", "replace"))


def _table_in(text: str) -> list[Row]:
    try:
        return [row for row in csv.reader(io.StringIO(text, newline="")) if row]
    except csv.Error:
        return [["not a table"]]


def _key(row: Row) -> tuple[str, ...]:
    """The file and the exercise."""
    return tuple(row[:2])


def _is_graded(row: Row) -> bool:
    return row[2:3] != ["error"]


class Sheet:
    """One run's sheet, over whatever an earlier run left under the same name."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not os.access(path, os.W_OK):
            raise Refusal(f"{path} is read-only. Give --csv another name.")
        self.path = path
        self.copy: Path | None = None  # of the earlier sheet, once it would lose something
        self._old = path.read_bytes() if path.exists() else b""
        text = self._old.decode("utf-8-sig", "replace")
        table = _table_in(text)
        header = table[0] if table else _COLUMNS
        self._old_rows = table[1:] if header[: len(_COLUMNS)] == _COLUMNS else []
        # A marker may have added columns, or saved it in another encoding.
        self._was_edited = header != _COLUMNS or "\ufffd" in text

    def earlier_rows(self, rows: list[Row]) -> list[Row]:
        """Those of the earlier sheet that none of these replaces."""
        replaced = set(map(_key, rows))
        return [row[: len(_COLUMNS)] for row in self._old_rows if _key(row) not in replaced]

    def save(self, rows: list[Row]) -> None:
        had_a_grade = {_key(row) for row in self._old_rows if _is_graded(row)}
        has_a_grade = {_key(row) for row in rows if _is_graded(row)}
        would_lose_something = self._was_edited or had_a_grade - has_a_grade
        if would_lose_something and not self.copy:
            names = (self.path.with_suffix(f".old-{n}.csv") for n in itertools.count(1))
            self.copy = next(name for name in names if not name.exists())
            _replace(self.copy, self._old)
        write_rows(self.path, rows)
