"""Tables in text give the arrays that were saved, or a message with the line and the remedy."""

import numpy as np
import pytest
from data_file_cases import DT, LENGTH, assert_holds, read, waves

from closure.errors import SetupError

U, T, X = waves(2, 9, 20)


def lines(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


POINTS = [(t, x, U[0, i, j]) for i, t in enumerate(T) for j, x in enumerate(X)]
LONG, BARE = "t,x,u\n" + lines(POINTS), lines(U[0])
WIDE = lines([["t", *X], *np.column_stack([T, U[0]])])


@pytest.fixture
def table(tmp_path):
    def save_and_read(text, encoding="utf-8"):
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        return read(tmp_path / "a.csv")

    return save_and_read


@pytest.mark.parametrize("text", [LONG, WIDE, BARE], ids=["long", "wide", "bare"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        (",", ";"),
        (",", "\t"),
        (",", "  "),
        (",", ", "),
        ("\n", "\r\n"),
        ("\n", ",\n"),
        ("\n", "\n\n# a, b\n"),
    ],
)
def test_separators_and_line_ends_change_nothing(text, old, new, table):
    file, data = table("\N{BYTE ORDER MARK}" + text.replace(old, new))
    assert_holds(data, U[:1])
    assert (file.dt, file.domain_extent) == ((None, None) if text is BARE else (DT, (LENGTH,)))


@pytest.mark.parametrize(
    ("text", "dt", "extent"),
    [
        ("# t,x,u\n" + lines(POINTS), DT, (LENGTH,)),
        (',"U",X,Time,note\n' + lines((i, *row[::-1], "fine") for i, row in enumerate(POINTS[::-1])), DT, (LENGTH,)),
        (lines([["x", *(f"t={t}" for t in T)], *np.column_stack([X, U[0].T])]), DT, (LENGTH,)),
        (lines([[*(f"u{19 - i}" for i in range(20)), "t"], *np.column_stack([T, U[0]])[:, ::-1]]), DT, None),
        (lines([["", *range(20)], *([i, *u] for i, u in enumerate(U[0]))]), None, None),
    ],
    ids=["savetxt", "shuffled", "transposed", "numbered", "pandas"],
)
def test_headers(text, dt, extent, table):
    file, data = table(text)
    assert_holds(data, U[:1])
    assert (file.dt, file.domain_extent) == (dt, extent)


def test_trajectories_dates_and_units(table):
    rows = [
        (run, f"2031-01-0{i + 1}T06:00", x, U[run, i, j]) for run in (0, 1) for i in range(9) for j, x in enumerate(X)
    ]
    file, data = table("run,date,x (km),u [m/s]\n" + lines(rows))
    assert_holds(data, U)
    assert (file.dt, file.units) == (86400, {"u": "m/s", "time": "seconds since 2031-01-01", "x": "km"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG.replace(",", ";").replace(".", ","), r"line 2: '2,0'.*decimal point"),
        (LONG.replace(str(U[0, 0, 2]), "#DIV/0!"), "line 4: '#DIV/0!' in column 3"),
        (LONG.replace(str(U[0, 3, 2]), ""), "missing value in trajectory 0, snapshot 3"),
        (LONG.replace(lines(POINTS[25:26]), ""), "missing value in trajectory 0, snapshot 1"),
        (LONG + lines(POINTS[:1]), "line 182: an earlier line"),
        ("My run\n" + LONG, "line 1: 'My run'.*with #"),
        (lines(POINTS), "no header.*t,x,u"),
        (lines(np.column_stack([T, U[0]])), "first column.*coordinates"),
        (lines([range(20), *U[0]]), "first row.*coordinates"),
        (lines([["t", *X, "energy"], *np.column_stack([T, U[0], T])]), "'energy'.*remove its column"),
        ("t,x,u\n", "under two lines"),
        ("My run,,\n" + LONG, "line above that with #"),
        (BARE.replace(str(U[0, 3, 0]), "#DIV/0!"), "line 4: '#DIV/0!'"),
        (BARE.replace(str(U[0, 0, 0]), ""), "Fill in that cell"),
        (WIDE.replace("t,0.0", "t,"), "the cell ''"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_ambiguous_is_refused(text, message, table):
    with pytest.raises(SetupError, match=message):
        table(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_named(encoding, table):
    with pytest.raises(SetupError, match="UTF-8"):
        table("# température\n" + LONG, encoding)
