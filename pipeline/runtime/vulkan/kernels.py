"""A kernel as a pipeline, and its launches."""

import ctypes
import math
import struct
from collections.abc import Sequence
from functools import partial
from typing import Any

from ...core.artifact import Artifact
from ...core.errors import LaunchError
from ..device import View
from ..parameters import packer
from .adapters import COMPUTE_STAGE
from .context import Context
from .loader import checked
from .queue import Queue
from .records import Records
from .structures import new
from .transfers import Transfers

_COMPUTE, _FULL_SUBGROUPS = 1, 0x2


def pipeline_layout(context: Context) -> int:
    """One serves every kernel, since none has descriptors."""
    pushed = new("PushConstantRange", stageFlags=COMPUTE_STAGE, size=context.adapter.push_bytes)
    return context.create(
        "PipelineLayout", f"open {context.name}", pushConstantRangeCount=1, pPushConstantRanges=pushed
    )


def _pipeline(context: Context, layout: int, artifact: Artifact) -> int:
    binary, adapter, doing, made = artifact.code.binary, context.adapter, "load the kernel", ctypes.c_uint64()
    assert binary is not None
    words = (ctypes.c_uint32 * (len(binary) // 4)).from_buffer_copy(binary)
    module = context.create("ShaderModule", doing, codeSize=len(binary), pCode=words)
    fields = {"module": module, "pName": ctypes.create_string_buffer(artifact.code.entry.encode())}
    if math.prod(artifact.block) % adapter.warp_size == 0:
        fields["flags"] = _FULL_SUBGROUPS
        if adapter.sets_warp_size:
            fields["pNext"] = new(
                "PipelineShaderStageRequiredSubgroupSizeCreateInfo", requiredSubgroupSize=adapter.warp_size
            )
    stage = new("PipelineShaderStageCreateInfo", stage=COMPUTE_STAGE, **fields)
    info = new("ComputePipelineCreateInfo", stage=stage, layout=layout)
    result = context.api.CreateComputePipelines(context.handle, 0, 1, ctypes.byref(info), None, ctypes.byref(made))
    context.api.DestroyShaderModule(context.handle, module, None)
    checked(result, doing)
    return made.value


class Loaded:
    def __init__(
        self, context: Context, queue: Queue, transfers: Transfers, records: Records, layout: int, artifact: Artifact
    ) -> None:
        self._context, self._queue, self._transfers, self._records = context, queue, transfers, records
        self._layout, self._pipeline = layout, _pipeline(context, layout, artifact)
        queue.retire(self, partial(context.api.DestroyPipeline, context.handle, self._pipeline, None))
        size = artifact.parameters.size
        self._pack = struct.Struct(packer(artifact.parameters).format + "x" * (-size % 4)).pack
        self._indirect = struct.pack("=Q", transfers.scratch.address) if size > context.adapter.push_bytes else b""
        """What is pushed in place of parameters that do not fit."""
        self._most = tuple(context.adapter.limits.maxComputeWorkGroupCount)

    def run(
        self, grid: tuple[int, ...], values: tuple[Any, ...], views: Sequence[View], written: Sequence[int], waits: bool
    ) -> None:
        if waits:
            with self._records.waited_for():
                return self.run(grid, values, views, written, False)
        (x, y, z), most = (*grid, 1, 1)[:3], self._most
        if x > most[0] or y > most[1] or z > most[2]:
            problem = f"{self._context.name} cannot launch {x * y * z:,} blocks"
            raise LaunchError(problem, remedy="Give each thread more to do.")
        self._queue.record(partial(self._dispatch, x, y, z, self._pack(*values)))
        return None

    def _dispatch(self, x: int, y: int, z: int, parameters: bytes, commands: int) -> None:
        api = self._context.api
        if self._indirect:
            self._transfers.stash(parameters, commands)
        api.CmdBindPipeline(commands, _COMPUTE, self._pipeline)
        if pushed := self._indirect or parameters:
            api.CmdPushConstants(commands, self._layout, COMPUTE_STAGE, 0, len(pushed), pushed)
        api.CmdDispatch(commands, x, y, z)
