"""Quotients, roots and fused sums are correctly rounded, from approximations as poor as Vulkan allows."""

import numpy as np
import pytest

from ruda.core.dtypes import F32, F64
from ruda.core.scalars import ROWS
from ruda.core.scalars.arrays import ArrayOps


class Rough(ArrayOps):
    def __init__(self, fuses):
        self.fuses, self.rng = fuses, np.random.default_rng(0)

    def apply(self, name, *operands, to=None):
        if name in ("rcp_approx", "rsqrt_approx"):
            exact = ROWS[name].evaluate([operands[0].raw], [F32], F32)
            return self.array((exact.view(np.int32) + self.rng.integers(-2, 3, exact.shape, np.int32)).view("f4"), F32)
        if name == "mul_add" and not self.fuses:
            return operands[0] * operands[1] + operands[2]
        return super().apply("near_fma" if name == "fma" and not self.fuses else name, *operands, to=to)


@pytest.mark.parametrize("fuses", [True, False])
@pytest.mark.parametrize("name", ["div", "sqrt", "fma"])
def test_results_are_correctly_rounded(name, fuses):
    ops, row, rng = Rough(fuses), ROWS[name], np.random.default_rng(1)
    values = (2.0 ** rng.uniform(-30, 30, (row.arity, 100_000))).astype(np.float32)
    # Exact results, which a missed rounding would show at once, and sums that cancel.
    values[:, :1000] = rng.integers(1, 40, (row.arity, 1000))
    if name == "fma":
        values[2, ::2] = -values[0, ::2] * values[1, ::2]
    got = row.expand(ops, *(ops.array(value, F32) for value in values)).raw
    np.testing.assert_array_equal(got, row.evaluate(values, [F32] * row.arity, F32))


@pytest.mark.parametrize("name", ["trunc", "rint"])
def test_whole_numbers_come_from_floor_and_ceil(name):
    rng, halves = np.random.default_rng(2), np.arange(9) / 2 + np.array([[0], [2**24], [2**51], [2**52 - 2]])
    sizes = [0, np.inf, 1e-300, *np.nextafter(0.5, [0, 1]), *halves.flat, *2.0 ** rng.uniform(-3, 60, 1000)]
    values, ops = np.outer([1, -1], sizes), ArrayOps()
    got = ROWS[name].expand(ops, ops.array(values, F64)).raw
    assert got.tobytes() == getattr(np, name)(values).tobytes()
