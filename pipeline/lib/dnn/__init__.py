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
from ._embeddings import embedding, rotary_embedding
from ._linear import linear
from ._losses import cross_entropy, cross_entropy_backward
from ._norms import layer_norm, layer_norm_backward, rms_norm, rms_norm_backward
from ._paged import paged_attention
from ._softmax import log_softmax, softmax

__all__ = [
    "celu",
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
