"""The limits that docs/limits.md states. A test keeps that page and these numbers the same.

What one target alone lacks is in its `Target`. A number at which a pass only stops trying lives in that pass.
"""

# Unrolling and inlining

UNROLLED_ITEMS = 1 << 14
CALL_DEPTH = 200
BATCHED_PRODUCTS = 256

# Compile-time values

INT_BITS = 1 << 16

# Memory

TILE_ELEMENTS = 1 << 20
LOCAL_BYTES = 256 << 10
CPU_SHARED_BYTES = 1 << 20
CPU_TILE_BYTES = 16 << 20
