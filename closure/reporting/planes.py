"""Figures of forecasts with two axes of space or more, of which the first two are shown."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from closure.files import replacing
from closure.grid import Grid
from closure.reporting.plots import figure, literal

COLOURS, MOST_FRAMES, SECONDS_PER_FRAME = "RdBu_r", 80, 0.08
PANEL, GAP, HEADING = 256, 8, 28  # pixels
SHOWN_SHARE = 0.995  # of the reference's values, which lie within the range of the colours


def plane(field: Any) -> np.ndarray:
    """Of (time, *space) values, as (time, y, x). Along any further axis it is the middle."""
    values = np.asarray(field, float)
    return values[:, :, :, *(length // 2 for length in values.shape[3:])].swapaxes(1, 2)


def _range(reference: np.ndarray) -> tuple[float, float]:
    centre = float(reference.mean())
    return centre, float(np.quantile(np.abs(reference - centre), SHOWN_SHARE)) or 1.0


def fields(path: Path, title: str, name: str, planes: dict[str, np.ndarray], times: Any, grid: Grid) -> None:
    """A row for each of three times: the "reference", each forecast, and the error of each."""
    reference, (centre, limit) = planes["reference"], _range(planes["reference"])
    panels = {label: (values, centre) for label, values in planes.items()}
    panels |= {
        f"error of {label}": (values - reference, 0.0) for label, values in planes.items() if label != "reference"
    }
    steps = sorted({(len(reference) - 1) * share // 4 for share in (1, 2, 4)})
    extent = [
        start + length * end
        for start, length in zip(grid.origin[:2], grid.domain_extent, strict=False)
        for end in (0, 1)
    ]
    size = (1.2 + 2.3 * len(panels), 0.9 + 2.2 * len(steps))
    with figure(path, title, len(steps), len(panels), size, squeeze=False, sharex=True, sharey=True) as axes:
        for row, step in zip(axes, steps, strict=True):
            for axis, (label, (values, middle)) in zip(row, panels.items(), strict=True):
                shown = np.clip(values[step] - middle, -limit, limit) + centre
                image = axis.imshow(
                    shown, COLOURS, origin="lower", extent=extent, vmin=centre - limit, vmax=centre + limit
                )
                axis.set(title=label * (step == steps[0]), xlabel="x" * (step == steps[-1]), facecolor="0.6")
            row[0].set_ylabel(f"time {times[step]:.3g}\ny")
        cut = " in the middle plane" * (grid.ndim > 2)
        axes[0, 0].figure.colorbar(image, ax=axes, label=f"{literal(name)}{cut}; errors are about its mean", shrink=0.7)


def animation(path: Path, planes: dict[str, np.ndarray], times: Any) -> None:
    """A GIF of the planes side by side. Drawing each frame with matplotlib would take a hundred times as long."""
    (centre, limit), font = _range(planes["reference"]), ImageFont.load_default(15)
    rows, columns = planes["reference"].shape[1:]
    size = max(1, PANEL * columns // max(rows, columns)), max(1, PANEL * rows // max(rows, columns))
    levels, (grey, black, white) = 63, (64, 65, 66)
    palette = np.concatenate([colormaps[COLOURS](np.linspace(0, 1, levels + 1))[:, :3], [[0.6] * 3, [0] * 3, [1] * 3]])
    frames = []
    for step in range(0, len(times), -(-len(times) // MOST_FRAMES)):
        frame = Image.new("P", (len(planes) * (PANEL + GAP) - GAP, size[1] + HEADING), white)
        frame.putpalette((255 * palette).round().astype(np.uint8).tobytes())
        for index, (label, values) in enumerate(planes.items()):
            scaled = np.clip((values[step, ::-1] - centre) / limit, -1, 1).astype(np.float32)
            smooth = np.clip(np.asarray(Image.fromarray(scaled).resize(size, Image.Resampling.BICUBIC)), -1, 1)
            numbers = np.nan_to_num((smooth + 1) / 2 * levels + 0.5, nan=grey).astype(np.uint8)
            frame.paste(Image.frombytes("P", size, numbers.tobytes()), (index * (PANEL + GAP), HEADING))
            text = label + f", time {times[step]:.3g}" * (not index)
            ImageDraw.Draw(frame).text((index * (PANEL + GAP) + 2, 5), text, black, font)
        frames.append(frame)
    with replacing(path) as partial:
        frames[0].save(partial, save_all=True, append_images=frames[1:], duration=1000 * SECONDS_PER_FRAME, loop=0)
