"""The grade sheet."""

import csv
import itertools
import re
from pathlib import Path

from classroom import Refusal, say

COLUMNS = ["file", "exercise", "result", "problem", "checks_passed", "note", "checks_total"]


def start_sheet(sheet: Path) -> None:
    """A sheet that is already there may hold a marker's own work, so it is kept."""
    if sheet.suffix != ".csv" or not sheet.parent.is_dir() or sheet.is_dir():
        raise Refusal("--csv needs a name that ends in .csv, in a folder that exists.")
    if sheet.exists():
        names = (sheet.with_suffix(f".old-{number}.csv") for number in itertools.count(1))
        earlier = sheet.rename(next(name for name in names if not name.exists()))
        say(f"The earlier sheet is kept as {earlier}.")
    add_row(sheet, COLUMNS)


def add_row(sheet: Path, cells: list[str]) -> None:
    """Each row is saved at once, so a run that is stopped keeps what it has finished."""
    # The byte-order mark of utf-8-sig makes Excel read the file as UTF-8.
    with sheet.open("a", encoding="utf-8-sig", errors="replace", newline="") as file:
        csv.writer(file).writerow(cells)


def as_text(cell: str) -> str:
    """The apostrophe stops a spreadsheet from reading a formula, a number or a date."""
    # Where the comma is the decimal mark, a spreadsheet starts a new cell at each semicolon.
    cell = re.sub(r"""(?<=[;\t\r\n])(?=[ "]*[=+@-])""", "'", cell)
    return f"'{cell}" if re.match(r"[\s=+@-]|[\d.,/:eE%-]+$", cell) else cell
