"""Pooling and its gradients, against PyTorch and ONNX."""

import numpy as np
import pytest
from samples.conv import assert_like_torch, bf16, f16, f32, f64, onnx_cases, onnx_pads, seeds, torch, whole

from ruda.lib import dnn

on_fast_devices = pytest.mark.only("cpu", "cuda")


@pytest.mark.parametrize(
    ("shape", "dtype", "layout", "options"),
    [
        ((2, 16, 6, 7), bf16, "last", {"kernel_size": 2, "padding": 1, "ceil_mode": True, "return_indices": True}),
        ((3, 9, 11), f64, "view", {"kernel_size": (2, 3), "stride": (), "dilation": 2}),
        ((1, 2, 30, 31), f32, "first", {"kernel_size": 13, "stride": (9, 1), "padding": 6, "return_indices": True}),
    ],
)
def test_max_pool(place, shape, dtype, layout, options):
    found = assert_like_torch("max_pool2d", [whole(shape, dtype, layout, place)], **options)
    assert found.is_contiguous(memory_format=torch.channels_last if layout == "last" else torch.contiguous_format)


@on_fast_devices
@pytest.mark.parametrize("return_indices", [False, True])
def test_nan_wins_and_minus_infinity_beats_the_padding(place, return_indices):
    x = whole((2, 16, 6, 7), bf16, "last", place)
    x[x == 2], x[0] = torch.nan, -torch.inf
    assert_like_torch("max_pool2d", [x], kernel_size=2, padding=1, ceil_mode=True, return_indices=return_indices)


@on_fast_devices
def test_the_greatest_of_integers():
    x = np.array([[[-(2**63), 2**62 + 1, 2**62]]])
    assert dnn.max_pool2d(x, (1, 2), padding=(0, 1)).tolist() == [[[-(2**63), 2**62 + 1]]]


@pytest.mark.parametrize(
    ("shape", "dtype", "layout", "options"),
    [
        ((2, 3, 8, 9), f32, "first", {"kernel_size": (3, 2), "stride": 2, "padding": 1, "ceil_mode": True}),
        ((2, 20, 8, 9), f16, "last", {"kernel_size": 3, "padding": 1, "ceil_mode": True, "count_include_pad": False}),
        ((3, 4, 5), f64, "last view", {"kernel_size": (4, 5), "divisor_override": -7}),
    ],
)
def test_avg_pool(place, shape, dtype, layout, options):
    assert_like_torch("avg_pool2d", [whole(shape, dtype, layout, place)], rounds=True, **options)


@pytest.mark.parametrize(
    ("shape", "dtype", "layout", "size"),
    [
        ((3, 72, 7, 7), bf16, "last", 1),
        ((2, 3, 70, 90), f32, "view", (1, 1)),
        ((2, 3, 12, 5), f32, "first", (4, None)),
        ((4, 10, 3), f64, "first", (7, 5)),
    ],
)
def test_adaptive_avg_pool(place, shape, dtype, layout, size):
    assert_like_torch("adaptive_avg_pool2d", [whole(shape, dtype, layout, place)], rounds=True, output_size=size)


@on_fast_devices
@pytest.mark.parametrize("seed", seeds(2))
def test_random_windows(place, seed):
    rng = np.random.default_rng(seed)
    size, stride, (ceil_mode, flag) = rng.integers(1, 6, 2), rng.integers(1, 5, 2), rng.integers(2, size=2).tolist()
    shape = (*rng.choice([1, 3, 24], 2).tolist(), *(size + rng.integers(12, size=2)).tolist())
    x = whole(shape, [f16, bf16, f32, f64][seed % 4], rng.choice(["first", "last", "view", "last view"]), place, 9)
    options = {"kernel_size": size.tolist(), "stride": stride.tolist(), "padding": rng.integers(size // 2 + 1).tolist()}
    options["ceil_mode"] = bool(ceil_mode)
    assert_like_torch("max_pool2d", [x], **options, return_indices=bool(flag))
    assert_like_torch("avg_pool2d", [x], rounds=True, **options, count_include_pad=bool(flag))
    assert_like_torch("adaptive_avg_pool2d", [x], rounds=True, output_size=size.tolist())


@pytest.mark.only("cpu")
def test_empty_arrays_and_out():
    x = np.arange(24, dtype=np.float32).reshape(2, 1, 3, 4)
    assert dnn.max_pool2d(x[:0], 2).shape == dnn.avg_pool2d(x[:0], 2).shape == (0, 1, 1, 2)
    assert dnn.adaptive_avg_pool2d(x[:0], 1).shape == (0, 1, 1, 1)
    assert dnn.adaptive_avg_pool2d(x, (0, 2)).shape == (2, 1, 0, 2)
    out = np.empty((2, 1, 1, 2), np.float32), np.empty((2, 1, 1, 2), np.int32)
    dnn.max_pool2d(x, 2, return_indices=True, out=out)
    assert out[0].ravel().tolist() == [5, 7, 17, 19] and out[1].ravel().tolist() == [5, 7, 5, 7]


def pool_like_onnx(operator, attributes, x, count):
    """None where PyTorch has no such pooling. A 1-D case has one row."""
    if operator == "GlobalAveragePool":
        return [dnn.adaptive_avg_pool2d(x, 1)]
    rank, pads = x.ndim - 2, onnx_pads(attributes, x.shape[2:])
    size, stride, dilation = (
        [1, *attributes.get(key, [1] * rank)][-2:] for key in ("kernel_shape", "strides", "dilations")
    )
    is_max, counts_padding = operator == "MaxPool", bool(attributes.get("count_include_pad"))
    padding = [0, *(before for before, _ in pads)][-2:]
    if rank > 2 or attributes.get("storage_order") or (not is_max and dilation != [1, 1]):
        return None
    if any(before != after or 2 * before > taps for (before, after), taps in zip(pads, size[-rank:], strict=True)):
        if count > 1 or not (is_max or counts_padding):
            return None
        x, padding = np.pad(x, [(0, 0), (0, 0), *pads], constant_values=-np.inf if is_max else 0), 0
    x, ceil_mode = x[:, :, None] if rank == 1 else x, attributes.get("ceil_mode", 0)
    if not is_max:
        return [dnn.avg_pool2d(x, size, stride, padding, ceil_mode, counts_padding)]
    found = dnn.max_pool2d(x, size, stride, padding, dilation, ceil_mode, count > 1)
    return found if count > 1 else [found]


@on_fast_devices
@pytest.mark.parametrize(("operator", "least"), [("MaxPool", 14), ("AveragePool", 10), ("GlobalAveragePool", 2)])
def test_onnx_cases(operator, least):
    checked = 0
    for name, attributes, (x,), outputs in onnx_cases(operator.lower(), operator):
        if results := pool_like_onnx(operator, attributes, x, len(outputs)):
            for found, wanted in zip(results, outputs, strict=True):
                np.testing.assert_allclose(found[:, :, 0] if x.ndim == 3 else found, wanted, 1e-3, 1e-6, err_msg=name)
            checked += 1
    assert checked >= least


X = np.ones((1, 4, 5, 5), np.float32)


@pytest.mark.only("cpu")
@pytest.mark.parametrize(
    ("error", "words", "name", "arguments"),
    [
        (TypeError, "`input` must be f16", "avg_pool2d", (X.astype(int), 2)),
        (TypeError, "`input` must be f16", "max_pool2d", (X.astype(complex), 2)),
        (ValueError, "`input` must have shape", "max_pool2d", (X[0, 0], 2)),
        (ValueError, "H and W positive", "adaptive_avg_pool2d", (X[:, :, :0], 1)),
        (ValueError, "`kernel_size` must be", "max_pool2d", (X, 0)),
        (ValueError, "at most half", "max_pool2d", (X, 3, 1, 2)),
        (ValueError, "a window of 6 does not fit", "avg_pool2d", (X, 6)),
        (ValueError, "`divisor_override`", "avg_pool2d", (X, 2, 2, 0, False, True, 0)),
        (ValueError, "`output_size` must be", "adaptive_avg_pool2d", (X, (1, 2, 3))),
    ],
)
def test_a_wrong_argument_is_named(error, words, name, arguments):
    with pytest.raises(error, match=words):
        getattr(dnn, name)(*arguments)
