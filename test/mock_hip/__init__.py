"""A stand-in for libamdhip64, underneath the real hip-python. It runs no kernel: a test says what a launch does.

It shares the memory and the timeline of the mock of CUDA, since HIP promises the same order.
"""

import atexit
import ctypes
import os
import subprocess

from ruda.runtime.hip import hiprtc

from .runtime import FUNCTIONS, Runtime


def install(folder):
    """hip-python finds it by its name, or from version 10 under ROCM_PATH. The real hiprtc lies beside it."""
    (folder / "lib").mkdir()
    (folder / "lib/libhiprtc.so").symlink_to(hiprtc.library().path)
    os.environ["ROCM_PATH"], path, source = str(folder), folder / "lib/libamdhip64.so", ""
    for name, count in FUNCTIONS.items():
        parameters, arguments = (", ".join(f"{kind}a{n}" for n in range(count)) for kind in ("long ", ""))
        source += f"int (*to_{name})({parameters}); int {name}({parameters}) {{ return to_{name}({arguments}); }}\n"
    command = ["cc", "-shared", "-fPIC", "-Wl,-soname,libamdhip64.so", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    runtime, library = Runtime(), ctypes.CDLL(path)
    # Ruda waits for its devices at exit, when pytest has let go of its fixtures.
    atexit.register(lambda: runtime)
    for name in FUNCTIONS:
        ctypes.c_void_p.in_dll(library, f"to_{name}").value = runtime.callback(name)
    return runtime
