"""Products of boxes with several axes, which a reshape makes matrices of."""

import numpy as np
import pytest
from samples.tiles import Placed, assert_equal, exact, whole, window

import ruda
from ruda import tile


@ruda.kernel
def mix_channels(x, w, out, shift, step: ruda.Const):
    (image, row, column, feature), (n, h, width, k) = out.origin, out.shape
    acc = tile.zeros((n * h * width, k), ruda.f32)
    for c in range(0, x.shape[3], 32):
        box = tile.load(x, (image, row * step + shift, column * step - 1, c), (n, h * step, width * step, 32))
        acc += box[:, ::step, ::step].reshape(-1, 32) @ tile.load(w, (c, feature), (32, k))
    out.store(acc.reshape(out.shape))


@pytest.mark.parametrize(
    ("box", "step", "dtype"),
    [
        ((8, 4, 4), 2, ruda.f16),
        ((1, 2, 32), 1, ruda.bf16),
        ((3, 5, 7), 3, ruda.f16),
        ((1, 1, 128), 3, ruda.f16),
        ((32, 2, 1), 9, ruda.f16),
        ((4, 4, 4), 2, ruda.f32),
    ],
)
def test_pixels_as_rows(box, step, dtype):
    lengths = box[0] + 1, box[1] + 1, 2 * box[2] - 1
    x, w = whole(lengths[0], lengths[1] * step, lengths[2] * step, 72, dtype=dtype), whole(72, 72, dtype=dtype)
    out = Placed(np.ones((*lengths, 72), dtype))
    mix_channels(Placed(x).tensor, Placed(w).tensor, ruda.partition(out.tensor, (*box, 64)), 1, step)
    assert_equal(out.numpy(), (window(exact(x), (0, 1, -1, 0), x.shape)[:, ::step, ::step] @ exact(w)).astype(dtype))


def test_pixels_for_three_groups_of_warps():
    x, w, out = whole(3, 8, 8, 32, dtype=ruda.f16), whole(32, 256, dtype=ruda.f16), np.ones((3, 8, 8, 256), ruda.f16)
    mix_channels(x, w, ruda.partition(out, out.shape), 0, 1)
    assert_equal(out, window(exact(x), (0, 0, -1, 0), x.shape) @ exact(w))


@ruda.kernel
def over_pixels(x, y, out, order: ruda.Const):
    (row, column), (m, n) = out.origin, out.shape
    acc = tile.zeros((m, n), ruda.f32)
    for at in range(0, x.shape[0], 4):
        left = tile.load(x, (at, 0, row), (4, 8, m)).transpose(order).reshape(-1, m)
        acc += left.T @ tile.load(y, (at, -1, column), (4, 16, n))[:, ::2].transpose(order).reshape(-1, n)
    out.store(acc)


@pytest.mark.parametrize(("order", "n"), [((0, 1, 2), 64), ((1, 0, 2), 128)])
def test_pixels_as_the_axis_that_is_summed(order, n):
    x, y, out = whole(10, 7, 120, dtype=ruda.f16), whole(10, 14, 136, dtype=ruda.f16), np.ones((120, 136), ruda.f32)
    over_pixels(x, y, ruda.partition(out, (64, n)), order)
    assert_equal(out, np.einsum("ijm,ijn->mn", exact(x), window(exact(y), (0, -1, 0), y.shape)[:, ::2]))


@ruda.kernel
def flattened(x, w, out, order: ruda.Const):
    out.store(tile.load(x, (0, 0, 0), (64, 3, 16)).transpose(order).reshape(64, 48) @ tile.load(w, (0, 0), (48, 32)))


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
def test_adjacent_elements_merged_with_others(order):
    x, w, out = whole(64, 3, 16, dtype=ruda.f16), whole(48, 32, dtype=ruda.f16), np.ones((64, 32), ruda.f32)
    flattened(x, w, ruda.partition(out, (64, 32)), order)
    assert_equal(out, exact(x).transpose(order).reshape(64, 48) @ exact(w))
