"""A table of text in each output format. Whatever the text holds, it stays text."""

import csv
import io
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from closure.reporting import latex


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)

    def markdown(self) -> str:
        header, *rows = ("| " + " | ".join(map(_markdown, row)) + " |" for row in (self.header, *self.rows))
        grid = "\n".join([header, "|" + "---|" * len(self.header), *rows])
        return "\n\n".join([f"### {_markdown(self.title)}", grid, *map(_markdown, self.notes)]) + "\n"

    def latex(self) -> str:
        """A whole document."""
        return latex.document(self.latex_float(), landscape=True)

    def latex_float(self) -> str:
        header, notes, *rows = ([_one_line(text) for text in texts] for texts in (self.header, self.notes, *self.rows))
        return latex.table(_one_line(self.title), header, rows, notes)

    def print(self) -> None:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for label in self.header:
            table.add_column(Text(_one_line(label)), overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(_one_line(text)) for text in row))
        console = Console(width=shutil.get_terminal_size().columns if sys.stdout.isatty() else 240)
        for part in (Text(f"\n{_one_line(self.title)}", "bold"), table, *map(Text, map(_one_line, self.notes))):
            console.print(part)


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_inert(value) for value in row] for row in (header, *rows))
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = _one_line(value)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) and not re.fullmatch(r"-[\d.e+-]+", text) else text


def _one_line(text: str) -> str:
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def _markdown(text: str) -> str:
    # An underscore within a word is no emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<!\w)_|_(?![^\W_])|^[-+]", r"\\\g<0>", _one_line(text))
