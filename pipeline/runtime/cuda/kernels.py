"""A kernel that is loaded on an NVIDIA GPU, and its launches."""

import ctypes
import struct
from typing import Any

from ...core.artifact import Artifact
from ...core.errors import LaunchError
from ...core.specialization import GRID_LIMIT
from ..gpu.kernels import Loaded
from ..gpu.records import Records
from ..gpu.streams import Streams
from .context import CudaContext
from .driver import bare, checked

_STATIC_SHARED_BYTES = 48 << 10
"""A kernel must ask for any more."""
_MAX_GRID_X = (1 << 31) - 1

_GRID_AND_STREAM = struct.Struct("=7I4xQ")
"""The start of a CUlaunchConfig: the grid, the block, the bytes of shared memory, and the stream."""


class CudaKernel(Loaded):
    def __init__(
        self, context: CudaContext, streams: Streams, records: Records, artifact: Artifact, early: bool
    ) -> None:
        super().__init__(context, streams, records, artifact)
        api, code, parameters = context.api, artifact.code, artifact.parameters
        module = context.call("load the kernel", api.cuModuleLoadData, code.binary or code.text.encode() + b"\0")
        self._function = context.call("find the kernel", api.cuModuleGetFunction, module, code.entry.encode())
        # An extern function's own shared memory counts towards that limit.
        if code.memory_bytes > (0 if code.calls else _STATIC_SHARED_BYTES):
            doing = f"give a block {code.memory_bytes:,} bytes of shared memory"
            attribute = api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            context.call(doing, api.cuFuncSetAttribute, self._function, attribute, code.memory_bytes)
        self._launch_kernel, self._status = bare("cuLaunchKernelEx", 11060, may_wait=True), api.CUresult

        offsets = [entry.offset for entry in parameters.bindings] + [entry.offset for entry in parameters.scalars]
        offsets += [entry.offset for entry in parameters.maps]
        start = ctypes.addressof(self._struct)
        self._pointers = (ctypes.c_void_p * (len(offsets) + 1))(*(start + offset for offset in offsets))

        self._config, self._block = api.CUlaunchConfig(), (*artifact.block, code.memory_bytes)
        self._config_bytes = (ctypes.c_char * _GRID_AND_STREAM.size).from_address(self._config.getPtr())
        self._grid: tuple[int, ...] = ()
        self._stream = 0
        """What the configuration holds."""
        self._packed: tuple[Any, ...] | None = None
        """What the parameters hold, which packing may leave half written."""
        if early:
            attribute = api.CUlaunchAttribute()
            attribute.id = api.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            attribute.value.programmaticStreamSerializationAllowed = 1
            self._config.attrs, self._config.numAttrs = [attribute], 1
        addresses = self._config.getPtr(), int(self._function), ctypes.addressof(self._pointers), None
        self._arguments = tuple(map(ctypes.c_void_p.from_param, addresses))

    def _queue(self, grid: tuple[int, ...], values: tuple[Any, ...], stream: int) -> None:
        if grid != self._grid or stream != self._stream:
            x, y, z = (*grid, 1, 1)[:3]
            if x > _MAX_GRID_X or y > GRID_LIMIT or z > GRID_LIMIT:
                raise LaunchError(f"CUDA cannot launch {x * y * z:,} blocks", remedy="Give each thread more to do.")
            _GRID_AND_STREAM.pack_into(self._config_bytes, 0, x, y, z, *self._block, stream)
            self._grid, self._stream = grid, stream
        if values is not self._packed:
            self._packed = None
            self._pack(self._struct, 0, *values)
            self._packed = values
        if status := self._launch_kernel(*self._arguments):
            checked((self._status(status),), "launch the kernel")
