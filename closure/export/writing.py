"""Converts a part, runs the result against the model, and only then writes it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from closure.errors import SetupError
from closure.export.checking import Check, finite_cases
from closure.export.formats import Format
from closure.export.onnx_model import InSinglePrecision
from closure.export.parts import Case, Closure, Part, Step
from closure.export.payload import FORMAT, Payload
from closure.export.samples import Samples
from closure.export.sizes import FreeCells, free_cells
from closure.files import write_bytes
from closure.keys import Plain
from closure.loops import NotRecordable, plain_scan, scanning_with

BATCHES = (1, 2, 5)  # of the file's own test, of the example that is traced, and of one more check


@torch.no_grad()
def export(
    step: Step, name: str, samples: Samples, about: Plain, path: Path, form: Format, batch: int | None = None
) -> Plain:
    """Writes the part of that `name`, and gives its description with the `error` of the check.

    The description includes all that is in `about`. The step's model is of no further use afterwards.
    """
    part = step if name == "step" else Closure(step)
    cases = finite_cases(part, samples, [batch or count for count in BATCHES])
    (test, example, *_), check = cases, Check(part, cases, form.tolerance)
    free = free_cells(part, test, check)
    network_dtype = test.output.dtype if form.has_double_networks else torch.float32
    if network_dtype != test.output.dtype:
        part.owner.network = InSinglePrecision(part.owner.network)
    common = _description(step, part, test, network_dtype, batch) | about

    def converted(free: FreeCells | None) -> tuple[bytes, Plain]:
        checked = [*cases, *(free.cases if free else ())]
        description = common | _sizes(free, checked)
        part.run(example.inputs)  # which makes the constants that are built on first use, as tracing must not
        with warnings.catch_warnings(action="ignore"), _refusing(form):
            content, run = form.convert(Payload(part, example.inputs, description, test, check.tolerance))
            return content, description | {"error": max(check.error(run, case) for case in checked)}

    try:
        content, result = converted(free)
    except SetupError:
        if not free:
            raise
        content, result = converted(None)
    write_bytes(path, content)
    return result


@contextmanager
def _refusing(form: Format) -> Iterator[None]:
    try:
        with scanning_with(plain_scan, recording=True):
            yield
    except NotRecordable:
        raise SetupError(
            "This run's solver decides as it goes, which cannot be exported. Export part=closure, or first make a run "
            "with fixed steps: closure evaluate run=RUN_DIR solver=auto solver.adaptive=false"
        ) from None
    except Exception as error:  # converters and runtimes share no narrower class
        cause = _cause(error)
        remedy = " It uses the size of the batch, so fix that with batch=N." if "(batch)" in cause else form.remedy
        raise SetupError(f"{form.name} cannot hold this model: {cause}.{remedy}") from error


def _description(step: Step, part: Part, test: Case, network_dtype: torch.dtype, batch: int | None) -> Plain:
    model, cells = step.model, step.grid.shape
    dtypes = {"dtype": test.output.dtype, "network_dtype": network_dtype}
    return {
        "format": FORMAT,
        "part": part.name,
        "dt": model.dt,
        "cells": list(cells),
        "ghosts": (test.output.shape[-1] - cells[-1]) // 2 if cells else 0,
        "batch": batch,
        **{key: str(dtype).removeprefix("torch.") for key, dtype in dtypes.items()},
        **{key: getattr(model, key) for key in ("observed", "hidden", "warmup")},
        "conditions": step.condition_shapes,
        "condition_dt": step.spacing,
        "network_conditions": list(part.owner.conditions),
    }


def _sizes(free: FreeCells | None, checked: Sequence[Case]) -> Plain:
    shapes = sorted({tuple(case.output.shape[2:]) for case in checked})
    return {"free_cells": bool(free), "cells_multiple": free and free.multiple, "checked_cells": [*map(list, shapes)]}


def _cause(error: BaseException) -> str:
    """The converters wrap the error that says what is missing in pages of advice."""
    while error.__cause__:
        error = error.__cause__
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300].rstrip(".")
