"""Which correlations take Winograd's method, and the table that its kernels read."""

import math
from typing import NamedTuple

import numpy as np

from closure.acceleration.addresses import SHORT_RUN
from closure.acceleration.instructions import Addresses

# The transformed lines of a few bands should stay in cache, and be long enough to repay the start of a loop.
NUMBERS_IN_CACHE, SHORTEST_PIECE = 120_000, 380
# In the time of one product of two registers: transforming a register of one channel's band, and one column of weights.
COST_OF_BAND, COST_OF_WEIGHTS = 24, 20


class Bands(NamedTuple):
    """A *band* is the six lines of the input that give several of the output. All lengths are in slots."""

    weights: Addresses  # the positions for the first output, as (inputs, taps along a line, taps across lines)
    along: Addresses  # where those taps are, from `offset`
    offset: int
    line: int
    lines: int  # of the output
    outputs: int

    @staticmethod
    def of(weights: Addresses, taps: Addresses, line: int, length: int) -> Bands | None:
        """For weights (outputs, inputs, taps). The choice ignores the lanes, so that results do not depend on them."""
        order, (outputs, inputs, _) = np.argsort(taps), weights.shape
        across, along = np.divmod(taps[order] - taps.min(), line)
        height, lines = int(across[-1]) + 1, math.ceil(length / line)
        if height not in (3, 5) or len(set(across.tolist())) < height or line < 2 * SHORT_RUN or lines < 7 - height:
            return None
        pairs, registers = inputs * len(taps) // height, math.ceil(lines / (7 - height)) * line / SHORT_RUN
        cost = registers * (6 * outputs * pairs + COST_OF_BAND * (inputs + outputs)) + COST_OF_WEIGHTS * outputs * pairs
        if cost > 0.9 * weights.size * length / SHORT_RUN:
            return None
        positions = weights[0][:, order].reshape(inputs, height, -1).swapaxes(1, 2)
        return Bands(positions, along[across == 0], int(taps.min()), line, lines, outputs)

    def _piece(self) -> int:
        """In bands."""
        count = math.ceil(self.lines / (7 - self.weights.shape[2]))
        columns = max(SHORTEST_PIECE, NUMBERS_IN_CACHE // (6 * (len(self.weights) + self.outputs)))
        return math.ceil(count / math.ceil(count / max(1, round(columns / self.line))))

    def _width(self, lanes: int) -> int:
        """An odd number of cache lines, with room for the last taps and the last tile."""
        return (math.ceil((self._piece() * self.line + self.along[-1]) * lanes / 16) + 1 | 1) * 16

    def workspace(self, lanes: int) -> int:
        inputs, taps, height = self.weights.shape
        transformed = 6 * (self.outputs * inputs * taps + (inputs + self.outputs) * self._width(lanes))
        return max(transformed, (self.lines + height) * self.line * lanes) + 32

    def table(self, lanes: int) -> Addresses:
        (inputs, taps, height), width = self.weights.shape, self._width(lanes)
        sources = (np.arange(inputs)[:, None] * width + self.along * lanes).ravel()
        header = [
            height,
            inputs,
            inputs * taps,
            self.line * lanes,
            self.lines,
            self._piece(),
            width,
            self.offset * lanes,
        ]
        return np.concatenate([header, np.stack([sources, np.arange(len(sources))], 1), self.weights], None)
