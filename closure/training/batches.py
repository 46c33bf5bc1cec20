"""The batch of each update. It depends on the seed and the update's number alone, so a resumed run repeats it."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from closure.data import Trajectories
from closure.models import Model
from closure.training.objectives import Disturbance
from closure.training.stage import Stage


def labelled(stage: Stage, data: Trajectories) -> Trajectories:
    """`data` with the derivatives that the stage fits, if any."""
    if stage.objective != "derivative":
        return data.without_derivatives()
    return data.with_finite_differences() if stage.labels == "finite_difference" else data


class Batches:
    def __init__(self, stage: Stage, model: Model, data: Trajectories, seed: Sequence[int]) -> None:
        self.stage, self.seed, self.given = stage, seed, stage.given_snapshots(model)
        self.data = labelled(stage, data).head(snapshots=stage.snapshots)
        self.data = self.data.with_mirror_images(stage.symmetries) if stage.mirror else self.data
        # Consecutive tiles share their end points (thesis Figure 5.6).
        tiles = self.data.window_starts(stage.window(model), stage.predicted_snapshots() or 1)
        self.tiles = torch.stack(tiles).numpy()
        self.updates_per_unit = 1 if stage.updates else math.ceil(self.tiles.shape[1] / stage.batch_size)
        self.total = (stage.updates or stage.epochs or 0) * self.updates_per_unit
        self._epoch, self._order = -1, self.tiles

    def __call__(self, update: int) -> tuple[Trajectories, Disturbance]:
        stage, snapshots = self.stage, self.data.snapshots
        length = self.given + stage.predicted_snapshots(update / self.total)
        generator = np.random.default_rng([*self.seed, 0, update])
        unit, position = divmod(update, self.updates_per_unit)
        if stage.updates:
            indices = generator.integers(
                [[len(self.data)], [self.data.length - length + 1]], size=(2, stage.batch_size)
            )
        else:
            if unit != self._epoch:
                self._epoch, self._order = unit, np.random.default_rng([*self.seed, 1, unit]).permutation(self.tiles, 1)
            indices = self._order[:, position * stage.batch_size :][:, : stage.batch_size]
        trajectories, starts = torch.from_numpy(indices)
        noise = None
        if stage.input_noise:
            values = generator.normal(0, stage.input_noise, (len(starts), self.given, *snapshots.shape[2:]))
            noise = torch.from_numpy(values).to(snapshots, non_blocking=True)
            noise = stage.units.of_changes().physical(noise, 2) if stage.units else noise
        rate = stage.teacher_rate(unit + 1)
        teacher_rate = None if rate is None else snapshots.new_full((), rate)
        return self.data.take(trajectories, starts, length), Disturbance(noise, teacher_rate)
