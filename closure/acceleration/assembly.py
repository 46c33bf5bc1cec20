"""Removes dead instructions, lays blocks out in memory and encodes the result for the kernels."""

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from closure.acceleration.addresses import SHORT_RUN, Sheet
from closure.acceleration.bands import Bands
from closure.acceleration.emitter import Emitter
from closure.acceleration.instructions import LAYOUT, ROW, Addresses, Instruction, Layout, Op, Row
from closure.acceleration.kernels.vectors import REGISTER_BITS
from closure.acceleration.loading import compiled_kernel
from closure.acceleration.recording import Ports
from closure.acceleration.tape import Tape

ALIGNMENT = 16  # elements; a multiple of the cache line in either precision


class Binary(NamedTuple):
    """A program as the kernels read it."""

    rows: NDArray[np.void]
    tables: NDArray[np.int32]
    constants: list[tuple[int, NDArray[Any]]]  # what the scratch area holds for good, and where, for one lane
    layouts: NDArray[np.void]  # of one entry
    layout: Layout


class Blocks(NamedTuple):
    """The pieces of memory, by number. Two may have the same place, at different times."""

    of_operands: Addresses  # those of out, a and b in each row, or -1
    of_ports: dict[str, int]
    of_constants: list[int]
    places: Addresses
    sizes: Addresses


class Assembly:
    """Two sections of code: one step forwards, and one step backwards.

    Blocks that the backward section reads from the forward one go in a frame, of which each time step has its
    own. All others share a small scratch area that stays in cache.
    """

    def __init__(self, tape: Tape, ports: Ports, backward: bool, input_cotangents: bool) -> None:
        emitter, read_by_driver = Emitter(tape), [ports.result.start, ports.outputs.start]
        for node in tape.nodes:
            emitter.forward(node)
        sections = [emitter.take()]
        if backward:
            for port in (ports.result, ports.outputs):
                emitter.written[port.start + tape.size : port.stop + tape.size] = True
            for node in reversed(tape.nodes):
                emitter.backward(node)
            for port in (ports.carry, ports.inputs) if input_cotangents else (ports.carry,):
                emitter.fill_with_zeros(np.arange(port.start, port.stop) + tape.size)
                read_by_driver.append(port.start + tape.size)
        sections.append(emitter.take())

        self._starts = emitter.block_starts
        self._sizes = np.diff(self._starts, append=2 * tape.size) - 1
        self._ports = {
            name + suffix: int(emitter.block_of(np.array(port.start + offset)))
            for name, port in ports._asdict().items()
            for suffix, offset in (("", 0), ("_cotangent", tape.size))
        }
        code = [(index, instruction) for index, section in enumerate(sections) for instruction in section]
        operands = np.array([[-1 if x is None else x for x in (i.out, i.a, i.b)] for _, i in code])
        blocks = emitter.block_of(operands)
        alive = _find_live(blocks, set(emitter.block_of(np.array(read_by_driver)).tolist()))
        self._sections = np.array([index for index, _ in code])[alive]
        self._code = [code[index][1] for index in alive]
        self._blocks, self._offsets = blocks[alive], (operands - self._starts[blocks])[alive]
        self._output_slots = len(ports.outputs)
        self._backward_reads_inputs = int(self._ports["inputs"] in self._blocks[self._sections == 1])
        used = set(self._blocks.ravel().tolist())
        constants = zip(emitter.block_of(np.array([*tape.constants])).tolist(), tape.constants.values(), strict=True)
        self._constants = {block: values for block, values in constants if block in used}
        scratch_slots, frame_slots = self._place(1)[1:]
        self.slots, self.transposes = scratch_slots + frame_slots, any(x.op == Op.TRANSPOSE for x in self._code)
        self.is_narrow = any(x.op == Op.FOURIER and x.length < SHORT_RUN for x in self._code)

    def encode(self, lanes: int, dtype: np.dtype[Any]) -> Binary:
        places, scratch_size, frame_size = self._place(lanes)
        base = places[self._blocks]
        addresses = np.where(base < 0, base - self._offsets * lanes, base + self._offsets * lanes)
        rows, tables, position = [], [], 0
        known: dict[bytes, int] = {}  # the stages of a solver have equal tables, which then share the cache
        # Winograd's method has its workspace, at the end of the scratch area, in place of the operand that it lacks.
        addresses = np.where(self._blocks < 0, scratch_size, addresses)
        workspaces = (x.plan.workspace(lanes) for x in self._code if isinstance(x.plan, Bands))
        scratch_size += -(-max(workspaces, default=0) // ALIGNMENT) * ALIGNMENT
        for given, (out, a, b) in zip(self._code, addresses.tolist(), strict=True):
            instruction = _as_transfer(given) if given.op == Op.TRANSPOSE and lanes > 1 else given
            op, table = instruction.op, _table_in_elements(instruction, lanes, dtype)
            if (start := known.setdefault(table.tobytes(), position)) == position:
                tables.append(table)
                position += table.size
            rows.append(Row(
                kernel=compiled_kernel(op, dtype).address, alpha=instruction.alpha, beta=instruction.beta, op=op,
                out=out, a=a, b=b, length=instruction.length * lanes, accumulate=instruction.accumulate,
                table=start, entries=0 if instruction.table is None else len(instruction.table),
                rows=instruction.rows, pitch=instruction.pitch * lanes,
                stride=instruction.stride * (lanes if op == Op.FOURIER else 1), bias=instruction.bias, lanes=lanes,
            ))  # fmt: skip
        backward, end = np.searchsorted(self._sections, [1, 2]).tolist()
        layout = Layout(
            lanes=lanes, scratch_size=scratch_size, frame_size=frame_size, backward=backward, end=end,
            output_slots=self._output_slots, backward_reads_inputs=self._backward_reads_inputs,
            **{name: int(places[block]) for name, block in self._ports.items()},
        )  # fmt: skip
        constants = [(int(places[block]), values) for block, values in self._constants.items()]
        return Binary(np.array(rows, ROW), np.concatenate(tables), constants, np.array([layout], LAYOUT), layout)

    def blocks(self, lanes: int) -> Blocks:
        """What `encode` leaves out, and the checking interpreter needs."""
        return Blocks(self._blocks, self._ports, [*self._constants], self._place(lanes)[0], self._sizes * lanes)

    def _in_place(self, index: int) -> list[int]:
        """The operands that an instruction may overwrite, as it reads each number just where it writes."""
        code, (out, *operands), offsets = self._code[index], self._blocks[index].tolist(), self._offsets[index]
        if code.op >= Op.TRANSPOSE or code.accumulate or code.table is None:
            return []
        starts = code.table + offsets
        apart = {x for i, x in enumerate(operands, 1) if (starts[:, i] != starts[:, 0]).any()}
        return [x for x in operands if x not in (-1, out, *apart)]

    def _place(self, lanes: int) -> tuple[Addresses, int, int]:
        """Each block's address (the complement of it in the frame), and the sizes of scratch and frame."""
        sizes = (-(-self._sizes * lanes // ALIGNMENT) * ALIGNMENT).tolist()
        forward, backward = (set(self._blocks[self._sections == i].ravel().tolist()) - {-1} for i in range(2))
        permanent = {*self._constants, *self._ports.values()}
        places: dict[int, int] = {}
        scratch = frame = 0
        for block in sorted(permanent):
            places[block], scratch = scratch, scratch + sizes[block]
        for block in dict.fromkeys(self._blocks.ravel().tolist()):
            if block in forward and block in backward and block not in permanent:
                places[block], frame = ~frame, frame + sizes[block]
        fixed = {-1, *places}
        last_use = {block: index for index, blocks in enumerate(self._blocks.tolist()) for block in blocks}
        free: dict[int, list[int]] = defaultdict(list)  # places, by the room that they have
        rooms = dict(enumerate(sizes))
        for index, blocks in enumerate(self._blocks.tolist()):
            ending = {block for block in blocks if block not in fixed and last_use[block] == index}
            for block in sorted({block for block in blocks if block >= 0 and block not in places}):
                donor = next((x for x in self._in_place(index) if x in ending and rooms[x] >= sizes[block]), None)
                if donor is not None:
                    places[block], rooms[block] = places[donor], rooms[donor]
                    ending.remove(donor)
                elif room := min((room for room, held in free.items() if held and room >= sizes[block]), default=0):
                    places[block], rooms[block] = free[room].pop(), room
                else:
                    places[block], scratch = scratch, scratch + sizes[block]
            for block in sorted(ending):
                free[rooms[block]].append(places[block])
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


def _as_transfer(transpose: Instruction) -> Instruction:
    """With several lanes, a slot is a vector already."""
    sheet = Sheet(0, 0, transpose.rows, transpose.length, transpose.pitch, transpose.stride)
    return replace(transpose, op=Op.TRANSFER, table=np.stack(sheet.pairs(), 1))


def _table_in_elements(instruction: Instruction, lanes: int, dtype: np.dtype[Any]) -> NDArray[np.int32]:
    parts, plan = [np.empty(0, np.int64)], instruction.plan
    if instruction.table is not None:
        parts.append(instruction.table * ((lanes, 1) if instruction.op > Op.TRANSFER else lanes))
    if isinstance(plan, Bands):
        parts.append(plan.table(lanes))
    elif plan:
        parts.append(plan.table(lanes, REGISTER_BITS // 8 // dtype.itemsize))
    return np.concatenate(parts, None).astype(np.int32)
