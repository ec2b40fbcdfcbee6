"""ONNX's operator cases, but for those with an option that PyTorch's function lacks."""

import importlib

import numpy as np
import pytest

from ruda.lib import dnn

onnx = pytest.importorskip("onnx")
pytestmark = pytest.mark.large


def attention(q, k, v, mask=None, past_k=None, past_v=None, *, q_num_heads=0, kv_num_heads=0, is_causal=0, scale=None):
    is_flat = q.ndim == 3
    if is_flat:
        counts = q_num_heads, kv_num_heads, kv_num_heads
        q, k, v = (
            x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2) for x, heads in zip((q, k, v), counts, strict=True)
        )
    if past_k is not None:
        if is_causal:
            return None
        k, v = np.concatenate([past_k, k], 2), np.concatenate([past_v, v], 2)
    y = dnn.scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal, scale=scale, enable_gqa=True)
    return y.swapaxes(1, 2).reshape(len(y), y.shape[2], -1) if is_flat else y


def norm(function):
    return lambda x, *parameters, axis=-1, epsilon=1e-5: function(x, x.shape[axis:], *parameters, eps=epsilon)


def loss(x, labels, weight=None, *, reduction=b"mean", ignore_index=-100):
    return dnn.cross_entropy(x, labels, weight, ignore_index=ignore_index, reduction=reduction.decode())


OPERATORS = {
    "Attention": (attention, 45),
    "Softmax": (lambda x, axis=-1: dnn.softmax(x, axis), 7),
    "LogSoftmax": (lambda x, axis=-1: dnn.log_softmax(x, axis), 7),
    "LayerNormalization": (norm(dnn.layer_norm), 19),
    "RMSNormalization": (norm(dnn.rms_norm), 19),
    "SoftmaxCrossEntropyLoss": (loss, 30),
    "RotaryEmbedding": (dnn.rotary_embedding, 8),
    "Gelu": (lambda x, approximate=b"none": dnn.gelu(x, approximate.decode()), 4),
    "LeakyRelu": (lambda x, alpha=0.01: dnn.leaky_relu(x, alpha), 3),
    "Elu": (dnn.elu, 3),
    **{name: (getattr(dnn, name.lower()), 1) for name in ("Relu", "Sigmoid", "Tanh", "Softplus", "HardSwish", "Mish")},
}
"""Each one's function, and how many cases must run."""

LACKED = {"softcap", "left_window_size", "right_window_size", "softmax_precision"}
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2}


@pytest.mark.parametrize("operator", OPERATORS)
def test_cases(operator):
    (function, least), count = OPERATORS[operator], 0
    cases = importlib.import_module("onnx.backend.test.case.node")
    module = "softmax_cross_entropy_loss" if function is loss else operator.lower()
    importlib.import_module(f"{cases.__name__}.{module}")
    for case in cases._NodeTestCases:
        (node, *more), (inputs, outputs) = case.model.graph.node, case.data_sets[0]
        options = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
        if more or node.op_type != operator or LACKED & set(options) or "nonpad_kv_seqlen" in node.input:
            continue
        options.pop("qk_matmul_output_mode", None)
        given = iter(inputs)
        if (found := function(*(next(given) if name else None for name in node.input), **options)) is not None:
            assert found.dtype == outputs[0].dtype, case.name
            tolerance, pair = TOLERANCES.get(found.dtype.name, 2e-5), (found, outputs[0])
            np.testing.assert_allclose(*(one.astype(float) for one in pair), tolerance, tolerance, err_msg=case.name)
            count += 1
    assert count >= least
