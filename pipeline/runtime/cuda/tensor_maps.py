"""Encodes tensor maps. A map is plain data that a launch passes by value, so a captured graph keeps its own copy."""

import ctypes
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ...core.artifact import MAP_BYTES, TensorMap
from ..layout import Layout
from .driver import api

L2_PROMOTION = "128B"
"""How much the cache fetches round each request: "64B", "128B" or "256B", or "" for no more than it asks."""

_KEPT = 1024
"""How many tensors each parameter remembers."""
_STEP_BYTES = 16
"""What the copy engine asks to divide every step."""


def encoder(call: Callable[..., Any], entry: TensorMap) -> Callable[[int, Layout], bytes]:
    """`call` is the device's, which makes its context current."""

    @lru_cache(maxsize=_KEPT)
    def encode(address: int, layout: Layout) -> bytes:
        driver, rank = api(), len(entry.axes)
        # Any step will do along an axis of length 1. One past the whole tensor is the least surprising to the driver.
        beyond = layout.high + -layout.high % _STEP_BYTES
        steps = [layout.steps[axis] if layout.shape[axis] > 1 else beyond for axis in entry.axes[1:]]
        promotion = f"L2_{L2_PROMOTION}" if L2_PROMOTION else "NONE"
        made = call(
            f"describe `{entry.tensor}` to the copy engine",
            driver.cuTensorMapEncodeTiled,
            getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_UINT{8 * layout.dtype.size}"),
            rank,
            address,
            [driver.cuuint64_t(layout.shape[axis]) for axis in entry.axes],
            # The driver refuses a null array, even where it reads none of it.
            [driver.cuuint64_t(step) for step in steps or [beyond]],
            [driver.cuuint32_t(length * step) for length, step in zip(entry.box, entry.steps, strict=True)],
            [driver.cuuint32_t(step) for step in entry.steps],
            driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
            getattr(
                driver.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{f'{entry.swizzle}B' if entry.swizzle else 'NONE'}"
            ),
            getattr(driver.CUtensorMapL2promotion, f"CU_TENSOR_MAP_L2_PROMOTION_{promotion}"),
            driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
        return ctypes.string_at(made.getPtr(), MAP_BYTES)

    return encode
