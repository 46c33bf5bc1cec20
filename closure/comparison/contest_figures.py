"""The figures that compare the models on one test set. Each band reaches from the least seed to the largest."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from closure.comparison.contest_tables import Contest
from closure.comparison.groups import Group
from closure.keys import lookup
from closure.reporting.page import Picture
from closure.reporting.plots import band, draw_spectra, draw_transfer, figure

SIZE = (5.6, 3.8)
BANDS = " Lines are means over the seeds, and bands their range."


def draw(contest: Contest, folder: Path) -> Iterator[Picture]:
    """Writes each as a PDF and a PNG."""
    yield _growth(contest, folder, "error_growth", "rmse_by_step", contest.heading("rmse"), "The error")
    if "correlation_time" in contest.metrics:
        yield _growth(contest, folder, "correlation", "correlation_by_step", "correlation", "The correlation")
    if not all("spectra" in details for group in contest.groups for details in group.details):
        absence = "a run stored none. closure evaluate run=RUN_DIR makes one that has"
        yield Picture("Spectra.", absence=absence)
        return
    if not contest.has_one_scale:
        yield Picture("Spectra.", absence="the runs divide their fields by other scales. Give all the same units.scale")
        return
    for quantity in contest.like["spectra"]:
        yield _spectra(contest, folder, quantity)
        if contest.ranked.scores and all(lookup(x.runs[0].scores, f"transfer.{quantity}") for x in contest.trained):
            yield _transfer(contest, folder, quantity)


def _style(contest: Contest, group: Group) -> dict[str, Any]:
    """The same in every figure."""
    index = contest.groups.index(group)
    if group.is_trained:
        return {"color": f"C{index}", "linestyle": ("-", "-.")[index // 10 % 2]}
    return {"color": str(0.45 + 0.15 * ((index - len(contest.trained)) % 3)), "linestyle": ":"}


def _growth(contest: Contest, folder: Path, name: str, key: str, label: str, subject: str) -> Picture:
    settings = contest.groups[0].runs[0].settings
    unit = settings["evaluation.lyapunov_time"]
    step = settings["data.dt"] * settings["data.stride"] / (unit or 1)
    with figure(folder / f"{name}.pdf", size=SIZE) as axis:
        for group in contest.groups:
            seeds = [details[key] for details in group.details]
            band(axis, step * np.arange(1, len(seeds[0]) + 1), seeds, group.label, **_style(contest, group))
        if key == "rmse_by_step":
            axis.set_yscale("log")
            steady = [max(x[key]) for group in contest.groups for x in group.details if None not in x["mse"]]
            axis.set_ylim(top=2 * max(steady) if any(steady) else None)  # and not that of a blow-up
        else:
            axis.axhline(settings["evaluation.correlation"], color="black", linewidth=0.6)
        axis.set(xlabel="time / Lyapunov time" if unit else "time", ylabel=label)
        axis.legend(fontsize="small")
    return Picture(f"{subject} of the test forecasts over time.{BANDS}", f"{name}.png")


def _spectra(contest: Contest, folder: Path, quantity: str) -> Picture:
    lines = {x.label: [details["spectra"][quantity]["model"] for details in x.details] for x in contest.groups}
    styles, like = {group.label: _style(contest, group) for group in contest.groups}, contest.like
    with figure(folder / f"{quantity}_spectra.pdf", size=SIZE) as axis:
        draw_spectra(axis, quantity, like["task"]["shells"], like["spectra"][quantity]["reference"], lines, styles)
    caption = f"The {quantity} spectrum over the last quarter of the test forecasts.{BANDS}"
    return Picture(caption, f"{quantity}_spectra.png")


def _transfer(contest: Contest, folder: Path, quantity: str) -> Picture:
    found = {group.label: [run.scores["transfer"][quantity] for run in group.runs] for group in contest.trained}
    first = next(iter(found))
    lines = {label: [x["learned"] for x in seeds] for label, seeds in found.items()}
    exact = [np.array(seeds[0]["exact"], float) for seeds in found.values()]
    is_shared = all(np.allclose(x, exact[0], 0, 0.02 * np.abs(exact[0]).max()) for x in exact)
    with figure(folder / f"{quantity}_transfer.pdf", size=SIZE) as axis:
        label = "exact term" + f" for {first}" * (not is_shared)
        draw_transfer(axis, quantity, contest.like["task"]["shells"], {label: exact[:1]} | lines)
    caption = f"The {quantity} that each term adds to each wavenumber, on the validation data.{BANDS}"
    return Picture(caption, f"{quantity}_transfer.png")
