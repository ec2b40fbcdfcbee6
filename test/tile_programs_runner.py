"""Runs a random tile program on the default device and on NumPy, and compares the two."""

import types
from dataclasses import dataclass
from functools import partial

import numpy as np
from programs import load
from samples.tiles import Placed, assert_equal, paste, whole, window
from tile_programs import TileProgram
from tile_programs_writer import HOLDS, STORED_BOUND, accumulator

import ruda
from ruda.core import dtypes

PRELUDE = f"""\
from operator import matmul
from typing import NamedTuple

import numpy as np
import ruda
from ruda import {", ".join(HOLDS)}, atomic, tile


class BlockPiece(NamedTuple):
    tensor: object
    shape: tuple
    index: tuple

    def origin(self):
        return tuple([i * n for i, n in zip(self.index, self.shape)])

    def load(self, fill):
        return tile.load(self.tensor, self.origin(), self.shape, fill)

    def store(self, value):
        tile.store(self.tensor, self.origin(), value)


def block_piece(tensor, shape, axis):
    return BlockPiece(tensor, shape, tuple([ruda.block_idx.x if a == axis else 0 for a in range(len(shape))]))


def in_blocks(cuts: ruda.Const, rounds, *tensors):
    main(rounds, *[block_piece(tensor, *cut) if cut else tensor for tensor, cut in zip(tensors, cuts)])


def steps(a, b):
    count = i32(0)
    while a > b and count < 4:
        a = a // 2 if a % 2 == 0 else a - 3
        count += 1
    return a % 5 + count


"""


def _matmul(a, b):
    wide = getattr(ruda, accumulator(dtypes.from_numpy(a.dtype).name))
    return a.astype(wide) @ b.astype(wide)


def _gather(table, indices, fill):
    indices = np.broadcast_arrays(*indices)
    inside = np.all([(index >= 0) & (index < n) for index, n in zip(indices, table.shape, strict=True)], axis=0)
    return np.where(inside, table[tuple(index * inside for index in indices)], np.array(fill, table.dtype))


def _update(ufunc, sums, places, values, mask=True):
    places, values, mask = np.broadcast_arrays(places, values, mask)
    ufunc.at(sums, places[mask], values[mask])


ON_NUMPY = {
    "atomic": types.SimpleNamespace(
        add=partial(_update, np.add), max=partial(_update, np.maximum), min=partial(_update, np.minimum)
    ),
    "matmul": _matmul,
    "ruda": types.SimpleNamespace(shared=np.zeros, local=np.zeros),
    "tile": types.SimpleNamespace(
        load=window,
        store=paste,
        gather=_gather,
        zeros=np.zeros,
        full=np.full,
        arange=np.arange,
        mma=lambda a, b, start: start + _matmul(a, b),
        map=lambda function, *tiles: np.frompyfunc(function, len(tiles), 1)(*tiles).astype(np.int32),
    ),
}


class _Piece:
    def __init__(self, array, argument, number):
        self.array, self.shape = array, argument.piece
        self.index = tuple(number * (axis == argument.axis) for axis in range(array.ndim))
        self.origin = tuple(index * length for index, length in zip(self.index, self.shape, strict=True))

    def load(self, fill):
        return window(self.array, self.origin, self.shape, fill)

    def store(self, value):
        assert (value.shape, value.dtype) == (self.shape, self.array.dtype), "the writer has lost track"
        paste(self.array, self.origin, value)


def arrays_of(program):
    return [
        whole(*argument.shape, dtype=getattr(ruda, argument.dtype), most=STORED_BOUND, seed=place)
        for place, argument in enumerate(program.arguments)
    ]


def on_numpy(program):
    names, arrays = {}, arrays_of(program)
    exec(PRELUDE + program.source, names)
    names |= ON_NUMPY
    for number in range(program.pieces):
        given = [_Piece(x, a, number) if a.piece else x for x, a in zip(arrays, program.arguments, strict=True)]
        names["main"](program.rounds, *given)
    return arrays


@dataclass(frozen=True)
class Manner:
    """How a program is launched, none of which changes its results."""

    dim: int | str | None
    """The threads of a block, None for `[count, None]`, or "pieces" for a launch on partitions."""
    options: dict
    hints: dict


def manner_of(program):
    choose = program.rng.choice
    threads = [] if "array" in program.source else [choose([32, 128, 256]), choose([24, 96, 100])]
    return Manner(
        choose(["pieces"] * 8 + [None, *threads]),
        choose([{}, {}, {"fast_math": True}, {"precision": "tf32"}]),
        choose([{}] * 6 + [{"warps": 1}, {"warps": 4, "stages": 2}, {"warps": 8, "stages": 3}, {"stages": 1}]),
    )


def prepare(program, manner, path, tensors):
    """The launch, and its arguments."""
    module = load(PRELUDE + program.source, path)
    kernel = ruda.kernel(module.main if manner.dim == "pieces" else module.in_blocks, **manner.options).tuned(
        **manner.hints
    )
    if manner.dim == "pieces":
        pairs = zip(tensors, program.arguments, strict=True)
        return kernel, [program.rounds, *(ruda.partition(x, a.piece) if a.piece else x for x, a in pairs)]
    cuts = tuple(argument.piece and (argument.piece, argument.axis) for argument in program.arguments)
    return kernel[program.pieces, manner.dim], [cuts, program.rounds, *tensors]


def check(seed, folder, kind=TileProgram):
    program, path = kind(seed), folder / f"tiles{seed}.py"
    manner = manner_of(program)
    placed = [Placed(x, a.arrangement) for x, a in zip(arrays_of(program), program.arguments, strict=True)]
    launch, arguments = prepare(program, manner, path, [x.tensor for x in placed])
    launch(*arguments)
    for argument, got, want in zip(program.arguments, placed, on_numpy(program), strict=True):
        assert_equal(got.numpy(), want, f"{argument} of\n{program.source}{manner}")
