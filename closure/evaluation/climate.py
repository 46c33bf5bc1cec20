"""The climate of free runs, and the scores of Ross et al. (J. Adv. Model. Earth Syst. 15, 2023) that compare it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from closure.equations import Equation
from closure.evaluation.metrics import PIECE_SIZE, Evaluation
from closure.evaluation.spectra import cross_spectrum, nyquist_shell
from closure.grid import Grid
from closure.models import ContinuousModel, Model
from closure.rollout import advance
from closure.tensors import State, per_sample

SPECTRUM_SAMPLES, DISTRIBUTION_SAMPLES, QUANTILES = 400, 10, 1024
COMPARED_SHARE = 0.65  # of the shells of the coarse grid, beyond which the benchmark's filter acts
RESAMPLINGS, DRAWN_QUANTILES = 100, 64
Quantities = dict[str, Tensor]


@dataclass(frozen=True)
class Climate:
    """Each quantity has a row for each run: of its mean in equally likely bins, or of its mean in each shell."""

    distribution: Quantities
    spectral: Quantities

    def __len__(self) -> int:
        return len(next(iter(self.spectral.values())))

    @staticmethod
    def joined(parts: Sequence[Climate]) -> Climate:
        kinds = zip(*((part.distribution, part.spectral) for part in parts), strict=True)
        return Climate(*({name: torch.cat([x[name] for x in kind]) for name in kind[0]} for kind in kinds))

    @staticmethod
    def of(plain: dict[str, Any]) -> Climate:
        kinds = plain["distribution"], plain["spectral"]
        return Climate(*({name: torch.tensor(x, dtype=torch.float64) for name, x in kind.items()} for kind in kinds))

    def plain(self) -> dict[str, Any]:
        return {kind: {name: x.tolist() for name, x in values.items()} for kind, values in vars(self).items()}

    def pooled(self, quantiles: int = QUANTILES) -> Climate:
        """All runs as one."""
        merged = {name: x.flatten().sort().values[None] for name, x in self.distribution.items()}
        return Climate(
            {name: functional.adaptive_avg_pool1d(x, quantiles) for name, x in merged.items()},
            {name: x.mean(0, keepdim=True) for name, x in self.spectral.items()},
        )

    def select(self, runs: Tensor | slice) -> Climate:
        return Climate(*({name: x[runs] for name, x in kind.items()} for kind in (self.distribution, self.spectral)))

    @property
    def diverged(self) -> int:
        return int((~torch.cat([*self.distribution.values(), *self.spectral.values()], 1).isfinite().all(1)).sum())


@torch.no_grad()
def climate(
    model: Model,
    unclosed: ContinuousModel,
    starts: State,
    spin_up: int,
    steps: int,
    on_progress: Callable[[float], None] = lambda fraction: None,
    start_time: float = 0.0,
) -> Climate:
    """Of the `steps` snapshots that follow the `spin_up`. The distributions are of the last quarter of those."""
    equation, stride = unclosed.equation, max(1, steps // SPECTRUM_SAMPLES)
    count = steps // stride
    sampled = range(count)[:: -max(1, round(count / 4 / DISTRIBUTION_SAMPLES))][:DISTRIBUTION_SAMPLES]
    state, index = model.initial_state(starts), 0
    fields, sums = list[Quantities](), Quantities()

    def now() -> Tensor:
        return torch.full((len(state),), start_time + index * model.dt, dtype=torch.float64, device=state.device)

    for sample in range(count):
        while (left := spin_up + sample * stride - index) > 0:
            length = min(left, max(1, PIECE_SIZE // state.numel()))
            state, index = advance(model, state, length, now())[0], index + length
            on_progress(index / (spin_up + steps))
        u, term = state[:, : model.observed], _term(model, unclosed, state, now())
        sums = {name: sums.get(name, 0) + x.double() for name, x in _spectra(equation, u, *term).items()}
        fields += [_fields(equation, u)] if sample in sampled else []
    values = {name: torch.cat([x[name].flatten(1) for x in fields], 1).double().sort().values for name in fields[0]}
    return Climate(
        {name: functional.adaptive_avg_pool1d(x, QUANTILES).cpu() for name, x in values.items()},
        {name: total.cpu() / count for name, total in sums.items()},
    )


def _term(model: Model, unclosed: ContinuousModel, state: State, time: Tensor) -> tuple[State, State, State]:
    """The rate that the closure adds, the state to which it adds it, and the last state before it acts."""
    u = state[:, : model.observed]
    if isinstance(model, ContinuousModel):
        return model.equation.learned(per_sample(time.to(u.dtype), u), state)[:, : model.observed], u, u
    known, whole = advance(unclosed, u, 1, time)[1][:, 0], advance(model, state, 1, time)[1][:, 0]
    return (whole - known) / model.dt, (whole + known) / 2, known


def _fields(equation: Equation, u: State) -> Quantities:
    names = Evaluation(1, names=equation.names, equation=equation)
    return equation.climate_fields(u) or {
        names.displayed_name(index): field for index, field in enumerate(equation.displayed(u).unbind(1))
    }


def _spectra(equation: Equation, u: State, *term: State) -> Quantities:
    halves = equation.quadratics(u / 2)
    pairs = equation.climate_products(u, *term) or {name: (half, u) for name, half in halves.items()}
    names = Evaluation(1, names=equation.names)
    pairs = pairs or {names.field_name(index): (x / 2, x) for index, x in enumerate(u.split(1, 1))}
    return {name: cross_spectrum(a[:, None], b[:, None], equation.grid)[:, 0] for name, (a, b) in pairs.items()}


def quantity_names(equation: Equation) -> list[str]:
    u = torch.zeros(1, equation.channels, *equation.grid.shape, dtype=torch.float64)
    return [*_fields(equation, u), *_spectra(equation, u, u, u, u)]


def distances(found: Climate, reference: Climate, shells: slice) -> dict[str, Tensor]:
    """For each quantity, Wasserstein's first distance or the root mean square difference over the `shells`."""
    ours, theirs = found.pooled(), reference.pooled()
    gaps = (ours.distribution[name] - x for name, x in theirs.distribution.items())
    errors = (ours.spectral[name][:, shells] - x[:, shells] for name, x in theirs.spectral.items())
    return {
        "distribution": torch.stack([gap.abs().mean() for gap in gaps]),
        "spectral": torch.stack([error.square().mean().sqrt() for error in errors]),
    }


def similarities(found: Climate, unclosed: Climate, reference: Climate, shells: slice) -> dict[str, Any]:
    """1 less each distance over that of the `unclosed` runs, and their means. Errors are by a bootstrap over runs."""

    def scores(found: Climate, unclosed: Climate, reference: Climate) -> dict[str, Tensor]:
        ours, theirs = (distances(x, reference, shells) for x in (found, unclosed))
        return {kind: 1 - ours[kind] / theirs[kind] for kind in ours}

    ensembles, generator = (found, unclosed, reference), torch.Generator().manual_seed(0)
    resampled = [
        scores(*(x.select(torch.randint(len(x), (len(x),), generator=generator)) for x in ensembles))
        for _ in range(RESAMPLINGS)
    ]
    return {
        kind: {
            "value": float(values.mean()),
            "stderr": float(torch.stack([x[kind].mean() for x in resampled]).std()) if len(found) > 1 else math.nan,
            "parts": dict(zip(getattr(reference, kind), values.tolist(), strict=True)),
        }
        for kind, values in scores(*ensembles).items()
    }


def comparison(found: Climate, unclosed: Climate, test: Climate, validation: Climate, grid: Grid) -> dict[str, Any]:
    """Against two ensembles of fine runs, of which one scores the `ceiling` against the other. `grid` is coarse."""
    shells = slice(1, math.ceil(COMPARED_SHARE * nyquist_shell(grid)))
    drawn = {"reference": test, "model": found, "no network": unclosed}
    return similarities(found, unclosed, test, shells) | {
        "diverged": found.diverged,
        "unclosed_diverged": unclosed.diverged,
        "validation": similarities(found, unclosed, validation, shells),
        "ceiling": similarities(validation, unclosed, test, shells),
        "shells": shells.stop - 1,
        "curves": {label: x.pooled(DRAWN_QUANTILES).plain() for label, x in drawn.items()},
    }
