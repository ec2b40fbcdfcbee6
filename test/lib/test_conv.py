"""Convolution and its gradients, against PyTorch and ONNX."""

import numpy as np
import pytest
from samples.conv import assert_like_torch, bf16, f16, f32, f64, onnx_cases, onnx_pads, seeds, torch, whole

import ruda
from ruda.lib import dnn
from ruda.lib.dnn import _conv_products

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")
on_fast_devices = pytest.mark.only("cpu", "cuda")


def check(place, image, filters, dtype=f32, layout="last", backward=True, **options):
    shapes = zip((image, filters, filters[:1]), (layout, layout, "first"), strict=True)
    tensors = [whole(shape, dtype, its_layout, place) for shape, its_layout in shapes]
    return assert_like_torch("conv2d", tensors, backward, **options)


def test_boxes_of_pixels(place):
    check(place, (3, 24, 7, 6), (40, 24, 3, 2), bf16, stride=(2, 1), padding=(1, 2))


@pytest.mark.only("cpu", "cuda", "emulated", "vulkan")
def test_few_channels(place):
    check(place, (2, 3, 9, 16), (16, 3, 3, 3), f16, padding=1)


@pytest.mark.only("cpu", "cuda", "sim", "wgpu")
def test_depthwise(place):
    check(place, (2, 16, 5, 6), (16, 1, 2, 2), padding=1, groups=16)


@on_fast_devices
@pytest.mark.parametrize(
    ("image", "filters", "dtype", "layout", "options"),
    [
        ((2, 34, 8, 9), (6, 17, 2, 4), f64, "view", {"padding": "same", "dilation": (3, 1), "groups": 2}),
        ((2, 32, 5, 5), (16, 32, 1, 1), f32, "first", {"stride": 2, "padding": "valid"}),
        ((2, 16, 7, 9), (24, 2, 1, 2), f16, "last view", {"stride": (1, 3), "groups": 8}),
    ],
)
def test_groups_strides_and_layouts(place, image, filters, dtype, layout, options):
    check(place, image, filters, dtype, layout, **options)


@on_fast_devices
@pytest.mark.parametrize(
    ("image", "filters", "layout", "options"),
    [
        ((32, 6, 5), (16, 32, 1, 1), "last", {}),
        ((1, 16, 40, 23), (16, 16, 13, 2), "last", {"stride": (9, 10), "padding": 4}),
        ((2, 6, 17, 19), (4, 3, 3, 5), "first", {"stride": 2, "padding": (1, 2), "groups": 2}),
        ((2, 1, 20, 70), (1, 1, 5, 5), "first", {"padding": 7, "dilation": 2}),
    ],
)
def test_forward_alone(place, image, filters, layout, options):
    check(place, image, filters, f32, layout, False, **options)


@on_fast_devices
@pytest.mark.parametrize("seed", seeds(2))
def test_random_layers(place, seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def pair(*choices):
        return pick(*choices), pick(*choices)

    groups, size, dilation, padding = pick(1, 1, 2, 9), pair(1, 2, 3), pair(1, 1, 2, 3), pair(0, 1, 3)
    channels, features = pair(1, 2, 5, 16, 21, 72)
    least = np.maximum((np.array(size) - 1) * dilation + 1 - 2 * np.array(padding), 1)
    image = pick(1, 3), groups * channels, *(least + pair(0, 2, 7, 18)).tolist()
    options = {"stride": pair(1, 1, 2, 3), "padding": padding, "dilation": dilation, "groups": groups}
    kind = pick(f16, bf16, f32, f64), pick("first", "last", "view", "last view")
    check(place, image, (groups * features, channels, *size), *kind, **options)


@pytest.mark.only("cuda", "emulated")
@pytest.mark.parametrize("piece", _conv_products._PIECES["wgmma"], ids=str)
def test_each_piece_for_tensor_cores(place, monkeypatch, piece):
    monkeypatch.setattr(_conv_products, "schedule", lambda *_: ((piece[0] // 16, 4, 4, 1, piece[1]), 64))
    check(place, (3, 64, 5, 8), (piece[1] + 8, 64, 2, 1), bf16, backward=False)


@pytest.mark.only("cuda", "emulated")
@pytest.mark.parametrize("size", [1, 2])
def test_the_widest_pieces_of_the_weights_gradient(place, size):
    x, w, grad = (
        whole(shape, f16, "last", place) for shape in ((5, 136, 4, 4), (72, 136, size, 1), (5, 72, 5 - size, 4))
    )
    wanted = torch.nn.grad.conv2d_weight(x.cpu().float(), w.shape, grad.cpu().float())
    assert torch.equal(dnn.conv2d_backward(grad, x, w, output_mask=(False, True, False))[1].cpu().float(), wanted)


@pytest.mark.only("cuda")
@pytest.mark.parametrize("size", [1, 3])
def test_more_programs_than_processors(place, size):
    check(place, (32, 128, 28, 28), (512, 128, size, size), bf16, padding=size // 2)


@pytest.mark.only("cuda")
def test_images_too_far_apart_for_narrow_indexes():
    """A view of two, so that little of the memory is touched."""
    shape, strides = (2, 16, 8, 8), (2**30 + 1024, 1, 128, 16)
    x = torch.empty_strided(shape, strides, dtype=f16, device="cuda").copy_(whole(shape))
    assert_like_torch("conv2d", [x, whole((16, 16, 3, 3), f16, "last", "cuda")], padding=1)
    assert_like_torch("max_pool2d", [x], False, kernel_size=3)


@on_fast_devices
def test_one_spatial_axis(place):
    tensors = [whole(shape, place=place) for shape in ((2, 16, 50), (16, 16, 3), (16,))]
    assert_like_torch("conv1d", tensors, padding="same", dilation=2)
    assert_like_torch("conv1d", [tensors[0][0], *tensors[1:]], False, padding=(2,), dilation=[2])


@on_fast_devices
def test_the_result_is_channels_last_if_the_input_or_the_weight_is(place):
    for formats in ("first", "first"), ("first", "last"), ("last", "first"):
        x, w = (whole((16, 16, 3, 3), f32, layout, place) for layout in formats)
        assert dnn.conv2d(x, w, padding=1).stride() == torch.nn.functional.conv2d(x, w, padding=1).stride()
    assert dnn.conv2d(x.cpu().numpy(), w.cpu().numpy(), padding=1).transpose(0, 2, 3, 1).flags.c_contiguous
    dnn.conv2d(x.requires_grad_(), w, padding=1).relu_()


@on_fast_devices
def test_any_kind_of_array_and_out(client):
    x, w, grad = (whole((16, 16, 3, 3), f32, "last").requires_grad_() for _ in range(3))
    (y := torch.nn.functional.conv2d(x, w, padding=1)).backward(grad)
    grads, images, filters = (client.array(one.detach().flip(2))[:, :, ::-1] for one in (grad, x, w))
    out = client.empty(y.shape, ruda.f32)
    assert dnn.conv2d(images, filters, padding=1, out=out) is out
    np.testing.assert_array_equal(out, y.detach())
    found = dnn.conv2d_backward(
        grads, images, filters, padding=1, output_mask=(True, False, False), out=(out, None, None)
    )
    assert found[0] is out and found[1:] == (None, None)
    np.testing.assert_array_equal(out, x.grad)
    _, for_weight, for_bias = dnn.conv2d_backward(*(one.detach().numpy() for one in (grad, x, w)), padding=1)
    np.testing.assert_array_equal(for_weight, w.grad)
    np.testing.assert_array_equal(for_bias, grad.detach().sum((0, 2, 3)))


@on_fast_devices
def test_a_gradient_that_is_one_number_repeated(place):
    tensors = [whole(shape, f32, "last", place).requires_grad_() for shape in ((2, 3, 4, 5), (4, 3, 1, 2))]
    losses = (module.conv2d(*tensors).sum() for module in (dnn, torch.nn.functional))
    assert all(map(torch.equal, *(torch.autograd.grad(loss, tensors) for loss in losses)))


@pytest.mark.only("cpu", "cuda", "sim")
def test_empty_arrays():
    x, w = np.ones((0, 2, 4, 4), np.float32), np.ones((3, 2, 3, 3), np.float32)
    y = dnn.conv2d(x, w)
    assert y.shape == (0, 3, 2, 2)
    for found, shape in zip(dnn.conv2d_backward(y, x, w), (x.shape, w.shape, (3,)), strict=True):
        assert found.shape == shape and not found.any()
    found = dnn.conv2d(np.ones((1, 0, 4, 4), np.float32), w[:, :0], np.arange(3, dtype=np.float32))
    assert found.tolist() == [[[[value] * 2] * 2 for value in range(3)]]


@on_fast_devices
@pytest.mark.parametrize("channels", [3, 24])
def test_a_nan_reaches_only_the_windows_that_hold_it(place, channels):
    x, w = whole((2, channels, 9, 16), f16, "last", place), whole((16, channels, 3, 3), f16, "last", place)
    x[0, 0, 4, 4] = x[1, -1, -1, -1] = torch.nan
    assert assert_like_torch("conv2d", [x, w], False, padding=1).isnan().sum() == 16 * (9 + 4)


@pytest.mark.only("cuda")
def test_a_graph_captures_every_step():
    grad, x, w = (whole(shape, bf16, place="cuda") for shape in ((2, 20, 4, 4), (2, 20, 8, 8), (20, 20, 1, 1)))
    dnn.conv2d_backward(grad, x, w, 2)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        found = dnn.conv2d_backward(grad, x, w, 2)
    grad += 1
    graph.replay()
    assert all(map(torch.equal, found, dnn.conv2d_backward(grad, x, w, 2)))


@on_fast_devices
def test_onnx_cases():
    cases = list(onnx_cases("conv", "Conv"))
    assert len(cases) >= 6
    for name, attributes, (x, w), (wanted,) in cases:
        before, after = zip(*(pads := onnx_pads(attributes, x.shape[2:])), strict=True)
        x, padding = (x, before) if before == after else (np.pad(x, [(0, 0), (0, 0), *pads]), 0)
        np.testing.assert_allclose(dnn.conv2d(x, w, None, attributes.get("strides", 1), padding), wanted, err_msg=name)


X, W = np.ones((1, 4, 5, 5), np.float32), np.ones((2, 4, 3, 3), np.float32)


@pytest.mark.only("cpu")
@pytest.mark.parametrize(
    ("error", "words", "arguments"),
    [
        (TypeError, "`input` must be f16", {"input": X.astype(int), "weight": W.astype(int)}),
        (TypeError, "`bias` is float64", {"bias": np.ones(2)}),
        (TypeError, "`stride` must be an int or 2", {"stride": 1.5}),
        (ValueError, "must have 3 or 4 axes", {"input": X[0, 0]}),
        (ValueError, "`bias` must have shape", {"bias": W[0, 0, 0]}),
        (ValueError, "has 4 channels, but `weight` takes 2 x 4", {"groups": 2}),
        (ValueError, "`groups` is 0", {"groups": 0}),
        (ValueError, "no taps", {"weight": W[:, :, :0]}),
        (ValueError, "`stride` must be", {"stride": (1, 0)}),
        (ValueError, "`dilation` must be", {"dilation": (1, 1, 1)}),
        (ValueError, "`padding` must be", {"padding": -1}),
        (ValueError, "`padding` is 'full'", {"padding": "full"}),
        (ValueError, "`padding` is 'same'", {"padding": "same", "stride": 2}),
        (ValueError, "a window of 7 does not fit in 5", {"dilation": 3}),
        (ValueError, "`grad_output` must have shape", {"grad_output": X}),
        (ValueError, "`output_mask` and `out`", {"grad_output": X, "output_mask": [True]}),
        (ValueError, "`out` must have None", {"grad_output": X, "output_mask": [0, 1, 1], "out": (X, W, None)}),
    ],
)
def test_a_wrong_argument_is_named(error, words, arguments):
    with pytest.raises(error, match=words):
        (dnn.conv2d_backward if "grad_output" in arguments else dnn.conv2d)(**{"input": X, "weight": W} | arguments)
