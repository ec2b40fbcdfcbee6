"""The tensor cores: ldmatrix, stmatrix, mma.sync and wgmma.

The compilers that follow know nothing of wgmma's timing, so only the flow of values holds a use after its wait, or a
definition before its fence. Each lane of a vector on such a path has a *mark*: the number of the wgmma that is still
making it, 0 for an ordinary value, or `-1 - n` for one that an op tied down when the warp had passed `n` fences.
"""

import numpy as np

from ruda.core import dtypes
from ruda.dialects import kir

from . import fragments
from .barriers import together, uniform, warpgroup_of
from .faults import Fault, require
from .machine import Wait
from .shadow import by_engine, by_threads

_TIES = ("nv.wgmma_fence", "nv.wgmma_wait", "nv.pin")
_CARRIERS = (*_TIES, "nv.wgmma", "kir.pick", "kir.while")
_FACTORS = ("f16", "bf16", "f32", "f8e4m3", "f8e5m2", "i8", "u8")


def marked_values(ops):
    pending, found = [value for op in ops if op.name in (*_TIES, "nv.wgmma") for value in op.results], set()
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += (heir for use in value.uses for heir in _heirs(use.operation, use.index))
    return found


def _heirs(op, place):
    if isinstance(op, kir.PickOp):
        return op.results
    if isinstance(op, kir.ConditionOp):
        return op.parent_op().results[place - 1 : place] if place else ()
    owner = op.parent_op() if isinstance(op, kir.YieldOp) else op
    if isinstance(owner, kir.WhileOp):
        return [owner.carried[place]]
    return [owner.results[place]] if isinstance(op, kir.YieldOp) else ()


def guard(program, op):
    """A step to go before an ordinary op that may be given a wgmma's result too soon."""
    slots = [program.slot(value) for value in op.operands if value in program.marked and op.name not in _CARRIERS]

    def step(warp, mask):
        for marks in map(warp.marks.get, slots):
            require(marks is None or marks.max() <= 0, "this uses a wgmma's result that has not come through its wait")

    return step if slots else None


def _matrices(program, op):
    is_load, (transposed,) = op.kind == "ldmatrix", op.details
    value, site = op.results[0] if is_load else op.operands[1], program.site(op)
    address, words, count = program.slot(op.operands[0]), program.slot(value), kir.lanes_of(value)
    require((count or 1) in (1, 2, 4), "it moves 1, 2 or 4 words")
    rows = 8 * (count or 1)

    def step(warp, mask):
        require(mask.all(), f"lanes {np.flatnonzero(~mask).tolist()} do not reach an op of the whole warp")
        shared = warp.block.shared
        places, cells = shared.chunks_at(warp.values[address][:rows])
        access = by_threads(warp, site, warp.threads[:rows].repeat(len(cells) // rows))
        shared.shadow.access("read" if is_load else "write", cells, access)
        if is_load:
            loaded = fragments.from_rows(shared.chunks[places], transposed)
            warp.values[words] = loaded if count else loaded[:, 0]
        else:
            require(len({*places.tolist()}) == rows, "two rows of a stmatrix have one address")
            shared.chunks[places] = fragments.to_rows(warp.values[words], transposed)

    return step


def _dtypes(op):
    require(op.details[0] in _FACTORS, f"the tensor cores take {', '.join(_FACTORS)}")
    factor, total = dtypes.named(op.details[0]), kir.dtype_of(op.results[0])
    require(total is (dtypes.F32 if factor.is_float else dtypes.I32), f"products of {factor} are not summed in {total}")
    return factor, total


def _summed(product, sums, dtype):
    exact = fragments.sums_of(product) if sums is None else fragments.sums_of(product) + sums
    return (exact if dtype.is_float else exact.astype(np.int64)).astype(dtype.scalar_type)


def _mma_of_doubles(program, op):
    result, (a, b, c) = program.slot(op.results[0]), program.slots(op.operands)
    require([*map(kir.lanes_of, (*op.operands, *op.results))] == [2, 1, 4, 4], "it takes 2 factors, 1 and 4 sums")
    require("mma_f64" in program.target.features, "it has no mma of f64")

    def step(warp, mask):
        require(mask.all(), f"lanes {np.flatnonzero(~mask).tolist()} do not reach an op of the whole warp")
        rows, columns = warp.values[a].T.reshape(16, 4), warp.values[b].reshape(8, 4)
        warp.values[result] = _summed(rows @ columns.T, warp.values[c], dtypes.F64)

    return step


def _mma(program, op):
    if op.details[0] == "f64":
        return _mma_of_doubles(program, op)
    (factor, total), result, (a, b, c) = _dtypes(op), program.slot(op.results[0]), program.slots(op.operands)
    require([*map(kir.lanes_of, (*op.operands, *op.results))] == [4, 2, 4, 4], "it takes 4 words, 2 words and 4 sums")
    require(factor.bits != 8 or not factor.is_float or "mma_f8" in program.target.features, "it has no mma of f8")

    def step(warp, mask):
        if not mask.all():
            raise Fault(f"lanes {np.flatnonzero(~mask).tolist()} do not reach an op of the whole warp")
        held = warp.values
        rows, columns = fragments.rows_of_a(held[a]), fragments.columns_of_b(held[b])
        held[result] = _summed(fragments.numbers(rows, factor) @ fragments.numbers(columns, factor).T, held[c], total)

    return step


def _engine(warp):
    return warp.block.engine("a wgmma of warpgroup", warp.number // 4)


def _require_ready(warp, slot, what, may_be_pending):
    marks = warp.marks.get(slot)
    require(marks is not None and marks.all(), f"the wgmma's {what} do not come through a wgmma_fence, or a pin")
    require(marks.min() >= -warp.fences, f"no wgmma_fence lies between the wgmma and the pin or wait of its {what}")
    require(may_be_pending or marks.max() < 0, f"the wgmma's {what} have not come through their wait")
    if marks.max() > 0:
        require(marks.min() == marks.max(), "the pending sums of a wgmma are not those of one earlier wgmma")


def _wgmma(program, op):
    (factor, total), (_, *transposed), site = _dtypes(op), op.details, program.site(op)
    result, (a, b, *sums), n = program.slot(op.results[0]), program.slots(op.operands), 2 * kir.lanes_of(op.results[0])
    in_registers = kir.lanes_of(op.operands[0]) is not None
    require(n <= 256 and n % (16 if factor.is_integer and n > 32 else 8) == 0, f"no wgmma of {factor} has N = {n}")
    require(factor.bits == 16 or not any(transposed), "only 16-bit operands can be transposed")
    require(not (in_registers and transposed[0]), "an operand in registers cannot be transposed")
    require([value.type for value in op.operands[2:]] in ([], [op.results[0].type]), "the sums have the wrong type")
    in_shared = [(a, 64, transposed[0]), (b, n, transposed[1])][in_registers:]

    def read(warp, descriptors):
        """The first warp to come reads for all."""
        shared, matrices, cells = warp.block.shared, [], []
        for descriptor, (_, rows, is_transposed) in zip(descriptors, in_shared, strict=True):
            places, touched = shared.chunks_at(fragments.described(descriptor, rows, is_transposed))
            matrix = fragments.numbers(shared.chunks[places].reshape(16 if is_transposed else rows, -1), factor)
            matrices.append(matrix.T if is_transposed else matrix)
            cells.append(touched)
        cells = np.concatenate(cells)
        shared.shadow.access("read", cells, by_engine(warp.block, site, warp.threads, _engine(warp), warp.wgmmas))
        return matrices, cells

    def step(warp, mask):
        yield Wait(op)
        held, block = warp.values, warp.block
        descriptors = [uniform(held[slot], mask, "a descriptor") for slot, *_ in in_shared]
        warp.wgmmas += 1
        matrices, cells = together(warp, mask, op, descriptors, lambda: read(warp, descriptors))
        require(warp.is_fenced, "a wgmma_fence must come before the first wgmma, and before the first after a wait")
        block.shared.shadow.check("read", cells, by_engine(block, site, warp.threads, _engine(warp), warp.wgmmas))
        block.shared.shadow.check_fenced(cells, block, warp.threads)
        if in_registers:
            _require_ready(warp, a, "words", may_be_pending=False)
            rows = fragments.numbers(fragments.rows_of_a(held[a]), factor)
        else:
            rows = matrices[0][warp.number % 4 * 16 :][:16]
        for slot in sums:
            _require_ready(warp, slot, "sums", may_be_pending=True)
        held[result] = _summed(rows @ matrices[-1].T, held[sums[0]] if sums else None, total)
        warp.marks[result] = np.full(n // 2, warp.wgmmas)

    return step


def _tie(program, op):
    pairs = [(program.slot(new), program.slot(old)) for new, old in zip(op.results, op.operands, strict=True)]

    def step(warp, mask):
        for new, old in pairs:
            value = warp.values[new] = warp.values[old]
            marks = np.zeros(value.size // 32, np.int64) if warp.marks.get(old) is None else warp.marks[old]
            # What is tied down already stays so, since none of these ops changes it.
            warp.marks[new] = np.where((marks > warp.waited) | (marks < 0), marks, -1 - warp.fences)

    return step


def _fence(program, op):
    tie = _tie(program, op)

    def step(warp, mask):
        together(warp, mask, op)
        tie(warp, mask)
        warp.fences, warp.is_fenced = warp.fences + 1, True

    return step


def _commit(program, op):
    def step(warp, mask):
        together(warp, mask, op)
        warp.wgmma_groups.append(warp.wgmmas)

    return step


def _wait(program, op):
    tie, (pending,) = _tie(program, op), op.details

    def step(warp, mask):
        together(warp, mask, op)
        warps, groups = warpgroup_of(warp), warp.wgmma_groups
        done = groups[-1 - pending] if len(groups) > pending else 0
        # A wgmma is one operation of the warpgroup, so it ends for all four warps at once.
        yield Wait(
            op, lambda: all(other.wgmmas >= done for other in warps), lambda: "waits for the rest of its warpgroup"
        )
        warp.waited, warp.is_fenced = max(warp.waited, done), False
        warp.block.clocks.learn(warp.threads, _engine(warp), done)
        tie(warp, mask)

    return step


STEPS = {
    **dict.fromkeys(("nv.ldmatrix", "nv.stmatrix"), _matrices),
    "nv.mma": _mma,
    "nv.wgmma": _wgmma,
    "nv.pin": _tie,
    "nv.wgmma_fence": _fence,
    "nv.wgmma_commit": _commit,
    "nv.wgmma_wait": _wait,
}
