"""A launch of each kernel in `kernels/`."""

import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

CRATE = Path(__file__).parent / "kernels"
_SOURCE = "".join(path.read_text() for path in sorted(CRATE.glob("src/*.rs")))
NAMES = re.findall(r"^(?:map!\(|rows!\(|gather!\(\s*|#\[ruda\]\npub fn )(\w+)", _SOURCE, re.MULTILINE)
_ROWS = re.findall(r"^rows!\((\w+)", _SOURCE, re.MULTILINE)


@dataclass(frozen=True)
class Case:
    given: dict = field(default_factory=dict)
    """Each number, and the length of each slice that has not one element for each thread."""
    count: tuple = (3,)
    dim: tuple = (64,)
    tolerance: float = 0
    """For floats, where a device may fuse a product and a sum, or has its own functions."""
    meets_nan: bool = False
    """It takes the words of `x` for floats, and some devices promise nothing of those that are NaN."""


CASES = dict.fromkeys(NAMES, Case({"out": 180})) | dict.fromkeys(_ROWS, Case({"x": 8 * 180, "width": 8, "out": 180}))
CASES |= {
    "saxpy": Case({"a": 1.5, "y": 180}, tolerance=1e-6),
    "functions": Case(tolerance=1e-5),
    "float_classes": Case({"out": 180}, meets_nan=True),
    "doubles": Case(tolerance=1e-13),
    "every_scalar": Case({"a": 200, "b": -300, "c": 2**32 - 5, "d": -(2**40), "e": 7.9, "negate": True, "step": 3}),
    "grid_stride": Case({"x": 1000, "out": 1000}),
    "tree_sum": Case({"x": 170, "out": 3}),
    "test_in_a_loop": Case({"rounds": 3}),
    "transpose": Case(count=(3, 2), dim=(8, 8)),
    "tiled_matmul": Case({"n": 16}, (2, 2), (8, 8), tolerance=1e-5),
    "histogram": Case({"x": 180, "bins": 10}),
    "shared_histogram": Case({"bins": 64}),
    "extremes": Case({"found": 4}),
    "warp_totals": Case({"found": 4}),
    "compare_and_swap": Case({"product": 1}),
}


def _values(random, dtype, length):
    if dtype.kind == "f":
        return (random.standard_normal(length) * 1.5).astype(dtype)
    limits = np.iinfo(dtype)
    values = random.integers(limits.min, limits.max, length, dtype, endpoint=True)
    if length >= 64:
        # One in eight is an edge, but the least is left out, since its quotient by -1 panics.
        edges = np.array([0, 1, 2, limits.max, limits.max - 1, limits.min + 1], dtype)
        values[random.choice(length, length // 8)] = random.choice(edges, length // 8)
    return values


def arguments(signature):
    case, random = CASES[signature.name], np.random.default_rng(zlib.crc32(signature.name.encode()))
    threads, made = np.prod(case.count + case.dim), {}
    for one in signature.parameters:
        if one.kind == "number":
            made[one.name] = one.dtype.scalar_type(case.given[one.name])
        elif one.kind != "shared":
            made[one.name] = _values(random, np.dtype(one.dtype.scalar_type), case.given.get(one.name, threads))
    return made
