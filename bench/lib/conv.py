"""Convolution and pooling on an NVIDIA GPU, in bf16, beside cuDNN with its fastest algorithm for each layer."""

from functools import partial

import torch
from torch.nn import functional

from ruda.lib import dnn

from .. import gpu
from ..harness import Benchmark
from .timing import Shapes, check, in_turn, race

hardware = gpu.hardware

DEVICE, BATCH, TOLERANCE = "cuda", 128, 2**-6
LAST, FIRST = torch.channels_last, torch.contiguous_format


def _resnet_50():
    """(side, channels, features, size, stride) of each distinct layer. As in torchvision, the 3 x 3 ones stride."""
    yield 224, 3, 64, 7, 2
    side, channels = 56, 64
    for width, stride in (64, 1), (128, 2), (256, 2), (512, 2):
        yield from ((side, channels, width, 1, 1), (side, width, width, 3, stride))
        yield side, channels, 4 * width, 1, stride
        side, channels = side // stride, 4 * width
        yield from ((side, width, channels, 1, 1), (side, channels, width, 1, 1), (side, width, width, 3, 1))


RESNET = list(dict.fromkeys(_resnet_50()))
SOME = [(56, 64, 64, 3, 1), (56, 256, 64, 1, 1), (56, 128, 128, 3, 2), (14, 256, 256, 3, 1), (14, 256, 1024, 1, 1)]
DEPTHWISE = [(56, 144, 144, 3, 1), (112, 96, 96, 3, 2), (14, 384, 384, 7, 1)]


def _random(*shape, memory_format):
    return torch.randn(shape, device=DEVICE, dtype=torch.bfloat16).contiguous(memory_format=memory_format)


def _race(ours, peer, *tensors, **amounts):
    """Both sides go round the same copies, which are more than the cache holds."""
    following = in_turn(lambda *copies: copies, *tensors)
    return race(lambda: ours(*following()), lambda: peer(*following()), **amounts)


def layer(side, channels, features, size, stride, memory_format=LAST, depthwise=False):
    """Its input, its weight, its options, and the operations of one pass."""
    torch.backends.cudnn.benchmark, groups = True, channels if depthwise else 1
    x = _random(BATCH, channels, side, side, memory_format=memory_format)
    w = _random(features, channels // groups, size, size, memory_format=memory_format)
    options = {"stride": stride, "padding": size // 2, "groups": groups}
    return x, w, options, 2 * BATCH * (side // stride) ** 2 * w.numel()


def forward(*sizes, **kind):
    x, w, options, operations = layer(*sizes, **kind)
    ours, peer = (partial(function, weight=w, **options) for function in (dnn.conv2d, functional.conv2d))
    check(found := ours(x), expected := peer(x), TOLERANCE)
    assert found.stride() == expected.stride()
    return _race(ours, peer, x, operations=operations)


def backward(place, *sizes, **kind):
    x, w, options, operations = layer(*sizes, **kind)
    grad, mask = torch.randn_like(functional.conv2d(x, w, **options)), [one == place for one in range(3)]
    sides = [options["stride"]] * 2, [options["padding"]] * 2, [1, 1], False, [0, 0], options["groups"]

    def ours(grad, x):
        return dnn.conv2d_backward(grad, x, w, **options, output_mask=mask)[place]

    def peer(grad, x):
        return torch.ops.aten.convolution_backward(grad, x, w, None, *sides, mask)[place]

    check(ours(grad, x), peer(grad, x), 2 * TOLERANCE)
    return _race(ours, peer, grad, x, operations=operations)


def pool(name, side, channels, memory_format, *arguments):
    x = _random(BATCH, channels, side, side, memory_format=memory_format)
    ours, peer = (lambda x, module=module: getattr(module, name)(x, *arguments) for module in (dnn, functional))
    check(found := ours(x), peer(x), TOLERANCE)
    return _race(ours, peer, x, bytes_moved=x.nbytes + found.nbytes)


def _layers(name, prepare, layers, goal=0):
    rows = {"{0}x{0} {1}>{2} {3}x{3}/{4}".format(*sizes): partial(prepare, *sizes) for sizes in layers}
    return Shapes(name, "cuDNN", rows, goal)


BENCHMARKS = [
    _layers("conv-resnet", forward, RESNET, 0.7),
    _layers("conv-nchw", partial(forward, memory_format=FIRST), [RESNET[0], *SOME]),
    _layers("conv-input-gradient", partial(backward, 0), SOME),
    _layers("conv-weight-gradient", partial(backward, 1), [RESNET[0], *SOME]),
    _layers("depthwise", partial(forward, depthwise=True), DEPTHWISE),
    _layers("depthwise-nchw", partial(forward, depthwise=True, memory_format=FIRST), DEPTHWISE),
    _layers("depthwise-weight-gradient", partial(backward, 1, depthwise=True), DEPTHWISE),
    *(
        Benchmark(f"{label}{suffix}", "PyTorch", partial(pool, name, side, channels, memory_format, *arguments))
        for label, name, side, channels, *arguments in [
            ("max-pool", "max_pool2d", 112, 64, 3, 2, 1),
            ("avg-pool", "avg_pool2d", 56, 128, 2),
            ("global-pool", "adaptive_avg_pool2d", 7, 2048, 1),
        ]
        for suffix, memory_format in (("", LAST), ("-nchw", FIRST))
    ),
]
