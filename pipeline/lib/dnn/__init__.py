"""Layers of neural networks, with the names, arguments and results of `torch.nn.functional`."""

from ._activations import (
    celu,
    elu,
    gelu,
    glu,
    hardsigmoid,
    hardswish,
    hardtanh,
    leaky_relu,
    logsigmoid,
    mish,
    relu,
    relu6,
    selu,
    sigmoid,
    silu,
    softplus,
    softsign,
    tanh,
)
from ._attention import scaled_dot_product_attention
from ._conv import conv1d, conv2d, conv2d_backward
from ._embeddings import embedding, rotary_embedding
from ._linear import linear
from ._losses import cross_entropy, cross_entropy_backward
from ._norms import layer_norm, layer_norm_backward, rms_norm, rms_norm_backward
from ._paged import paged_attention
from ._pooling import adaptive_avg_pool2d, avg_pool2d, max_pool2d
from ._softmax import log_softmax, softmax

__all__ = [
    "adaptive_avg_pool2d",
    "avg_pool2d",
    "celu",
    "conv1d",
    "conv2d",
    "conv2d_backward",
    "cross_entropy",
    "cross_entropy_backward",
    "elu",
    "embedding",
    "gelu",
    "glu",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "layer_norm",
    "layer_norm_backward",
    "leaky_relu",
    "linear",
    "log_softmax",
    "logsigmoid",
    "max_pool2d",
    "mish",
    "paged_attention",
    "relu",
    "relu6",
    "rms_norm",
    "rms_norm_backward",
    "rotary_embedding",
    "scaled_dot_product_attention",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "softsign",
    "tanh",
]
