"""The primitives on ONNX's operator cases."""

import importlib

import numpy as np
import pytest

from ruda.lib import prim


def reduction_like_onnx(function, identity):
    def run(x, axes=(), keepdims=1, noop_with_empty_axes=0):
        axes = tuple(np.ravel(axes).tolist()) or (() if noop_with_empty_axes else None)
        return [
            function(
                x,
                axes,
                keepdims=bool(keepdims),
                initial=None if x.size else identity > 0 if x.dtype == bool else identity,
            )
        ]

    return run


def place_like_onnx(function):
    def run(x, axis=0, keepdims=1, select_last_index=0):
        found = function(np.flip(x, axis) if select_last_index else x, axis, keepdims=bool(keepdims))
        return [x.shape[axis] - 1 - found if select_last_index else found]

    return run


def cumsum_like_onnx(x, axis, exclusive=0, reverse=0):
    turned = (lambda one: np.flip(one, axis)) if reverse else np.asarray
    return [turned(prim.cumsum(turned(x), int(axis), x.dtype)) - x * exclusive]


ONNX = {
    "ReduceSum": reduction_like_onnx(prim.sum, 0),
    "ReduceMax": reduction_like_onnx(prim.max, -np.inf),
    "ReduceMin": reduction_like_onnx(prim.min, np.inf),
    "ArgMax": place_like_onnx(prim.argmax),
    "ArgMin": place_like_onnx(prim.argmin),
    "CumSum": cumsum_like_onnx,
    "TopK": lambda x, k, axis=-1, largest=1, sorted=1: prim.topk(x, k.item(), axis, largest, sorted),
    "Compress": lambda x, condition, axis=None: [prim.compress(condition, x, axis)],
}


@pytest.mark.only("cpu", "cuda", "hip")
@pytest.mark.filterwarnings("ignore::RuntimeWarning:onnx")
@pytest.mark.parametrize("operator", ONNX)
def test_onnx_cases(operator):
    onnx, cases = pytest.importorskip("onnx"), pytest.importorskip("onnx.backend.test.case.node")
    # Importing it adds its cases, in far less time than collecting all operators' would take.
    importlib.import_module(f"{cases.__name__}.{operator.lower()}")
    chosen = [case for case in cases._NodeTestCases if [node.op_type for node in case.model.graph.node] == [operator]]
    assert len(chosen) >= 4
    for case in chosen:
        attributes = {one.name: onnx.helper.get_attribute_value(one) for one in case.model.graph.node[0].attribute}
        for inputs, outputs in case.data_sets:
            for found, expected in zip(ONNX[operator](*inputs, **attributes), outputs, strict=True):
                np.testing.assert_allclose(found, expected, 1e-6, 1e-5, err_msg=case.name, strict=True)
