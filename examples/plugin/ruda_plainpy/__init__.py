"""Compiles kernels to plain Python, which a debugger can step through: the target and the device `plainpy`."""

import ruda
from ruda import ext

INTEGERS = ruda.i8, ruda.i16, ruda.i32, ruda.i64, ruda.u8, ruda.u16, ruda.u32, ruda.u64


def register() -> None:
    """Every process that launches a kernel calls this, so it names its parts and imports none of them."""
    ext.register_dialect("plainpy = ruda_plainpy.dialect:PLAINPY")
    ext.register_pass("fuse-clamp = ruda_plainpy.clamp:FuseClamp")
    native = {"min": INTEGERS, "max": INTEGERS}
    ext.register_backend("plainpy", "ruda_plainpy.backend:emit", passes=["fuse-clamp"], native=native)
    ext.register_device("plainpy", "ruda_plainpy.device:PlainPython")
