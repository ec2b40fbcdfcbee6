"""Whether tensors share memory, exactly: interleaved views do not."""

from functools import lru_cache

import numpy as np

from .layout import Layout, array_at
from .tracing import never_traced

_ORIGIN = 1 << 60
"""Only distances matter, so the arrays that NumPy's solver sees lie at a made-up address."""


@lru_cache(maxsize=4096)
@never_traced
def overlap(first: Layout, second: Layout, distance: int) -> bool:
    """Whether a byte belongs to both, when `second` starts `distance` bytes after `first`."""
    if not (first.size and second.size and first.low < distance + second.high and distance + second.low < first.high):
        return False
    return bool(np.shares_memory(array_at(_ORIGIN, first), array_at(_ORIGIN + distance, second)))


@lru_cache(maxsize=4096)
def overlaps_itself(layout: Layout) -> bool:
    if layout.is_nested:
        return False
    # Two indexes that meet first differ on some axis, and still meet when moved so that the lesser is 0 there.
    for axis, (length, step) in enumerate(zip(layout.shape, layout.steps, strict=True)):
        rest = layout.shape[axis + 1 :]
        head = Layout(layout.dtype, rest, layout.steps[axis + 1 :])
        tail = Layout(layout.dtype, (length - 1, *rest), layout.steps[axis:])
        if overlap(head, tail, step):
            return True
    return False
