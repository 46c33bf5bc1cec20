"""What a run prints when it ends."""

import math
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

ENDED = ("finished", "diverged")  # the statuses of a run that has scores
MODELS = {"test": "this model", "baseline": "no network"}
LABELS = MODELS | {"projection": "projection of the reference"}


def describe_protocol(metrics: dict[str, Any]) -> str:
    return f"protocol {metrics['protocol']}" + (", the author's weights" if metrics["weights"] == "published" else "")


def estimate(metric: str, result: dict[str, Any] | None) -> str:
    """A mean with its standard error, or a dash."""
    value, stderr = (result.get(key) if result else None for key in ("value", "stderr"))
    if value is None or not math.isfinite(value):
        return "-"
    has_error = stderr is not None and math.isfinite(stderr)
    if metric != "vpt" and value and not 1e-6 <= value < 1e6:
        return f"{value:.2e}" + (f" ± {stderr:.1e}" if has_error else "")
    digits = 2 if metric == "vpt" else max(0, 2 - math.floor(math.log10(value or 1)))
    return f"{value:.{digits}f}" + (f" ± {stderr:.{digits}f}" if has_error else "")


def verdict(metrics: dict[str, Any]) -> str:
    """Says so if the network has not helped: by VPT where that is measured, by RMSE otherwise, or in some field."""
    test, baseline = metrics["test"], metrics["baseline"]
    if not baseline:
        return ""

    def merit(name: str, scores: dict[str, Any]) -> float:
        return (
            -math.inf if estimate(name, scores[name]) == "-" else scores[name]["value"] * (1 if name == "vpt" else -1)
        )

    name = "rmse" if estimate("vpt", test["vpt"]) == "-" else "vpt"
    if not merit(name, test) > merit(name, baseline):
        return f"On the test data this model is NOT better than no network, by {name.upper()}."
    fields = _several_fields(test) if name == "rmse" else {}
    worse = [x for x, scores in fields.items() if merit(name, scores) < merit(name, baseline["fields"][x])]
    return f"On the test data this model is NOT better than no network in {', '.join(worse)}." * bool(worse)


def _several_fields(scores: dict[str, Any]) -> dict[str, Any]:
    fields = scores.get("fields", {})
    return fields if len(fields) > 1 else {}


def _field_table(metrics: dict[str, Any]) -> Table:
    models = {label: metrics[part] for part, label in MODELS.items() if metrics[part]}
    table = Table("RMSE of each field, in its own units", *models, box=box.SIMPLE_HEAD)
    for name in metrics["test"]["fields"]:
        table.add_row(Text(name), *(estimate("rmse", scores["fields"][name]["rmse"]) for scores in models.values()))
    return table


def _full_grid_table(scores: dict[str, Any]) -> Table:
    table = Table("On the full grid", "RMSE" + " in standard units" * scores["test"]["relative"], box=box.SIMPLE_HEAD)
    for part, result in scores.items():
        table.add_row(LABELS[part], estimate("rmse", result["rmse"]))
    return table


def _routes(metrics: dict[str, Any]) -> list[str]:
    """Runs of release 0.1 stored none."""
    routes, reasons = metrics.get("route", {}), metrics.get("route_reasons", {})
    lines = ["Route: " + ", ".join(f"{loop}: {tier}" for loop, tier in routes.items())] * bool(routes)
    for reason in dict.fromkeys(reasons.values()):
        lines.append(f"  {' and '.join(loop for loop in reasons if reasons[loop] == reason).capitalize()}: {reason}")
    return lines


def print_summary(metrics: dict[str, Any], path: Path) -> None:
    test, published = metrics["test"], metrics["published"]
    names = [name for name in ("vpt", "rmse") if name == "rmse" or estimate(name, test[name]) != "-"]
    table = Table("", *(name.upper() for name in names), "diverged", "censored", box=box.SIMPLE_HEAD)
    for part, label in MODELS.items():
        if result := metrics[part]:
            counts = (str(result[key]) for key in ("diverged", "censored"))
            table.add_row(label, *(estimate(name, result[name]) for name in names), *counts)
    if published["value"] is not None:
        digits = ".2f" if published["metric"] == "vpt" else ".4f"
        table.add_row(
            "published", *(f"{published['value']:{digits}}" * (name == published["metric"]) for name in names)
        )
    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    console.print(
        f"\n{metrics['name']} ({describe_protocol(metrics)}): {metrics['status']} after {metrics['updates']:,} "
        f"updates and {metrics['seconds']['total']:.0f} s. "
        f"Means{' ± standard error' * ('±' in ''.join(estimate(name, test[name]) for name in names))} "
        f"over {test['forecasts']} test forecasts:"
    )
    console.print(table, soft_wrap=False)
    if "full_grid" in metrics:
        console.print("That RMSE is of the coefficients" + ", divided by their typical size" * test["relative"] + ".")
        console.print(_full_grid_table(metrics["full_grid"]), soft_wrap=False)
    elif _several_fields(test):
        if test.get("relative"):
            console.print("That RMSE pools the fields, each divided by its standard deviation.")
        console.print(_field_table(metrics), soft_wrap=False)
    if warning := verdict(metrics):
        console.print(warning)
    if published["value"] is not None:
        console.print(Text(f"Published: Melchers (2022), {published['source']}."))
    if metrics["status"] == "diverged":
        console.print("Training diverged; these are the best weights before that. Try a lower training.learning_rate.")
    for line in _routes(metrics):
        console.print(line)
    console.print(f"Results: {path}")
