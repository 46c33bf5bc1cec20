"""What a run prints when it ends."""

import math
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from closure.metrics import METRICS, measured, merit

ENDED = ("finished", "diverged")  # the statuses of a run that has scores
MODELS = {"test": "this model", "baseline": "no network"}
LABELS = MODELS | {"projection": "projection of the reference"}


def describe_protocol(metrics: dict[str, Any]) -> str:
    """Empty for a problem that is not from the thesis, which has only one."""
    if metrics["protocol"] == "fast" and metrics["published"]["value"] is None:
        return ""
    return f"protocol {metrics['protocol']}" + (", the author's weights" if metrics["weights"] == "published" else "")


def estimate(metric: str, result: dict[str, Any] | None) -> str:
    """A mean with its standard error, or a dash."""
    value, stderr = (result.get(key) if result else None for key in ("value", "stderr"))
    if value is None or not math.isfinite(value):
        return "-"
    has_error = stderr is not None and math.isfinite(stderr)
    if metric == "rmse" and value and not 1e-6 <= value < 1e6:
        return f"{value:.2e}" + (f" ± {stderr:.1e}" if has_error else "")
    digits = (
        3
        if metric in ("correlation", "r2")
        else 2
        if metric == "vpt"
        else max(0, 2 - math.floor(math.log10(abs(value) or 1)))
    )
    at_least = "≥ " * bool(result and result.get("censored"))
    return f"{at_least}{value:.{digits}f}" + (f" ± {stderr:.{digits}f}" if has_error else "")


def verdict(metrics: dict[str, Any]) -> str:
    """Says so if the network has not helped: by the run's main score, or in some field."""
    test, baseline = metrics["test"], metrics["baseline"]
    if not baseline:
        return ""
    name = measured(test)[0]
    if merit(name, test) == merit(name, baseline):  # as when both forecasts stay accurate to their end
        name = "rmse"
    if not merit(name, test) > merit(name, baseline):
        return f"On the test data this model is NOT better than no network, by {METRICS[name].label}."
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


def _a_priori(scores: dict[str, Any]) -> str:
    over = " over one snapshot interval" * (scores["kind"] == "step")
    text = ", ".join(f"{label} {estimate(key, scores[key])}" for key, label in (("correlation",) * 2, ("r2", "R²")))
    return f"A priori, against the exact term{over} on the validation data: {text}."


def _climate(scores: dict[str, Any]) -> str:
    def both(part: dict[str, Any]) -> str:
        return " and ".join(estimate("correlation", part[kind]) for kind in ("distribution", "spectral"))

    if scores["diverged"] or scores["unclosed_diverged"]:
        counts = f"{scores['diverged']} runs of this model and {scores['unclosed_diverged']} with no network"
        return f"Climate: there is no score, because {counts} diverged."
    return (
        f"Climate: the distribution and spectral scores are {both(scores)}. The coarse equation, with any keys of "
        f"evaluation.climate_baseline, scores 0, and a second ensemble of fine runs {both(scores['ceiling'])}."
    )


def _routes(metrics: dict[str, Any]) -> list[str]:
    """Runs of release 0.1 stored none."""
    routes, reasons = metrics.get("route", {}), metrics.get("route_reasons", {})
    lines = ["Route: " + ", ".join(f"{loop}: {tier}" for loop, tier in routes.items())] * bool(routes)
    for reason in dict.fromkeys(reasons.values()):
        lines.append(f"  {' and '.join(loop for loop in reasons if reasons[loop] == reason).capitalize()}: {reason}")
    return lines


def print_summary(metrics: dict[str, Any], path: Path) -> None:
    test, published = metrics["test"], metrics["published"]
    names, protocol = measured(test), describe_protocol(metrics)
    counted = ["diverged", *["censored"] * ("vpt" in names)]
    table = Table("", *(METRICS[name].label for name in names), *counted, box=box.SIMPLE_HEAD)
    for part, label in MODELS.items():
        if result := metrics[part]:
            table.add_row(label, *(estimate(x, result[x]) for x in names), *(str(result[key]) for key in counted))
    if published["value"] is not None:
        digits = ".2f" if published["metric"] == "vpt" else ".4f"
        table.add_row(
            "published", *(f"{published['value']:{digits}}" * (name == published["metric"]) for name in names)
        )
    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    console.print(
        f"\n{metrics['name']}{f' ({protocol})' * bool(protocol)}: {metrics['status']} after "
        f"{metrics['updates']:,} updates and {metrics['seconds']['total']:.0f} s. "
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
    if test["censored"]:
        console.print("A censored forecast stayed valid to its end, and scores its length. Raise evaluation.steps.")
    if validation := metrics.get("validation"):
        console.print(f"Validation {METRICS[names[0]].label}: {estimate(names[0], validation[names[0]])}.")
    if metrics.get("a_priori"):
        console.print(_a_priori(metrics["a_priori"]))
    if "climate" in metrics:
        console.print(_climate(metrics["climate"]))
    if warning := verdict(metrics):
        console.print(warning)
    if published["value"] is not None:
        console.print(Text(f"Published: Melchers (2022), {published['source']}."))
    if metrics["updates"] and not metrics["best_update"]:
        console.print("No update validated better than the weights of init=. Try a lower training.learning_rate.")
    if metrics["status"] == "diverged":
        console.print("Training diverged; these are the best weights before that. Try a lower training.learning_rate.")
    for line in _routes(metrics):
        console.print(line)
    console.print(f"Results: {path}")
