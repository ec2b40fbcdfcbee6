"""Loads a shader, and launches it on ranges of buffers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...core.artifact import BINDING_ALIGNMENT, FAILURE, LOG, Artifact
from ...core.errors import LaunchError
from ..device import View
from ..parameters import packer
from . import native
from .native import wgpu
from .queue import Queue
from .records import Records

VECTOR_BYTES = 16
"""A binding may be an array of vectors, whose last must be whole."""


@dataclass(frozen=True)
class Allocation:
    buffer: Any
    address: int
    """WebGPU has no addresses. These are made up, so that views can be compared, and each is aligned for a binding."""


class Shader:
    def __init__(self, queue: Queue, records: Records, artifact: Artifact) -> None:
        self._queue, self._records, self._pack = queue, records, packer(artifact.parameters).pack
        self._names, device = [binding.name for binding in artifact.parameters.bindings], queue.device
        with queue.turn(), native.doing(f"compile {artifact.code.entry}"):
            stage = {"module": native.trusted_module(device, artifact.code.text), "entry_point": artifact.code.entry}
            self._pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
            self._layout = self._pipeline.get_bind_group_layout(0)
        size = artifact.parameters.size // VECTOR_BYTES * VECTOR_BYTES + VECTOR_BYTES
        self._parameters = queue.buffer(size, wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.COPY_DST)

    def _bound(self, name: str, given: Any) -> tuple[dict[str, Any], int]:
        """The range that holds a view, and how far into that its first element lies."""
        if not isinstance(given, View):
            return {"buffer": given, "offset": 0, "size": given.size}, 0
        if not given.layout.size:
            # An empty range would abort the process. No access reaches this one.
            return self._bound(name, self._records.claim)
        first = given.address - given.owner.address
        offset = (first + given.layout.low) // BINDING_ALIGNMENT * BINDING_ALIGNMENT
        size = -((offset - first - given.layout.high) // VECTOR_BYTES) * VECTOR_BYTES
        if size > (most := min(self._queue.device.limits["max-storage-buffer-binding-size"], 1 << 31)):
            problem = f"`{name}` spans {size:,} bytes, and this adapter binds at most {most:,}"
            raise LaunchError(problem, remedy="Launch on slices of it, or use the vulkan device.")
        return {"buffer": given.owner.buffer, "offset": offset, "size": size}, first - offset

    def run(
        self, grid: tuple[int, ...], values: tuple[Any, ...], views: Sequence[View], _: object, waits: bool
    ) -> None:
        queue, records = self._queue, self._records
        bound = list(map(self._bound, self._names, values))
        ranges = [{"buffer": self._parameters, "offset": 0, "size": self._parameters.size}, *(one for one, _ in bound)]
        packed = self._pack(*(start for _, start in bound), *values[len(bound) :])
        with queue.turn():
            with queue.commands() as encoder:
                entries = [{"binding": number, "resource": one} for number, one in enumerate(ranges)]
                group = queue.device.create_bind_group(layout=self._layout, entries=entries)
                queue.device.queue.write_buffer(self._parameters, 0, packed.ljust(self._parameters.size, b"\0"))
                work = encoder.begin_compute_pass()
                work.set_pipeline(self._pipeline)
                work.set_bind_group(0, group)
                work.dispatch_workgroups(*grid)
                work.end()
            records.may_have_failed |= FAILURE in self._names
            records.may_have_printed |= LOG in self._names
            if waits:
                records.report()
