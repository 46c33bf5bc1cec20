"""Forecasts as curves: over time where there is no space, and over space for a reduced model's fields."""

from typing import Any

import numpy as np

from closure.reporting.plots import REFERENCE_STYLE, literal


def draw_curves(axis: Any, label: str, x: Any, lines: dict[str, Any]) -> None:
    """The scale follows the "reference", and not a blow-up."""
    low, high = float(lines["reference"].min()), float(lines["reference"].max())
    margin = (high - low) or abs(high) or 1.0
    for name, values in lines.items():
        shown = np.clip(np.asarray(values, float), low - 10 * margin, high + 10 * margin)
        axis.plot(x, shown, label=literal(name), **(REFERENCE_STYLE if name == "reference" else {}))
    bottom, top = axis.get_ylim()
    axis.set(ylabel=literal(label), ylim=(max(bottom, low - 2 * margin), min(top, high + 2 * margin)))
    axis.grid(alpha=0.3)
