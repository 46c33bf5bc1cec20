"""How often long runs of the Kuramoto-Sivashinsky equation, and of its closures, leave chaos for a pattern of waves.

python -m benchmarks.ks_long_runs LABEL=RUN_FOLDER ...

Folders with one label, such as seeds, share the runs between them.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Sequence

import torch
from scipy.stats import binomtest, fisher_exact
from torch import Tensor

import closure
from benchmarks.flow_resolution import settings_of
from closure.app.build import models, simulations
from closure.rollout import rollout

RUNS, SNAPSHOTS, PIECE, BATCH = 768, 10_000, 250, 32
SETTLED_SHARE = 0.99  # of the energy in one wave and its harmonics. A chaotic run has under half in any.


def pattern(u: Tensor) -> Tensor:
    """The number of waves that each run has settled into over these snapshots, or 0. It is -1 after a blow-up."""
    energy = torch.fft.rfft(u[:, ::5, 0]).abs().square().mean(1)[:, 1:64]
    waves = energy.argmax(1) + 1
    share = (energy * (torch.arange(1, 64) % waves[:, None] == 0)).sum(1) / energy.sum(1)
    return torch.where(share.isfinite(), waves * (share > SETTLED_SHARE) * (waves > 1), -1)


def endings(model: closure.Model, starts: Tensor) -> list[int]:
    found = []
    for u in starts.split(BATCH):
        piece = u[:, None]
        for _ in range(SNAPSHOTS // PIECE):
            piece = rollout(model, piece[:, -1:], PIECE)
        found += pattern(piece).tolist()
    return found


def report(label: str, found: Sequence[int], reference: Sequence[int]) -> None:
    (ours, theirs), counts = (sum(x > 0 for x in runs) for runs in (found, reference)), Counter(found)
    low, high = binomtest(ours, len(found)).proportion_ci()
    chance = fisher_exact([[ours, len(found) - ours], [theirs, len(reference) - theirs]]).pvalue
    kinds = ", ".join(f"{count} into {waves} waves" for waves, count in sorted(counts.items()) if waves > 0)
    print(
        f"{label}: {ours} of {len(found)} settle ({low:.1%} to {high:.1%}; {kinds}), and {counts[-1]} blow up. "
        f"Against the equation, p = {chance:.2g}.",
        flush=True,
    )


@torch.no_grad()
def main() -> None:
    settings = settings_of("+experiment=ks_dto")
    fine, rivals = simulations.simulation(settings, "test"), defaultdict(list)
    rivals["No network"].append((models.baseline(settings), models.dtype(settings)))
    for label, folder in (argument.split("=", 1) for argument in sys.argv[1:]):
        model = closure.load(folder).model
        rivals[label].append((model, next(model.parameters()).dtype))
    with closure.Accelerator(True).active():
        drawn = fine.starts(simulations.seed(settings, "test"), range(RUNS))
        starts = rollout(fine.model, drawn[:, None], fine.spin_up)[:, -1]
        report("The equation", reference := endings(fine.model, starts), reference)
        for label, group in rivals.items():
            shares = zip(group, fine.observe(starts).chunk(len(group)), strict=True)
            report(label, [x for (model, dtype), u in shares for x in endings(model, u.to(dtype))], reference)


if __name__ == "__main__":
    main()
