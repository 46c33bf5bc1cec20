"""Removes dead instructions, lays blocks out in memory and encodes the result for the kernels."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from closure.acceleration.emitter import Emitter
from closure.acceleration.instructions import LAYOUT, ROW, Addresses, Instruction, Layout, Op, Row
from closure.acceleration.recording import Recording

ALIGNMENT = 16  # elements; a multiple of the cache line in either precision


class Binary(NamedTuple):
    """A program as the kernels read it."""

    rows: NDArray[np.void]
    scalars: NDArray[Any]  # alpha and beta of each row
    tables: Addresses
    layouts: NDArray[np.void]  # of one entry
    layout: Layout


class Blocks(NamedTuple):
    """The pieces of memory, by number. Two may have the same place, at different times."""

    of_operands: Addresses  # those of out, a and b in each row, or -1
    of_ports: dict[str, int]
    places: Addresses
    sizes: Addresses


class Assembly:
    """Three sections of code: loading constants, one step forwards, and one step backwards.

    Blocks that the backward section reads from the forward one go in a frame, of which each time step has its
    own. All others share a small scratch area that stays in cache.
    """

    def __init__(self, recording: Recording, backward: bool, input_cotangents: bool) -> None:
        tape, ports, emitter = recording.tape, recording.ports, Emitter(recording.tape)
        sections = []
        for nodes in (tape.constant_loads, tape.nodes):
            for node in nodes:
                emitter.forward(node)
            sections.append(emitter.take())
        read_by_driver = [ports.result, ports.outputs]
        if backward:
            emitter.written[np.concatenate(read_by_driver) + tape.size] = True
            for node in reversed(tape.nodes):
                emitter.backward(node)
            for port in (ports.carry, ports.inputs) if input_cotangents else (ports.carry,):
                emitter.fill_with_zeros(port + tape.size)
                read_by_driver.append(port + tape.size)
        sections.append(emitter.take())

        self._starts = emitter.block_starts
        self._sizes = np.diff(self._starts, append=2 * tape.size) - 1
        self._ports = {
            name + suffix: int(emitter.block_of(port[:1].sum() + offset))
            for name, port in ports._asdict().items()
            for suffix, offset in (("", 0), ("_cotangent", tape.size))
        }
        code = [(index, instruction) for index, section in enumerate(sections) for instruction in section]
        operands = np.array([[-1 if x is None else x for x in (i.out, i.a, i.b)] for _, i in code])
        blocks = emitter.block_of(operands)
        alive = _find_live(blocks, set(emitter.block_of(np.concatenate(read_by_driver)).tolist()))
        self._sections = np.array([index for index, _ in code])[alive]
        self._code = [code[index][1] for index in alive]
        self._blocks, self._offsets = blocks[alive], (operands - self._starts[blocks])[alive]
        self._output_slots = len(ports.outputs)
        self._backward_reads_inputs = int(self._ports["inputs"] in self._blocks[self._sections == 2])
        scratch_slots, frame_slots = self._place(1)[1:]
        self.slots = scratch_slots + frame_slots

    def encode(self, lanes: int, dtype: np.dtype[Any]) -> Binary:
        places, scratch_size, frame_size = self._place(lanes)
        base = places[self._blocks]
        addresses = np.where(base < 0, base - self._offsets * lanes, base + self._offsets * lanes)
        # Every elementwise kernel loads two operands; an absent one points at a row that is long enough.
        addresses = np.where(
            self._blocks < 0, np.where(self._blocks[:, 1:2] < 0, addresses[:, :1], addresses[:, 1:2]), addresses
        )
        rows, tables, position = [], [np.empty(0, np.int64)], 0
        for instruction, (out, a, b) in zip(self._code, addresses.tolist(), strict=True):
            table = _table_in_elements(instruction, lanes)
            rows.append(Row(
                op=instruction.op, out=out, a=a, b=b, length=instruction.length * lanes,
                accumulate=instruction.accumulate, table=position, pairs=len(table), rows=instruction.rows,
                pitch=instruction.pitch * lanes, stride=instruction.stride, bias=instruction.bias,
            ))  # fmt: skip
            tables.append(table.ravel())
            position += table.size
        forward, backward, end = np.searchsorted(self._sections, [1, 2, 3]).tolist()
        layout = Layout(
            lanes=lanes, scratch_size=scratch_size, frame_size=frame_size, forward=forward, backward=backward, end=end,
            output_slots=self._output_slots, backward_reads_inputs=self._backward_reads_inputs,
            **{name: int(places[block]) for name, block in self._ports.items()},
        )  # fmt: skip
        with np.errstate(over="ignore"):
            scalars = np.array([(instruction.alpha, instruction.beta) for instruction in self._code], dtype)
        return Binary(np.array(rows, ROW), scalars, np.concatenate(tables), np.array([layout], LAYOUT), layout)

    def blocks(self, lanes: int) -> Blocks:
        """What `encode` leaves out, and the checking interpreter needs."""
        return Blocks(self._blocks, self._ports, self._place(lanes)[0], self._sizes * lanes)

    def _place(self, lanes: int) -> tuple[Addresses, int, int]:
        """Each block's address (the complement of it in the frame), and the sizes of scratch and frame."""
        sizes = (-(-self._sizes * lanes // ALIGNMENT) * ALIGNMENT).tolist()
        setup, forward, backward = (set(self._blocks[self._sections == i].ravel().tolist()) - {-1} for i in range(3))
        permanent = setup | set(self._ports.values())
        places: dict[int, int] = {}
        scratch = frame = 0
        for block in sorted(permanent):
            places[block], scratch = scratch, scratch + sizes[block]
        for block in dict.fromkeys(self._blocks.ravel().tolist()):
            if block in forward and block in backward and block not in permanent:
                places[block], frame = ~frame, frame + sizes[block]
        fixed = {-1, *places}
        last_use = {block: index for index, blocks in enumerate(self._blocks.tolist()) for block in blocks}
        free: dict[int, list[int]] = defaultdict(list)
        for index, blocks in enumerate(self._blocks.tolist()):
            for block in {block for block in blocks if block >= 0 and block not in places}:
                if free[sizes[block]]:
                    places[block] = free[sizes[block]].pop()
                else:
                    places[block], scratch = scratch, scratch + sizes[block]
            for block in set(blocks).difference(fixed):
                if last_use[block] == index:
                    free[sizes[block]].append(places[block])
        addresses = np.zeros(len(sizes), np.int64)
        addresses[list(places)] = list(places.values())
        return addresses, scratch, frame


def _find_live(blocks: Addresses, needed: set[int]) -> list[int]:
    """The instructions that contribute to the `needed` blocks or to a parameter gradient."""
    needed = needed | {-1}
    alive = []
    for index, (out, a, b) in reversed(list(enumerate(blocks.tolist()))):
        if out in needed:
            needed.update((a, b))
            alive.append(index)
    return alive[::-1]


def _table_in_elements(instruction: Instruction, lanes: int) -> Addresses:
    if instruction.table is None:
        return np.empty((0, 2), np.int64)
    return instruction.table * np.array([lanes, lanes if instruction.op == Op.TRANSFER else 1])
