"""The emulator as the devices `emulator:75`, `emulator:80` and so on, which use host memory in place."""

import contextlib
import dataclasses
import os

import numpy as np

from ruda.backends.base import Backend
from ruda.backends.nvidia import architectures
from ruda.backends.nvidia.kernels import plan
from ruda.core import dtypes
from ruda.core.artifact import CLAIM, FAILURE, FAILURE_WORDS, LOG, LOG_WORDS, Code
from ruda.core.errors import DeviceError
from ruda.core.targets import Matrix, Target
from ruda.driver import table
from ruda.runtime import devices, parameters, reports
from ruda.runtime.device import Program as Loaded
from ruda.runtime.host_memory import HostDevice
from ruda.runtime.layout import layout_of

from .program import Program

ARCHITECTURES = {75: "sm_75", 80: "sm_80", 86: "sm_86", 89: "sm_89", 90: "sm_90a", 100: "sm_100a", 120: "sm_120"}
"""By the device's number."""
_SMALL = tuple(Matrix(dtype, 8, 8, 8) for dtype in (dtypes.F16, dtypes.I8, dtypes.U8))
_LARGE = Matrix(dtypes.F16, 16, 16, 16), Matrix(dtypes.BF16, 16, 8, 16), Matrix(dtypes.I8, 16, 16, 32)
PLAIN = {
    0: {"max_shared_bytes": 16 << 10, "max_threads": 256, "tiles_use_warps": False},
    8: {"max_shared_bytes": 32 << 10, "warp_size": 8, "matrices": _SMALL},
    32: {"max_shared_bytes": 48 << 10, "matrices": _LARGE},
}
"""Devices with none of NVIDIA's own instructions, by the lanes that their tiles' shuffles reach."""
PROCESSORS = 4
"""Two pairs, and few enough that persistent blocks take several programs."""
_BUFFERS = {CLAIM: (dtypes.U32, 1), FAILURE: (dtypes.U64, FAILURE_WORDS), LOG: (dtypes.U64, LOG_WORDS)}


class _EmulatedTarget(Target):
    """To every pass it is the ptx target. Its code is a `Program`."""


class ReportingDevice(HostDevice):
    """It has the buffers in which a GPU's kernels record failures and prints."""

    def __init__(self):
        super().__init__()
        self._buffers = {name: np.zeros(length, dtype.scalar_type) for name, (dtype, length) in _BUFFERS.items()}
        self.claim, self.failure, self.log = (buffer.ctypes.data for buffer in self._buffers.values())

    @contextlib.contextmanager
    def reporting(self, waits):
        try:
            yield
        finally:
            failure = self._collect()
        if failure:
            self.fail(failure, waits)

    def _collect(self):
        """Prints the log, and gives the failure if there was one."""
        claim, record, log = self._buffers.values()
        failure, used = reports.failure(record.tolist()) if record[0] else None, log[: reports.used_words(int(log[0]))]
        words = used.tolist()
        claim[:] = record[:] = used[:] = 0
        if words[0]:
            reports.write_log(words)
        return failure


class Emulator(ReportingDevice):
    def __init__(self, number):
        names = {lanes: f"plain{lanes}" for lanes in PLAIN} | ARCHITECTURES
        if number not in names:
            choices = ", ".join(f"emulator:{number}" for number in names)
            raise DeviceError(f"there is no device emulator:{number}", remedy=f"Choose from: {choices}.")
        super().__init__()
        self.name, self._arch = f"emulator:{number}", names[number]
        self.model = f"an emulated {self._arch}"

    def target(self):
        return "emulator", self._arch, architectures.VERSIONS[-1]

    def load(self, artifact):
        program, given = artifact.code.function, artifact.parameters

        def run(grid, values, views, written, waits):
            values = iter(values)
            addresses = {binding.name: next(values) for binding in given.bindings}
            numbers = [_number(next(values), scalar.dtype) for scalar in given.scalars]
            with self.reporting(waits):
                emulate(program, grid, tensors_of(addresses, views), numbers, list(values))

        return Loaded(run, self, PROCESSORS, dict.fromkeys(given.maps, lambda address, layout: (address, layout)))


def emulate(program, grid, tensors, numbers, maps):
    with np.errstate(all="ignore"):
        program.launch(grid, tensors, numbers, maps).run(PROCESSORS, int(os.environ.get("RUDA_EMULATOR_SEED") or 0))


def _number(value, dtype):
    return (
        np.array(value, dtype.unsigned.scalar_type).view(dtype.scalar_type) if parameters.needs_bits(dtype) else value
    )


def tensors_of(addresses, views):
    """Each buffer's address and layout. The bindings are in the order of the views, and may lack those that repeat."""
    left, found = list(views), []
    if len(addresses.keys() - _BUFFERS.keys()) < len(views):
        left = list({(v.address, v.layout.dtype, v.layout.shape, v.layout.steps): v for v in views}.values())
    for name, address in addresses.items():
        if name in _BUFFERS:
            found.append((address, layout_of(_BUFFERS[name][0], _BUFFERS[name][1:])))
        else:
            view = next(view for view in left if view.address == address)
            found.append((address, view.layout))
            left.remove(view)
    return found


def install():
    real = table.backend

    def plain(arch, version):
        lanes, like = int(arch.removeprefix("plain")), real("ptx").target("sm_75", version)
        return dataclasses.replace(like, arch=arch, **PLAIN[lanes])

    def target(arch, version):
        made = real("ptx").target(arch, version) if arch.startswith("sm_") else plain(arch, version)
        return _EmulatedTarget(**{field.name: getattr(made, field.name) for field in dataclasses.fields(made)})

    def emit(kernel, target):
        if not isinstance(target, _EmulatedTarget):
            return real("ptx").emit(kernel, target)
        # For the limits that the emitters enforce.
        plan(kernel, target)
        return Code(kernel.sym_name.data, "", function=Program(kernel, target))

    def backend(name):
        return (
            Backend(target if name == "emulator" else real(name).target, emit)
            if name in ("emulator", "ptx")
            else real(name)
        )

    table.backend, devices.KINDS["emulator"] = backend, Emulator
