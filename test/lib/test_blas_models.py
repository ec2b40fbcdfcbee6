"""The products that language models need: grouped, scaled, and with weights of four bits."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from samples.blas import check, random, wide

import ruda
from ruda.lib import blas

FP8_SUMS = 2**-9
"""Tensor cores add a step's 8-bit floats with some 13 bits."""


def spans(ends):
    return [slice(*pair) for pair in itertools.pairwise([0, *ends])]


@pytest.mark.parametrize(
    "ends, rows, dtype",
    [
        ([3, 3, 40, 41], 45, "bfloat16"),
        ([0, 0, 0], 5, "bfloat16"),
        ([150, 151, 400], 400, "bfloat16"),
        (list(range(1, 41)), 40, "float32"),
        ([], 4, "float32"),
    ],
)
def test_groups_of_rows(ends, rows, dtype):
    a, b = random((rows, 72), dtype), random((len(ends), 75, 72), dtype).mT
    found = blas.grouped_mm(a, b, offs=np.array(ends, np.int32))
    for matrix, span in zip(b, spans(ends), strict=True):
        check(found[span], a[span], matrix)
    assert found.shape == (rows, 75) and found.dtype == dtype and not wide(found[max(ends, default=0) :]).any()


def test_groups_along_k_see_nothing_of_their_neighbours():
    ends, a, b = [5, 5, 90], random((99, 40), "bfloat16").T, random((99, 48), "bfloat16")
    a[:, 90:] = b[90:] = np.nan
    found = blas.grouped_mm(a, b, offs=np.array(ends), out_dtype=np.float32)
    for matrix, span in zip(found, spans(ends), strict=True):
        check(matrix, a[:, span], b[span])


@pytest.mark.only("cpu", "cuda")
@pytest.mark.parametrize("ranks", [(2, 3), (3, 2), (2, 2), (3, 3)], ids=str)
def test_groups_and_their_gradients_are_pytorchs(torch, place, ranks):
    shapes = (3, 32, 48)[-ranks[0] :], (3, 48, 32)[-ranks[1] :]
    ends = None if ranks == (3, 3) else torch.tensor([8, 16, 48 if ranks == (2, 2) else 32], dtype=torch.int32)
    results = []
    for function, where in (blas.grouped_mm, place), (torch._grouped_mm, "cpu"):
        a, b = (torch.tensor(random(shape), device=where, requires_grad=True) for shape in shapes)
        found = function(a, b, offs=None if ends is None else ends.to(where))
        weights = torch.tensor(random(tuple(found.shape)), device=where)
        results.append([one.cpu() for one in (found, *torch.autograd.grad(found, (a, b), weights))])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.only("cpu", "cuda", "sim")
@pytest.mark.parametrize("ends", [[9, 4], [4, 99], [-1, 4]], ids=str)
def test_bad_offsets_are_reported(ends):
    for right in (2, 16, 16), (16, 16):
        with pytest.raises(AssertionError, match="`offs` must not decrease"):
            blas.grouped_mm(random((16, 16)), random(right), offs=np.array(ends, np.int32))
            ruda.sync()


@pytest.mark.only("cpu", "cuda")
def test_a_graph_follows_the_offsets(client):
    a, b, ends = random((40, 72)), random((2, 72, 75)), client.array(np.array([1, 2], np.int32))
    on_device = client.array(a), client.array(b)
    with client.capture() as graph:
        found = blas.grouped_mm(*on_device, offs=ends)
    ends[...] = [25, 40]
    graph.replay()
    check(found.numpy()[25:], a[25:], b[1])


def spread(scales, block, shape):
    return wide(scales).repeat(block[0], 0).repeat(block[1], 1)[: shape[0], : shape[1]]


@pytest.mark.parametrize(
    "m, of_a, of_b, dtypes",
    [
        (70, (1, 128), (128, 128), ("float8_e4m3fn",) * 2),
        (70, (1, 512), (512, 1), ("float8_e4m3fn",) * 2),
        (1, (512, 512), (512, 512), ("float8_e4m3fn",) * 2),
        (1, (1, 32), (32, 1), ("float8_e5m2",) * 2),
        (70, (4, 512), (64, 16), ("float8_e4m3fn", "float8_e5m2")),
        (70, (1, 512), (512, 1), ("int8", "int8")),
        (70, (1, 128), (128, 128), ("int8", "int8")),
    ],
    ids=str,
)
def test_scaled(m, of_a, of_b, dtypes):
    a, b, bias = random((m, 272), dtypes[0]), random((136, 272), dtypes[1]).T, random(136, "bfloat16")
    scales = [random(tuple(map(ruda.cdiv, x.shape, block))) for x, block in ((a, of_a), (b, of_b))]
    found = blas.scaled_mm(a, b, *scales, bias=bias)
    assert found.dtype == ruda.bf16
    left, right = (
        wide(x) * spread(s, block, x.shape) for x, s, block in zip((a, b), scales, (of_a, of_b), strict=True)
    )
    check(found, left, right, FP8_SUMS, wide(bias))


@pytest.mark.only("cpu", "cuda")
def test_scaled_by_numbers_on_pytorchs_tensors(torch, place):
    a, b = (torch.tensor(random(shape), device=place).to(torch.float8_e4m3fn) for shape in ((300, 512), (512, 272)))
    half = torch.tensor(0.5, device=place)
    found = blas.scaled_mm(a, b, half, 3, out_dtype=torch.float32, use_fast_accum=True)
    check(found.cpu().numpy(), 1.5 * a.float().cpu().numpy(), b.float().cpu().numpy(), 4 * FP8_SUMS)
    assert not blas.scaled_mm(a[:, :0], b[:0], half, half).any()


@pytest.mark.parametrize(
    "batch, k, group, dtype, zeros",
    [
        ((5,), 256, 128, "bfloat16", None),
        ((), 4160, 64, "bfloat16", "uint8"),
        ((1,), 96, 128, "float32", None),
        ((), 1100, 32, "float16", "uint8"),
        ((2, 20), 77, 128, "float32", "float32"),
        ((300,), 300, 64, "bfloat16", "uint8"),
        ((100,), 512, 64, "float16", None),
        ((0,), 64, 32, "float16", None),
    ],
    ids=str,
)
def test_int4(batch, k, group, dtype, zeros):
    x, packed, bias = random((*batch, k), dtype), random((70, ruda.cdiv(k, 2)), "uint8"), random(70, dtype)
    scales = random((70, ruda.cdiv(k, group)), dtype)
    offsets = zeros and (abs(random(scales.shape)) * 5).astype(zeros)
    digits = np.stack([packed & 15, packed >> 4], -1).reshape(70, -1)[:, :k]
    digits = digits - (spread(offsets, (1, group), digits.shape) if zeros else 8.0)
    weights = digits * spread(scales, (1, group), digits.shape)
    found = blas.int4_mm(x, packed, scales, offsets, group_size=group, bias=bias)
    assert found.dtype == dtype
    # Each weight may be rounded to the dtype.
    check(found, x, weights.T, 2 * float(ml_dtypes.finfo(dtype).eps), wide(bias))


@pytest.mark.only("cpu")
def test_mistakes_are_named():
    a, b, ends, packed = random((4, 96)), random((2, 96, 4)), np.array([1, 4]), random((4, 48), "uint8")
    for error, text, work in [
        (ValueError, "may mean groups of 48", lambda: blas.int4_mm(a, packed, random((4, 2)))),
        (ValueError, "`group_size` is 48", lambda: blas.int4_mm(a, packed, random((4, 2)), group_size=48)),
        (ValueError, "`offs` is needed", lambda: blas.grouped_mm(a, b)),
        (ValueError, "numbers of groups", lambda: blas.grouped_mm(a, b, offs=ends[:1])),
        (TypeError, "`offs` must be a vector of integers", lambda: blas.grouped_mm(a, b, offs=ends / 1)),
        (TypeError, "bias", lambda: blas.grouped_mm(a, b, offs=ends, bias=a[0])),
        (ValueError, "`scale_a` has 5 entries", lambda: blas.scaled_mm(a, b[0], random((4, 5)), 1)),
        (ValueError, "`scale_b` must be a number or a matrix", lambda: blas.scaled_mm(a, b[0], 1, random(4))),
        (TypeError, "up to 32 bits", lambda: blas.scaled_mm(wide(a), b[0], 1, 1)),
        (ValueError, "`weight` must be", lambda: blas.int4_mm(a[:, :90], packed, random((4, 3)))),
        (ValueError, "`zeros`", lambda: blas.int4_mm(a, packed, random((4, 3)), random((4, 1)))),
    ]:
        with pytest.raises(error, match=text):
            work()
