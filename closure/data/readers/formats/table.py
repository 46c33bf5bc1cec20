"""The cells of a text file, with the line that each came from."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from closure.data.readers.variables import role_of
from closure.errors import SetupError

if TYPE_CHECKING:
    from pandas import DataFrame

SEPARATORS = "\t;,"
COMMENT = re.compile(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]))")  # but not a spreadsheet's error, such as #DIV/0!
NAME_AND_UNITS = re.compile(r"(.+?)\s*[(\[](.*)[)\]]")


@dataclass(frozen=True)
class Table:
    """`names` and `units` have one entry for each column, or none if there is no header."""

    path: Path
    names: list[str]
    units: list[str]
    cells: DataFrame  # indexed by the numbers of the lines

    def numbers(self, column: int) -> NDArray[np.float64]:
        """With NaN for empty cells."""
        cells = self.cells[column]
        try:
            return cells.to_numpy(float)
        except ValueError:
            line, cell = next((line, cell) for line, cell in cells.items() if not is_number(cell))
        raise self.error(
            line,
            f"{cell!r} in column {column + 1} is no number. Write numbers as -1234.5 or -1.2e3, with a decimal point, "
            "and dates as 2020-01-31T12:00. Begin a line that holds no data with #.",
        )

    def coordinates(self, column: int) -> NDArray[Any]:
        """Numbers or ISO dates, with none missing."""
        from pandas import to_datetime

        cells = self.cells[column]
        if re.match(r"\d{4}-\d\d-\d\d", str(cells.iloc[0])):
            dates = to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
            values = dates.dt.tz_localize(None).to_numpy()
        else:
            values = self.numbers(column)
        if not (usable := np.isfinite(values)).all():
            line = cells.index[usable.argmin()]
            raise self.error(line, f"the coordinate in column {column + 1} is missing or not valid. Fill it in.")
        return values

    def is_text(self, column: int) -> bool:
        """Whether the column has words and no number."""
        cells = self.cells[column].dropna()
        return not cells.empty and not any(is_number(cell) or re.match(r"[-+.]*\d", cell) for cell in cells)

    def error(self, line: object, problem: str) -> SetupError:
        return SetupError(f"{self.path}, line {line}: {problem}")


def is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def read_table(path: Path) -> Table:
    from pandas import read_csv

    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SetupError(f"{path} is in no format that can be read. If it is a table, save it as UTF-8.") from None
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip(f' "{SEPARATORS}')}
    comments = {n: lines.pop(n) for n in [n for n, line in lines.items() if COMMENT.match(line)]}
    if len(lines) < 2:
        raise SetupError(f"{path} is in no format that can be read: as a table, it has under two lines of data.")
    # The middle of the file is free of titles and footers.
    typical = list(lines)[len(lines) // 2]
    separator = next((mark for mark in SEPARATORS if mark in lines[typical]), " ")
    width = len(_split(lines[typical], separator))
    for number, line in lines.items():
        is_plain = separator != " " and '"' not in line
        if (count := line.count(separator) + 1 if is_plain else len(_split(line, separator))) != width:
            raise SetupError(
                f"{path}, line {number}: {line[:40]!r} has {count} cells, but line {typical} has {width}. Give "
                "every row the same columns, write numbers without commas, and begin a line that holds no data with #."
            )
    first = next(iter(lines))
    header = _split(lines[first], separator)
    if not header[0] or not all(is_number(cell) for cell in header if cell):
        del lines[first]
    else:  # numpy.savetxt writes its header as a comment
        above = [line.strip().lstrip("#%") for number, line in comments.items() if number < first]
        header = _split(above[-1], separator) if above else []
        if len(header) != width or not any(role_of(_name_and_units(cell)[0]) for cell in header):
            header = []
    cells = read_csv(
        io.StringIO("\n".join(lines.values())),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        skipinitialspace=True,
        dtype=object,  # since only the latest versions of pandas read numbers to the last digit
    ).set_axis(list(lines))
    if cells[width - 1].isna().all() and not (header and header[-1]):  # each line ends in a separator
        cells, header = cells.drop(columns=width - 1), header[:-1]
    labels = [_name_and_units(cell) for cell in header]
    return Table(path, [name for name, _ in labels], [units for _, units in labels], cells)


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    return [cell.strip() for row in csv.reader([line], delimiter=separator, skipinitialspace=True) for cell in row]


def _name_and_units(cell: str) -> tuple[str, str]:
    match = NAME_AND_UNITS.fullmatch(cell)
    return (match[1], match[2]) if match and not match[2].isdigit() else (cell, "")
