"""Which pieces a product is cut into, and into how many parts its K, by an estimate of each choice's time."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ruda import cdiv

from .._types import DType
from .kernels import Step

Shape = tuple[int, ...]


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
        units = [name for name, types in capabilities.matrix.items() if dtype.type in types and dtype != np.float32]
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
    """A kind of device's pieces, and its speeds. Those of wgmma are fitted to an H100, and the others are rough."""

    pieces: tuple[_Piece, ...]
    arithmetic: float
    """A processor's multiply-adds in a microsecond, on factors of 16 bits. Wider ones take longer in proportion."""
    intake: float = 160e3
    """The bytes that reach a processor in a microsecond."""
    memory: float = 22e3
    """Those that leave memory, for each processor."""
    launch: float = 2
    """The microseconds for a second one."""
    latency: float = 0
    """Those for a step, where a program loads no further ahead than the next. Others on its processor hide them."""
    most_sums: int = 128 << 10
    """The bytes that a piece may have."""


_UPRIGHT = _Piece(64, 64, 256), _Piece(64, 128, 128), *(_Piece(128, n, 128) for n in range(96, 257, 32))
_TRANSPOSED = (
    _Piece(16, 64, 512, True),
    *(_Piece(m, 64, 256, True) for m in (32, 48, 80, 112)),
    *(_Piece(m, 128, 128, True) for m in (80, 96, 144, 208)),
    *(_Piece(m, 256, 128, True) for m in (112, 144, 160)),
)
"""wgmma takes rows in 64s and columns in 8s, so these suit few rows, and numbers of rows that are not round."""
_PORTABLE = _Piece(16, 64, 128), _Piece(64, 64, 128), _Piece(128, 128, 128)
_KINDS = {
    "wgmma": _Kind((*_UPRIGHT, *_TRANSPOSED), 3.7e6, launch=1, most_sums=160 << 10),
    "mma.sync": _Kind((_Piece(16, 64, 256), *_PORTABLE[1:]), 1.5e6, 70e3, 15e3),
    "cooperative_matrix": _Kind(_PORTABLE, 1e6, 50e3, 15e3, latency=1),
    "fma": _Kind(_PORTABLE, 0.35e6, 30e3, 15e3, latency=1.5, most_sums=64 << 10),
    "cpu": _Kind(
        (_Piece(4, 32, 1024), _Piece(32, 32, 256), _Piece(64, 128, 256), _Piece(256, 256, 256)),
        *(0.16e6, 20e3, 10e3, 30, 0, 512 << 10),
    ),
}


@lru_cache(maxsize=4096)
def schedule_for(
    machine: Machine, dtype: DType, shape: Shape, k: int, along_k: bool, is_ready: bool, is_fast: bool
) -> Schedule:
    """`shape` is the result's. The second factor may lie along K, and be ready for matrix instructions as it is."""
    *batch, m, n = shape
    # With a third of the processors at work, the copy engine reads as fast as memory allows.
    is_wide = machine.kind == "wgmma" and is_ready and n >= 64 and 3 * math.prod(shape) >= 64 * machine.processors
    if m > 1 or is_wide:
        # Each step of 8-bit floats is summed apart from the total.
        has_two_sums = machine.kind == "wgmma" and dtype.name.startswith("float8") and not is_fast
        return for_matrices(machine, dtype, shape, k, 128 * 192 if has_two_sums else 1 << 20)
    run = max(16 // dtype.itemsize, 2)
    if machine.kind == "cpu":
        width, depth = (
            (1, 256) if n == 1 else (8, 16) if along_k else (64, 4) if n < 256 else (512 if n < 2048 else 4096, 1)
        )
    elif n == 1 and k > 128 * run:
        width, depth = 1, 256 * run
    elif along_k:
        depth = next((runs * run for runs in (512, 128) if k > runs * run // 2), 16 * run)
        width = 512 * run // depth
    else:
        width, depth = 32 * run, 32
    programs, wanted = math.prod(batch) * cdiv(n, width), machine.processors * (1 if machine.kind == "cpu" else 6)
    # A part is worth its launch if it has some 64 KiB to read.
    parts = min(wanted // programs, k * width * dtype.itemsize >> 16)
    return Schedule((1, width), Step(depth, along_k), max(parts, 1))


@lru_cache(maxsize=4096)
def for_int4(machine: Machine, dtype: DType, shape: Shape, k: int) -> Schedule:
    m, n = shape
    if machine.kind != "wgmma":
        return Schedule((1, 8), Step(128, True)) if m == 1 else for_matrices(machine, dtype, shape, k)
    # As the first factor, the weights stay in the registers where they are decoded.
    rows = max(1 << (m - 1).bit_length(), 16) if m <= 128 else 256 if 5 * cdiv(m, 256) <= 3 * cdiv(m, 128) else 128
    parts = min(machine.processors // (cdiv(m, rows) * cdiv(n, 128)), k // 512)
    return Schedule((rows, 128), Step(256 if rows == 16 else 128, True), max(parts, 1))


@lru_cache(maxsize=4096)
def for_matrices(
    machine: Machine, dtype: DType, shape: Shape, k: int, most_sums: int = 1 << 20, is_exact: bool = True
) -> Schedule:
    """Unless it `is_exact`, the shape is only that of a typical group, and K is not divided."""
    (*batch, m, n), kind, size, processors = shape, _KINDS[machine.kind], dtype.itemsize, machine.processors
    matrices, sums_size = math.prod(batch), max(size, 4)
    # Multiply-adds work on widened factors.
    arithmetic = kind.arithmetic * 2 / (size if machine.has_matrix_units else sums_size)

    def at_once(rows: int, columns: int) -> int:
        return processors * (min(2 * 128 * 128 // (rows * columns), 8) if kind.latency else 1)

    def time(schedule: Schedule) -> float:
        (rows, columns), parts = schedule.piece, schedule.parts
        down, missing = cdiv(m, rows), 0
        if machine.kind == "wgmma" and is_exact:
            # The copy engine is slower at rows of zeros than at real ones, and many programs run in pairs.
            down, missing = down + down % 2 * (down >= 16), down * rows - m
        programs = matrices * down * cdiv(n, columns) * parts
        rounds, length = cdiv(programs, processors), cdiv(k, schedule.step.depth * parts) * schedule.step.depth
        limits = (
            rounds * length * rows * columns / arithmetic,
            length * (rounds * (rows + columns) + 2 * missing * cdiv(rounds, cdiv(m, rows))) * size / kind.intake,
            programs * length * (min(rows, m) + columns) * size / (0.615 * kind.intake * processors),
            matrices * k * (m + n) * size / (kind.memory * processors),
            cdiv(programs, at_once(rows, columns)) * length / schedule.step.depth * kind.latency,
        )
        storing = rounds * rows * columns * sums_size / (0.37 * kind.intake)
        adding = kind.launch + parts * matrices * m * n * sums_size / (0.43 * kind.memory * processors)
        # With an epilogue a large transposed piece is short of registers, so it must win clearly.
        doubt = 1.03 if schedule.step.transposed and columns > 128 else 1
        # Limits that are near each other overlap only in part.
        return float(doubt * sum(limit**4 for limit in limits) ** 0.25 + storing + adding * (parts > 1))

    def choices(piece: _Piece) -> list[Schedule]:
        # The parts' sums take no more room than the factors, give or take.
        limit = 2 * k * (m + n) // (m * n) if is_exact else 1
        filling = min(at_once(piece.m, piece.n) // (matrices * cdiv(m, piece.m) * cdiv(n, piece.n)), limit)
        return [piece.schedule(dtype, max(parts, 1)) for parts in (1, filling // 4, filling // 2, filling)]

    pieces = (piece for piece in kind.pieces if piece.m * piece.n <= min(kind.most_sums // sums_size, most_sums))
    pieces = (piece for piece in pieces if is_exact or piece.m.bit_count() == 1)
    return min((schedule for piece in pieces for schedule in choices(piece)), key=time)
