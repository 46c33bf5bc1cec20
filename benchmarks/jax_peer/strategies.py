"""Ways to compute a case that differ in speed and not in result."""

from dataclasses import dataclass

from benchmarks.cases import Case


@dataclass(frozen=True)
class Strategy:
    block: int | None
    """Cells per block of the network's matrix products; None uses the library convolution."""
    devices: int
    """Host devices that share the batch."""
    transposed: bool = False
    """Keep the batch as the contiguous axis inside the network."""
    recompute: bool = False
    """Recompute each step in the backward pass instead of storing its activations."""
    unrolled: bool = False
    """Write out the loop over snapshots, inside which XLA's convolution gradients are slow."""

    @property
    def name(self) -> str:
        parts = [
            f"block_{self.block}" if self.block else "lax_conv",
            "transposed" if self.transposed else "",
            "recomputed" if self.recompute else "",
            "unrolled" if self.unrolled else "",
            "sharded" if self.devices > 1 else "",
        ]
        return "_".join(filter(None, parts))


def _block_near(case: Case, target: int) -> int:
    """A block must tile the grid and cover its neighbour's halo."""
    blocks = [size for size in range(max(1, case.width // 2), case.cells + 1) if case.cells % size == 0]
    return min(blocks, key=lambda size: abs(size - target))


def gpu_strategies(case: Case) -> list[Strategy]:
    return [Strategy(None, 1), Strategy(_block_near(case, 8), 1)]


def strategies(case: Case, available_devices: int) -> list[Strategy]:
    """At most three candidates, chosen by timing. The winner among them depends on the machine."""
    devices = max(count for count in range(1, available_devices + 1) if case.batch % count == 0)
    two, four, six, eight = (_block_near(case, target) for target in (2, 4, 6, 8))
    if case.equation == "navier_stokes":
        options = [Strategy(None, devices, unrolled=True), Strategy(four, devices, unrolled=True)]
        options += [Strategy(four, devices)] * (case.cells <= 64)
    elif case.network != "convolutional":
        options = [Strategy(two, devices, recompute=True), Strategy(four, devices, recompute=True)]
        options += [Strategy(None, devices, recompute=True, unrolled=True)]
    elif case.equation == "lorenz96" and max(case.channels) > 16:
        options = [Strategy(two, devices), Strategy(two, devices, recompute=True)]
    elif case.equation == "lorenz96":
        options = [Strategy(six, devices), Strategy(case.cells, devices), Strategy(case.cells, 1)]
    elif case.equation == "burgers" and max(case.channels) <= 2:
        options = [Strategy(eight, devices), Strategy(eight, 1), Strategy(_block_near(case, 64), 1)]
    elif case.method == "etdrk4":
        options = [
            Strategy(four, devices, transposed=True),
            Strategy(four, devices, transposed=True, recompute=True),
            Strategy(four, devices, recompute=True),
        ]
    else:
        options = [Strategy(four, devices), Strategy(four, devices, transposed=True), Strategy(eight, 1)]
    return list(dict.fromkeys(options))
