"""Philox4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011)."""

from typing import Any

import numpy as np

from ruda import u32, u64

Words = tuple[Any, Any, Any, Any]

_MULTIPLIERS = u64(0xD2511F53), u64(0xCD9E8D57)
_KEY_STEPS = u32(0x9E3779B9), u32(0xBB67AE85)


def _halves(value: Any) -> tuple[Any, Any]:
    """The low one first."""
    return u32(u64(value)), u32(u64(value) >> 32)


def philox(key: Any, block: Any, stream: Any = 0) -> Words:
    """Four u32, from three integers of 64 bits. Philox's own counter is `block + (stream << 64)`."""
    (a, b), (c, d), (first, second) = _halves(block), _halves(stream), _halves(key)
    for _ in tuple(range(10)):
        (a_low, a_high), (c_low, c_high) = _halves(_MULTIPLIERS[0] * u64(a)), _halves(_MULTIPLIERS[1] * u64(c))
        a, b, c, d = c_high ^ b ^ first, c_low, a_high ^ d ^ second, a_low
        # On the host, `+` would warn as it wraps.
        first, second = np.add(first, _KEY_STEPS[0]), np.add(second, _KEY_STEPS[1])
    return a, b, c, d
