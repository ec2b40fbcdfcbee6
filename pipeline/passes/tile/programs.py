"""Turn tile programs into blocks of threads.

Needs its effects ordered. Leaves a block kernel. Pieces are taken in bands where that lets them share their loads in
the cache. A kernel that the copy engine feeds is persistent: each processor's block loops over programs, so that one's
loads overlap the last one's stores. Neighbouring rows of a band then run as pairs of blocks, where it pays.

    over(2) tiles warps(8) { .. index position 0 .. }   ->   blocks(1) threads(256, 1, 1) grid(..) { for %round { .. } }
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from ...core import host
from ...core.dtypes import I32, I64, U32, U64
from ...core.host import Expr
from ...core.scalars import Term
from ...dialects import kir, tile
from ...dialects.kir import Builder
from ..base import KernelPass, find
from ..lanes.grid import product
from .digits import WARP
from .pairs import banded_axes, is_paced_by_products, pair_up
from .regions import take_all
from .windows import restrict

BAND = 16
"""Rows of pieces. The programs that run at one time then cover a near square of the result."""


@dataclass(frozen=True)
class LaunchPrograms(KernelPass):
    name = "launch-programs"

    def run(self, kernel: kir.KernelOp) -> None:
        launch = kernel.launch
        if not launch.tiles:
            return
        kernel.relaunch(tiles=False, block=(WARP * launch.warps, 1, 1))
        is_persistent = any(op.ring.engine == "tensor" for op in find(kernel, tile.RingOp))
        if launch.block and not is_persistent:
            return
        places = [op for op in find(kernel, kir.IndexOp) if op.level != "thread"]
        order = list(range(launch.rank)) if launch.block else list(reversed(range(launch.rank)))
        band = None if launch.block else banded_axes([op.value for op in find(kernel, tile.StageOp)])
        is_paired = band is not None and pair_up(kernel, band[0])
        counts, size = list(launch.blocks), 1 + is_paired
        if band:
            counts[band[0]] = host.cdiv(counts[band[0]], size)
        total, dtype = product(counts), U32 if launch.narrow else U64
        at_once = host.exact("max", host.exact("floordiv", host.processors(), size), 1)
        teams = host.exact("min", total, at_once) if is_persistent else total
        is_paced = is_persistent and is_paced_by_products(kernel)
        # Such a kernel has pairs only if its rows straddle cache lines. Large ones then measure quicker in lower bands.
        tallest = BAND // size // (2 if is_paced and is_paired else 1)
        if is_paced and not is_paired:
            # The fewest that need no more rounds. They take as many cycles, and what power they save quickens those.
            teams = _cdiv(total, host.exact("max", _cdiv(total, at_once), 1))
        has_arrays = any(kir.memory_of(op.result).space == "shared" for op in find(kernel, kir.AllocOp))
        writes = [op for op in find(kernel, tile.WindowOp) if op.writes and op.memory.space == "global"]
        body, b = take_all(kernel), Builder.before(kir.terminator(kernel.body))
        block = b.term(b.index("block", 0, I32)).cast(dtype)

        def program(number: Term) -> None:
            found = _coordinates(number, [b.term(b.host(count, dtype)) for count in counts], order, band, tallest)
            for op in body:
                b.insert(op)
            if band and is_paired:
                # With an odd number of rows, the last pair's second block repeats the first one's and stores nothing.
                top = Builder.before(body[0])
                row, rows = (
                    top.term(found[band[0]].raw) * 2 + (top.term(block.raw) & 1),
                    top.term(top.host(launch.blocks[band[0]], dtype)),
                )
                found[band[0]], is_real = row.ops.min(row, rows - 1), (row < rows).raw
                for op in writes:
                    restrict(op, is_real)
            for op in places:
                before = Builder.before(op)
                value = before.cast(found[op.axis].raw, I64) if op.axis in found else before.const(0, I64)
                kir.replace(op, [before.cast(value, kir.dtype_of(op.result))])

        if is_persistent:
            _persist(b, block >> size - 1, total, teams, program, has_arrays)
        else:
            program(block)
        kernel.relaunch(rank=1, grid=(host.exact("mul", teams, size) if is_paired else teams,), paired=is_paired)


def _cdiv(numerator: Expr, denominator: Expr) -> Expr:
    return host.exact("floordiv", host.exact("add", numerator, host.exact("sub", denominator, 1)), denominator)


def _persist(b: Builder, team: Term, total: Expr, teams: Expr, program: Callable[[Term], None], waits: bool) -> None:
    """A block, or a pair of them, runs its share of the programs. With `waits`, they are a barrier apart."""
    count, width = (b.term(b.host(expr, U32)) for expr in (total, teams))
    whole = b.term(b.host(host.exact("floordiv", total, host.exact("max", teams, 1)), U32))

    def number(turn: Term) -> Term:
        # Every other round runs backwards, which evens out programs whose work grows with their number.
        return turn * width + turn.ops.select((turn & 1).eq(0), team, width - 1 - team)

    def one_round(turn: SSAValue) -> None:
        program(number(b.term(turn).cast(U32)))
        if waits:
            b.barrier()

    rounds = (whole + (number(whole) < count).cast(U32)).cast(I32)
    b.for_([b.const(0, I32), rounds.raw, b.const(1, I32)], [], one_round)


def _coordinates(
    number: Term, lengths: Sequence[Term], order: Sequence[int], band: tuple[int, int] | None, tallest: int
) -> dict[int, Term]:
    """`order` lists the axes from the fastest. The slowest takes all that is left of the number."""
    ops, found, rest = number.ops, dict[int, Term](), [axis for axis in order if axis not in (band or ())]
    if band:
        rows, columns = (lengths[axis] for axis in band)
        inner, number = (
            (ops.rem(number, rows * columns), ops.quot(number, rows * columns)) if rest else (number, number)
        )
        top = ops.quot(inner, columns * tallest) * tallest
        within, height = inner - top * columns, ops.min(rows - top, tallest)
        found |= {band[0]: top + ops.rem(within, height), band[1]: ops.quot(within, height)}
    for axis in rest[:-1]:
        found[axis], number = ops.rem(number, lengths[axis]), ops.quot(number, lengths[axis])
    return found | dict.fromkeys(rest[-1:], number)
