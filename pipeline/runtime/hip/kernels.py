"""A kernel that is loaded on an AMD GPU, and its launches."""

import ctypes
from typing import Any

from ...core.artifact import Artifact
from ...core.errors import LaunchError
from ...core.specialization import GRID_LIMIT
from ..gpu.kernels import Loaded
from ..gpu.records import Records
from ..gpu.streams import Streams
from .context import HipContext
from .driver import checked

_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 3
"""HIP_LAUNCH_PARAM_*, with which a launch passes its parameters as one struct."""

_IMAGES: list[bytes | None] = []
"""The runtime may read a code object for as long as its module lives."""


class HipKernel(Loaded):
    def __init__(self, context: HipContext, streams: Streams, records: Records, artifact: Artifact) -> None:
        super().__init__(context, streams, records, artifact)
        api, code = context.api, artifact.code
        _IMAGES.append(code.binary)
        module = context.call("load the kernel", api.hipModuleLoadData, code.binary)
        self._function = context.call("find the kernel", api.hipModuleGetFunction, module, code.entry.encode())
        self._launch_kernel, self._block = api.hipModuleLaunchKernel, artifact.block
        # The hardware counts a grid in threads, with 32 bits for each axis.
        self._most_blocks = min((1 << 31) - 1, ((1 << 32) - 1) // artifact.block[0])
        self._size = ctypes.c_size_t(artifact.parameters.size)
        self._extra = (ctypes.c_void_p * 5)(
            _BUFFER_POINTER, ctypes.addressof(self._struct), _BUFFER_SIZE, ctypes.addressof(self._size), _END
        )
        self._extra_address = ctypes.addressof(self._extra)

    def _queue(self, grid: tuple[int, ...], values: tuple[Any, ...], stream: int) -> None:
        x, y, z = (*grid, 1, 1)[:3]
        if x > self._most_blocks or y > GRID_LIMIT or z > GRID_LIMIT:
            problem = f"HIP cannot launch {x * y * z:,} blocks of this kernel, only {self._most_blocks:,} along x"
            raise LaunchError(problem, remedy="Give each thread more to do.")
        self._pack(self._struct, 0, *values)
        result = self._launch_kernel(self._function, x, y, z, *self._block, 0, stream, None, self._extra_address)
        if result[0]:
            checked(result, "launch the kernel")
