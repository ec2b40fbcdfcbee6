"""Ways to negate the least i16 that a compiler may turn into one instruction, each with a use that sees its sign."""

import numpy as np

import ruda
from ruda import i8, i16, i32, i64, u8, u16

FORMS = (
    lambda x: -x,
    abs,
    lambda x: i16(0) - x,
    lambda x: (x >> i16(8)) * i16(-256),
    lambda x: ~x + i16(1),
    lambda x: ~(x - i16(1)),
    lambda x: x // i16(-1),
    lambda x: np.maximum(x, -x),
    lambda x: i16(-i32(x)),
    lambda x: i16(abs(i64(x))),
    lambda x: i16(-u16(x)),
    lambda x: -u16(x) >= u16(32768),
    lambda x: -i32(x) << 16 >> 16,
    lambda x: -i32(u16(x)) << 16 >> 16,
    lambda x: u16(i8(-i64(x))),
    lambda x: i16(-u8(x)) << i16(8) >> i16(8),
)


def negate(x, out):
    i = ruda.position()
    for place in ruda.unroll(range(len(FORMS))):
        out[place, i] = FORMS[place](x[place, i])
