"""The limits that docs/limits.md states. A test keeps that page and these numbers the same.

What one target alone lacks is in its `Target`. A number at which a pass only stops trying lives in that pass.
"""

# A kernel's size

OPERATIONS = 1 << 18
STEPS = 1 << 20
INSTRUCTIONS = 1 << 20
RUST_INSTRUCTIONS = 1 << 20
ARGUMENTS = 1 << 16
UNROLLED_ITEMS = 1 << 14
BATCHED_PRODUCTS = 256

# Nesting

BRANCH_DEPTH = 2048
CALL_DEPTH = 200
SYNTAX_DEPTH = 4096
VALUE_DEPTH = 256

# Compile-time values

INT_BITS = 1 << 20
ITEMS = 1 << 22

# IR files

IR_BYTES = 16 << 20
IR_NESTING = 1000
IR_LANES = 1 << 13

# Memory

AXES = 64
TILE_ELEMENTS = 1 << 20
TABLE_BYTES = 64 << 20
LOCAL_BYTES = 256 << 10
CPU_SHARED_BYTES = 1 << 20
CPU_TILE_BYTES = 16 << 20
