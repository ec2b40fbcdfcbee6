"""A stand-in for libcuda, underneath the real cuda-python. It runs no kernel: a test says what a launch does.

Once loaded it is the process's driver, so test_mock_gpus.py runs its cases in a process of their own.
"""

import atexit
import ctypes
import subprocess

from .driver import Driver

SHIM = """
int (*find)(const char *, void **);
int cuGetProcAddress_v2(const char *name, void **function, int version, unsigned long flags, int *status) {
    return find(name, function);
}
"""


def install(folder):
    library = folder / "libcuda.so.1"
    command = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=SHIM, text=True, check=True)
    driver = Driver()
    # Ruda waits for its devices at exit, when pytest has let go of its fixtures.
    atexit.register(lambda: driver)
    driver.callbacks.append(finder := ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_uint64)(driver.find))
    ctypes.c_void_p.in_dll(ctypes.CDLL(library), "find").value = ctypes.cast(finder, ctypes.c_void_p).value
    return driver
