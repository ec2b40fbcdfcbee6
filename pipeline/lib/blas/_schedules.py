"""Which pieces a product is cut into, and into how many parts its K, by an estimate of each choice's time."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from ruda import cdiv

from .._types import DType, working
from ._kernels import Step


class Machine(NamedTuple):
    """What a device is to one dtype's products."""

    kind: str
    """A key of `_KINDS`."""
    processors: int

    @classmethod
    def of(cls, capabilities: Any, dtype: DType) -> "Machine":
        if capabilities.device in ("cpu", "sim"):
            return cls("cpu", capabilities.processors)
        # f32 would lose digits on them.
        units = [name for name, types in capabilities.matrix.items() if dtype.type in types and dtype.itemsize < 4]
        # WebGPU does not count its processors.
        return cls(units[0] if units else "fma", capabilities.processors if capabilities.processors > 1 else 32)

    @property
    def has_matrix_units(self) -> bool:
        return self.kind not in ("cpu", "fma")


@dataclass(frozen=True)
class Schedule:
    piece: tuple[int, int]
    step: Step
    parts: int = 1


class _Piece(NamedTuple):
    m: int
    n: int
    depth_bytes: int
    transposed: bool = False

    def schedule(self, dtype: DType, parts: int) -> Schedule:
        return Schedule((self.m, self.n), Step(max(self.depth_bytes // dtype.itemsize, 16), self.transposed), parts)


class _Kind(NamedTuple):
    pieces: tuple[_Piece, ...]
    balance: float
    """The multiply-adds that a processor does while one element of a factor reaches it."""
    overhead: float
    """What starting and ending a program costs, in those elements."""


_SMALL = _Piece(16, 64, 128), _Piece(64, 64, 128)
_KINDS = {
    "wgmma": _Kind(
        (
            *(_Piece(16, 64, 256, True), _Piece(32, 64, 256, True), _Piece(64, 64, 256), _Piece(64, 128, 128)),
            *(_Piece(128, 64, 128), _Piece(128, 128, 128), _Piece(128, 192, 128), _Piece(128, 256, 128)),
        ),
        70,
        40_000,
    ),
    "mma.sync": _Kind((_Piece(16, 64, 256), _Piece(64, 64, 128), _Piece(128, 128, 128)), 60, 40_000),
    "cooperative_matrix": _Kind((*_SMALL, _Piece(128, 128, 128)), 60, 40_000),
    "fma": _Kind((*_SMALL, _Piece(128, 128, 128)), 60, 10_000),
    "cpu": _Kind((_Piece(8, 64, 256), _Piece(32, 32, 256), _Piece(64, 128, 256), _Piece(256, 256, 256)), 30, 2_000),
}

_LARGEST_SUMS = {"fma": 64 << 10, "cpu": 512 << 10}
"""In bytes."""

_LAUNCH = 2
"""What a second launch costs, in programs' overheads."""


@lru_cache(maxsize=4096)
def schedule_for(machine: Machine, dtype: DType, shape: tuple[int, ...], k: int, along_k: bool) -> Schedule:
    """`shape` is the result's. `along_k` says that the second factor's adjacent elements lie along K."""
    *batch, m, n = shape
    if m == 1:
        return _for_one_row(machine, dtype, math.prod(batch), n, k, along_k)
    return for_matrices(machine, dtype, shape, k)


@lru_cache(maxsize=4096)
def for_int4(machine: Machine, dtype: DType, shape: tuple[int, int], k: int) -> Schedule:
    m, n = shape
    if m == 1:
        return Schedule((1, 4), Step(64 if machine.kind == "cpu" else 1024, True))
    if machine.kind != "wgmma":
        return for_matrices(machine, dtype, shape, k)
    piece = max(1 << (m - 1).bit_length(), 16), 128
    return Schedule(piece, Step(128, True), max(machine.processors // cdiv(n, 128), 1))


@lru_cache(maxsize=4096)
def for_matrices(
    machine: Machine, dtype: DType, shape: tuple[int, ...], k: int, most_sums: int = 1 << 20, parts: bool = True
) -> Schedule:
    (*batch, m, n), kind, size, may_divide = shape, _KINDS[machine.kind], dtype.itemsize, parts
    most = min(_LARGEST_SUMS.get(machine.kind, 128 << 10) // working(dtype).itemsize, most_sums)
    if machine.kind == "wgmma" and dtype.name.startswith("float8"):
        # Each step is summed apart from the total.
        most = min(most, 128 * 192)

    def cost(choice: tuple[_Piece, int]) -> float:
        piece, parts = choice
        depth = max(piece.depth_bytes // size, 16)
        rounds = cdiv(math.prod(batch) * cdiv(m, piece.m) * cdiv(n, piece.n) * parts, machine.processors)
        arithmetic, traffic = piece.m * piece.n / kind.balance, min(piece.m, m) + piece.n
        each = cdiv(cdiv(k, depth), parts) * depth * (max(arithmetic, traffic) + 0.1 * min(arithmetic, traffic))
        joining = _LAUNCH * kind.overhead + 4 * parts * math.prod(shape) / machine.processors
        return float(rounds * (each + kind.overhead + piece.m * piece.n) + joining * (parts > 1))

    def divisions(piece: _Piece) -> set[int]:
        count = max(math.prod(batch) * cdiv(m, piece.m) * cdiv(n, piece.n), 1)
        # The parts' sums then take no more room than the factors, give or take.
        limit = 2 * k * (m + n) // (m * n) if may_divide else 1
        return {1, *(max(min(rounds * machine.processors // count, limit), 1) for rounds in (1, 2))}

    pieces = [piece for piece in kind.pieces if piece.m * piece.n <= most]
    best, count = min(((piece, parts) for piece in pieces for parts in sorted(divisions(piece))), key=cost)
    return best.schedule(dtype, count)


def _for_one_row(machine: Machine, dtype: DType, batch: int, n: int, k: int, along_k: bool) -> Schedule:
    run = max(16 // dtype.itemsize, 2)
    if machine.kind == "cpu":
        width, depth = (1, 256) if n == 1 else (4, 64) if along_k else (256, 4)
    elif n == 1 and k > 32 * run:
        width, depth = 1, 512 * run
    elif along_k:
        width, depth = (4, 128 * run) if k > 64 * run else (32, 16 * run)
    else:
        width, depth = 16 * run, 32
    programs, wanted = max(batch * cdiv(n, width), 1), machine.processors * (1 if machine.kind == "cpu" else 4)
    # A part is worth its launch if it has some 64 KiB to read.
    parts = min(wanted // programs, k * width * dtype.itemsize >> 16)
    return Schedule((1, width), Step(depth, along_k), max(parts, 1))
