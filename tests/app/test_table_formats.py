"""The statistics behind a table, and text that stays text in each format."""

import csv
import io
import math
import shutil
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt

from closure.reporting.estimates import Estimate, judge, paired_difference, per_trajectory, verdict
from closure.reporting.text_tables import TextTable, csv_text

AWKWARD = r"[x](y) <b>a</b> | *b* _c_ `d` & 5% $x^2$ #1 ~{} \input{nothing} [red] é ± 漢"
TABLE = TextTable(AWKWARD, ["a_b", AWKWARD], [[AWKWARD, "1"], [AWKWARD, "two\nlines"]], [AWKWARD])


def test_markdown_renders_the_text_as_given():
    tokens = MarkdownIt("commonmark").enable("table").parse(TABLE.markdown())
    pieces = [child for token in tokens for child in token.children or ()]
    assert {piece.type for piece in pieces} == {"text"}
    assert [piece.content for piece in pieces].count(AWKWARD) == 5


def test_terminal_reads_no_markup_and_passes_no_control_codes(capsys):
    TextTable("\x1b[2J", ["a"], [["[red]x[/red]"]]).print()
    printed = capsys.readouterr().out
    assert "[red]x[/red]" in printed and "\x1b" not in printed


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(tmp_path):
    (tmp_path / "table.tex").write_text(TABLE.latex(), "utf-8")
    result = subprocess.run(["pdflatex", "-interaction=nonstopmode", "table.tex"], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout


def test_csv_holds_no_formula():
    (_, row) = csv.reader(io.StringIO(csv_text("abcdef", [["=A1", "\t@x", "-1+A1", "-0.5", -2.0, "a,b"]])))
    assert row == ["'=A1", "'@x", "'-1+A1", "-0.5", "-2.0", "a,b"]


@pytest.mark.parametrize(
    ("ours", "published", "better", "expected"),
    [
        (1.4, 1, "higher", "agrees"),
        (2, 1, "higher", "better"),
        (2, 1, "lower", "worse"),
        (2, 1, None, "differs"),
        (math.nan, 1, "lower", "diverged"),
        (math.nan, math.nan, "lower", "agrees"),
        (1, math.nan, "lower", "better"),
    ],
)
def test_judgement(ours, published, better, expected):
    assert judge(ours, published, 0.5, better) == expected


@pytest.mark.parametrize(
    ("value", "metric", "margin", "expected"),
    [
        (0.3, "vpt", None, "supported"),
        (0.3, "rmse", None, "contradicted"),
        (0.1, "vpt", None, "undecided"),
        (0.1, "vpt", 0.5, "supported"),
        (0.4, "vpt", 0.5, "undecided"),
        (-0.8, "vpt", 0.5, "contradicted"),
    ],
)
def test_verdict(value, metric, margin, expected):
    assert verdict(Estimate(value, 0.1), metric, margin) == expected


def test_interval_of_an_rmse_difference_covers_the_truth_95_times_in_100():
    generator, covered = np.random.default_rng(0), []
    for _ in range(1000):
        difficulty = generator.gamma(4, 0.25, 128)
        squares = (scale**2 * difficulty * generator.gamma(8, 0.125, 128) for scale in (1.5, 1.0))
        low, high = paired_difference(*(per_trajectory({"mse": mse}, "rmse")[None] for mse in squares)).interval
        covered.append(low < 0.5 < high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(("seeds", "trajectories", "spread"), [(3, 100, 1.0), (2, 100, 1.0), (5, 4, 0.3), (1, 3, 0.0)])
def test_interval_over_few_seeds_or_trajectories_covers_the_truth(seeds, trajectories, spread):
    generator, covered = np.random.default_rng(0), []
    for _ in range(2000):
        first = 0.5 + spread * generator.normal(size=(seeds, 1)) + generator.normal(size=trajectories)
        low, high = paired_difference(first, np.zeros_like(first)).interval
        covered.append(low < 0.5 < high)
    assert 0.935 < np.mean(covered) < 0.99
