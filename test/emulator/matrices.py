"""Cooperative matrices. A value is an array of (the target's warps in 32 threads, rows, columns)."""

import numpy as np

from ruda.dialects import coop

from .faults import require
from .machine import LANES
from .shadow import by_threads


def _declare(program, op):
    axes = {"a": "mk", "b": "kn", "sums": "mn"}[op.use]
    known = [one for one in program.target.matrices if op.use == "sums" or one.factor is op.dtype]
    shapes = [tuple(getattr(one, axis) for axis in axes) for one in known]
    require(op.shape in shapes, "the target has no such matrix")


def _uniform(program, warp, mask, slot):
    warp.require_whole(mask)
    values = warp.values[slot].reshape(-1, program.target.warp_size)
    require((values == values[:, :1]).all(), "an operand differs across the warp")
    return values[:, :1, None]


def _fill(program, op):
    (matrix, number), shape = program.slots(op.operands), coop.matrix_of(op.operands[0]).shape

    def step(warp, mask):
        warp.values[matrix] = np.tile(_uniform(program, warp, mask, number), (1, *shape))

    return step


def _access(program, op):
    (matrix, base, index), site, declared = program.slots(op.operands), program.site(op), coop.matrix_of(op.operands[0])
    dtype, shape, lanes = declared.dtype, declared.shape, program.target.warp_size
    within, alignment = np.indices(shape), min(16, shape[op.inner] * dtype.size)
    offsets = within[op.inner] + within[1 - op.inner] * op.stride
    require(op.stride * dtype.size % alignment == 0 and op.stride >= shape[op.inner], "the stride is wrong")
    # Any lane may be the one that moves an element.
    movers = (LANES[::lanes, None] + np.random.default_rng(site).integers(lanes, size=offsets.size)).ravel()

    def step(warp, mask):
        array, first = warp.values[base], _uniform(program, warp, mask, index).astype(np.int64)
        require(first.min() >= 0 and first.max() + offsets.max() < array.high, f"it lies outside `{array.name}`")
        require(not ((first + array.origin) * dtype.size % alignment).any(), "the matrix is misaligned")
        places, region = (first + offsets + array.origin).ravel(), array.region
        cells, count = region.cells(places, dtype.size), dtype.size // region.grain
        access = by_threads(warp, site, warp.threads[movers].repeat(count))
        if isinstance(op, coop.LoadOp):
            region.shadow.access("read", cells, access, None)
            warp.values[matrix] = array.words[places].view(dtype.scalar_type).reshape(-1, *shape)
        else:
            region.shadow.access("write", cells, access, np.zeros(len(cells), bool))
            array.words[places] = warp.values[matrix].ravel().view(array.words.dtype)

    return step


def _multiply(program, op):
    (sums, a, b), dtype = program.slots(op.operands), coop.matrix_of(op.operands[0]).dtype
    wide = np.float64 if dtype.is_float else np.int64

    def step(warp, mask):
        warp.require_whole(mask)
        held = warp.values
        held[sums] = (held[a].astype(wide) @ held[b].astype(wide) + held[sums]).astype(dtype.scalar_type)

    return step


STEPS = {
    "coop.matrix": _declare,
    "coop.fill": _fill,
    "coop.load": _access,
    "coop.store": _access,
    "coop.multiply": _multiply,
}
