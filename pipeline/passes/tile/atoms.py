"""The instructions that multiply matrices, and where each wants its operands and leaves its sums."""

import math
from dataclasses import dataclass

from ...core.dtypes import BF16, F4E2M1, F8E4M3, F8E5M2, F16, F32, F64, I8, U8, DType
from ...core.layouts import Digit, Layout, Shape
from ...core.specialization import ALIGNMENT
from ...core.targets import Matrix, Target
from ...dialects import kir, tile
from .digits import LANE_BITS, WARP, Digits, cdiv, primes, round_up

M, N = 0, 1
GROUP = 4
"""The warps that issue a wgmma together."""

STEP_BYTES = 32
"""One instruction's share of K."""

FP8 = (F8E4M3, F8E5M2)

PLAIN = ("fma", "matrix")
"""The atoms whose factors threads store in shared memory themselves, with no swizzle."""

_HOLDERS = dict.fromkeys((*FP8, F4E2M1), (F16, BF16))
"""Wider dtypes that hold every value of a factor's."""


def matrices_of(target: Target) -> list[Matrix]:
    """Those whose sums a warp's lanes can share out evenly."""
    lanes = target.warp_size
    return [one for one in target.matrices if (one.m * one.n).bit_count() == 1 and one.n / 4 <= lanes <= one.m * one.n]


def matrix_for(op: tile.MmaOp, target: Target) -> Matrix | None:
    """The largest cooperative matrix that takes its factors."""
    dtype = kir.dtype_of(op.a)
    usable = [one for one in matrices_of(target) if one.factor in (dtype, *_HOLDERS.get(dtype, ()))]
    return max(usable, key=lambda one: (one.m * one.n, one.k), default=None)


def unit_of(matrix: Matrix, target: Target) -> Shape:
    """Its m, n and k, and the lanes that hold it."""
    return matrix.m, matrix.n, matrix.k, target.warp_size


def matrix_scratch(unit: Shape, warps: int) -> int:
    """The bytes in which each of the target's warps can store one matrix of sums."""
    m, n, _, lanes = unit
    return WARP * warps // lanes * m * n * 4


def atom_for(op: tile.MmaOp, target: Target, warps: int | None = None) -> str:
    """With no number of warps, the best that any number allows."""
    dtype = kir.dtype_of(op.a)
    if matrix := matrix_for(op, target):
        has_room = matrix_scratch(unit_of(matrix, target), warps or 1) <= target.max_shared_bytes // 4
        return "matrix" if has_room else "fma"
    if dtype is F64 and "mma_f64" in target.features:
        return "mma"
    if "mma" not in target.features or not (dtype in (F16, BF16, I8, U8, *FP8) or (dtype is F32 and op.tf32)):
        return "fma"
    fills_a_group = kir.shape_of(op.result)[M] > 32 and (warps or GROUP) % GROUP == 0
    return "wgmma" if "wgmma" in target.features and fills_a_group else "mma"


def instructions_of(target: Target) -> dict[str, tuple[DType, ...]]:
    """The factors that each of its tensor cores' instructions takes as they are."""
    usual = F16, BF16, F32, I8, U8
    more = FP8 * ("mma_f8" in target.features) + (F64,) * ("mma_f64" in target.features)
    known = {"wgmma": ("wgmma", usual + FP8), "mma": ("mma.sync", usual + more)}
    found = dict(entry for feature, entry in known.items() if feature in target.features)
    factors = tuple(dict.fromkeys(matrix.factor for matrix in matrices_of(target)))
    return found | ({"cooperative_matrix": factors} if factors else {})


def step_of(atom: str, dtype: DType) -> int:
    """K is a multiple of this."""
    return 1 if atom == "fma" else STEP_BYTES // dtype.size


def accumulator(atom: str, shape: Shape, warps: int, by_rows: bool, unit: Shape = ()) -> Layout:
    digits = Digits(shape)
    if atom == "matrix":
        return _matrices(digits, warps, by_rows, unit)
    if atom == "fma":
        return _squares(digits, warps)
    # Both kinds of tensor core give a warp 16 x 8 sums in this order.
    digits.register(N, 2)
    digits.thread(N, 4)
    digits.thread(M, 8)
    digits.register(M, 2)
    if atom == "mma":
        down, across = _share(warps, cdiv(shape[M], 16), cdiv(shape[N], 8), 1 if by_rows else 2, by_rows)
        digits.register(N, cdiv(digits.left(N), across))
        digits.register(M, cdiv(digits.left(M), down))
        digits.thread(N, across)
        digits.thread(M, down)
        digits.thread(None, warps // down // across)
        return digits.cover([])
    digits.thread(M, GROUP)
    down, across = _share(warps // GROUP, cdiv(shape[M], 64), cdiv(shape[N], 16), 1, by_rows=True)
    columns = cdiv(shape[N], across)
    # An instruction's sums must all be in registers, of which larger blocks have fewer.
    pieces = cdiv(columns, 256 if warps <= 8 else 128 if warps <= 16 else 32)
    digits.register(N, round_up(cdiv(columns, pieces), 16) // 8)
    digits.thread(M, down)
    digits.thread(N, across)
    digits.thread(None, warps // GROUP // down // across)
    return digits.cover([N, M])


def _share(parts: int, rows: int, columns: int, aspect: int, by_rows: bool) -> tuple[int, int]:
    """How many of the parts go down and how many across, for so many instructions each way."""
    down = across = 1
    for prime in primes(parts):
        rows_left, columns_left = cdiv(rows, down), cdiv(columns, across)
        if rows_left > 1 and (by_rows or columns_left == 1 or rows_left * aspect >= columns_left):
            down *= prime
        elif columns_left > 1:
            across *= prime
    return down, across


def _squares(digits: Digits, warps: int) -> Layout:
    """Each thread multiplies a few runs of a column by a few of a row."""
    threads = warps << LANE_BITS
    for axis in (N, M):
        spare = digits.left(M) * digits.left(N) // threads
        digits.register(axis, next(run for run in (4, 2, 1) if run <= max(min(spare, digits.left(axis)), 1)))
    for prime in primes(threads):
        axis = max((N, M), key=digits.left)
        digits.thread(axis if digits.left(axis) > 1 else None, prime)
    return digits.cover([N, M])


def _matrices(digits: Digits, warps: int, by_rows: bool, unit: Shape) -> Layout:
    """Each of the target's warps holds whole matrices. Their own order is hidden, so this is the one outside them."""
    m, n, _, lanes = unit
    digits.register(N, run := min(4, n, m * n // lanes))
    digits.thread(N, n // run)
    digits.thread(M, lanes * run // n)
    digits.register(M, m // digits.reach[M])
    parts = WARP * warps // lanes
    down, across = _share(parts, digits.left(M), digits.left(N), m // n or 1, by_rows)
    digits.register(N, cdiv(digits.left(N), across))
    digits.register(M, cdiv(digits.left(M), down))
    digits.thread(N, across)
    digits.thread(M, down)
    digits.thread(None, parts // down // across)
    return digits.cover([])


def group_columns(layout: Layout) -> int:
    """The N of each wgmma."""
    return 8 * layout.registers[2].size


@dataclass(frozen=True)
class Factor:
    """One side of a product: A, whose axis M the result keeps, or B, whose axis N it keeps."""

    kept: int

    @property
    def summed(self) -> int:
        return 1 - self.kept

    def shape(self, kept: int, summed: int) -> tuple[int, int]:
        return (kept, summed) if self.kept == M else (summed, kept)

    def fragment(self, sums: Layout, dtype: DType, steps: int) -> Layout:
        """As a tensor core takes it from registers, for so many steps along K."""
        word, step = max(4 // dtype.size, 1), STEP_BYTES // dtype.size
        lanes = [Digit(2, self.summed, word << bit) for bit in range(2)]
        lanes += [Digit(2, self.kept, 1 << bit) for bit in range(3)]
        warps = [digit if digit.axis == self.kept else Digit(digit.size) for digit in sums.threads[LANE_BITS:]]
        registers = [
            Digit(word, self.summed, 1),
            Digit(2 if self.kept == M else 1, M, 8),
            Digit(step // (4 * word), self.summed, 4 * word),
            Digit(steps, self.summed, step),
            *(digit for digit in sums.registers[2:] if digit.axis == self.kept),
        ]
        return Layout(tuple(digit for digit in registers if digit.size > 1), (*lanes, *warps))

    def home(self, atom: str, sums: Layout, dtype: DType, depth: int, inner: int) -> tile.Home:
        """`inner` is the axis that it would rather have innermost."""
        reach = sums.reach(self.kept)
        if atom == "fma":
            # A row's length is no multiple of the banks', so that writing a column spreads over them.
            return tile.Home(dtype, self.shape(round_up(reach, 4) + 4, depth), self.kept, 0)
        if atom == "matrix":
            # With an odd number of 16-byte chunks in a row, those of 8 rows lie in different banks.
            lengths, chunk = list(self.shape(reach, depth)), ALIGNMENT // dtype.size
            lengths[inner] = (cdiv(lengths[inner], chunk) | 1) * chunk
            return tile.Home(dtype, (lengths[0], lengths[1]), inner, 0)
        # Halves can be read across by whole matrices, and doubles are read one at a time anyway.
        if inner == self.summed or dtype.size not in (2, 8):
            return tile.Home(dtype, self.shape(reach, depth), self.summed, math.gcd(depth * dtype.size, 128))
        reach = round_up(reach, 16)
        # A wgmma starts at the start of a panel.
        whole = reach if atom == "mma" else 64 if self.kept == M else group_columns(sums)
        return tile.Home(dtype, self.shape(reach, depth), self.kept, math.gcd(whole * dtype.size, 128))


A, B = Factor(M), Factor(N)
