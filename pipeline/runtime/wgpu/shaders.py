"""Loads a shader, and launches it on ranges of buffers."""

import weakref
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...core.artifact import BINDING_ALIGNMENT, FAILURE, LOG, Artifact
from ...core.errors import LaunchError
from ..device import View
from ..parameters import packer
from . import native
from .native import wgpu
from .queue import Dispatch, Queue
from .records import Records

VECTOR_BYTES = 16
"""A binding may be an array of vectors, whose last must be whole."""

_SLOTS = 64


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
        self._size = artifact.parameters.size // VECTOR_BYTES * VECTOR_BYTES + VECTOR_BYTES
        self._slots: Iterator[tuple[Any, int]] = iter(())
        self._last: dict[Hashable, Any] = {}
        """The latest launch's bind group, by its parameters, until one of its tensors is freed."""
        self._watches: list[weakref.ref[Allocation]] = []

    def _slot(self) -> tuple[Any, int]:
        """Room for one launch's parameters. None is used twice, so a write need not wait for the launches before it."""
        if (slot := next(self._slots, None)) is not None:
            return slot
        step = self._size + -self._size % BINDING_ALIGNMENT
        buffer = self._queue.buffer(_SLOTS * step, wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.COPY_DST)
        self._slots = ((buffer, place * step) for place in range(_SLOTS))
        return next(self._slots)

    def _bound(self, name: str, given: Any) -> tuple[dict[str, Any], int]:
        """The range that holds a view, and how far into that its first element lies."""
        if not isinstance(given, View):
            return {"buffer": given, "offset": 0, "size": given.size}, 0
        if not given.layout.size:
            # An empty range would abort the process. Only loads that are masked out reach this one.
            return self._bound(name, self._records.claim)
        first = given.address - given.owner.address
        offset = (first + given.layout.low) // BINDING_ALIGNMENT * BINDING_ALIGNMENT
        size = -((offset - first - given.layout.high) // VECTOR_BYTES) * VECTOR_BYTES
        if size > (most := min(self._queue.device.limits["max-storage-buffer-binding-size"], 1 << 31)):
            problem = f"`{name}` spans {size:,} bytes, and this adapter binds at most {most:,}"
            raise LaunchError(problem, remedy="Launch on slices of it, or use the vulkan device.")
        return {"buffer": given.owner.buffer, "offset": offset, "size": size}, first - offset

    def _group(self, given: Sequence[Any], scalars: Sequence[Any]) -> Any:
        views = [one for one in given if isinstance(one, View)]
        key = self._pack(*[0] * len(given), *scalars), *((view.address, view.layout) for view in views)
        if (group := self._last.get(key)) is not None:
            return group
        bound, (buffer, offset), device = list(map(self._bound, self._names, given)), self._slot(), self._queue.device
        ranges = [{"buffer": buffer, "offset": offset, "size": self._size}, *(one for one, _ in bound)]
        with native.doing("bind a launch's tensors"):
            packed = self._pack(*(start for _, start in bound), *scalars)
            device.queue.write_buffer(buffer, offset, packed.ljust(self._size, b"\0"))
            entries = [{"binding": number, "resource": one} for number, one in enumerate(ranges)]
            group = device.create_bind_group(layout=self._layout, entries=entries)
        last: dict[Hashable, Any] = {key: group}
        self._last = last
        self._watches = [weakref.ref(view.owner, lambda _: last.clear()) for view in views if view.owner]
        return group

    def run(
        self, grid: tuple[int, ...], values: tuple[Any, ...], views: Sequence[View], _: object, waits: bool
    ) -> None:
        records, count = self._records, len(self._names)
        with self._queue.turn():
            self._queue.dispatch(Dispatch(self._pipeline, self._group(values[:count], values[count:]), grid))
            records.may_have_failed |= FAILURE in self._names
            records.may_have_printed |= LOG in self._names
            if waits:
                records.report()
