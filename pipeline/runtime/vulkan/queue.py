"""The device's one queue. A barrier precedes each command, so all work runs in the order in which it was asked for.

Commands go in *batches*, numbered from 1, and a timeline semaphore counts those that have ended. An idle device gets
each command at once. While it has enough to do they collect, and a thread submits them when it catches up.
"""

import contextlib
import ctypes
import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from ...core.errors import DeviceError
from .context import Context
from .loader import TIMEOUT, checked
from .structures import new

_AHEAD, _LONGEST_BATCH, _MOST_BATCHES = 2, 256, 32
"""Commands collect while so many batches are in flight, up to so many. With the most in flight, the host waits."""
_PATIENCE = 100_000_000
"""Nanoseconds between looks at Python's signals."""

_WORK_STAGES, _HOST_STAGE = 0x800 | 0x1000, 0x4000
_WRITES, _READS, _HOST_READS = 0x40 | 0x1000, 0x20 | 0x800, 0x2000
"""Of shaders and of transfers."""
_ONE_TIME, _SIMULTANEOUS, _RESETTABLE, _TIMELINE = 0x1, 0x4, 0x2, 1

Command = Callable[[int], None]
"""Records into a command buffer."""


class Queue:
    def __init__(self, context: Context) -> None:
        self._context, self._api, doing = context, context.api, f"open {context.name}"
        self.lock = threading.RLock()
        self._queue = ctypes.c_void_p()
        self._api.GetDeviceQueue(context.handle, context.adapter.family, 0, ctypes.byref(self._queue))
        self._pool = context.create("CommandPool", doing, flags=_RESETTABLE, queueFamilyIndex=context.adapter.family)
        timeline = new("SemaphoreTypeCreateInfo", semaphoreType=_TIMELINE)
        self._semaphore = ctypes.c_uint64(context.create("Semaphore", doing, pNext=timeline))
        self._between = ctypes.byref(new("MemoryBarrier", srcAccessMask=_WRITES, dstAccessMask=_WRITES | _READS))
        self._to_host = ctypes.byref(new("MemoryBarrier", srcAccessMask=_WRITES, dstAccessMask=_HOST_READS))
        self._once = ctypes.byref(new("CommandBufferBeginInfo", flags=_ONE_TIME))

        self._submitting, self._number = ctypes.c_void_p(), ctypes.c_uint64()
        numbers = new("TimelineSemaphoreSubmitInfo", signalSemaphoreValueCount=1, pSignalSemaphoreValues=self._number)
        signals = {"pNext": numbers, "signalSemaphoreCount": 1, "pSignalSemaphores": self._semaphore}
        self._submission = ctypes.byref(
            new("SubmitInfo", commandBufferCount=1, pCommandBuffers=self._submitting, **signals)
        )

        self._open, self._length, self._submitted, self._ended = 0, 0, 0, ctypes.c_uint64()
        self._bundle = 0
        """The command buffer of a graph that is being recorded."""
        self._spare: list[int] = []
        self._afterwards: deque[tuple[int, Callable[[], None]]] = deque()
        """What to do once each batch has ended."""
        self._retired: deque[Callable[[], None]] = deque()
        self._has_collected, self._thread = threading.Event(), threading.Thread(target=self._follow, daemon=True)

    def _allocate(self, level: int) -> int:
        made = ctypes.c_void_p()
        info = new("CommandBufferAllocateInfo", commandPool=self._pool, level=level, commandBufferCount=1)
        checked(
            self._api.AllocateCommandBuffers(self._context.handle, ctypes.byref(info), ctypes.byref(made)), "record"
        )
        return made.value or 0

    def barrier(self, commands: int) -> None:
        self._api.CmdPipelineBarrier(commands, _WORK_STAGES, _WORK_STAGES, 0, 1, self._between, 0, None, 0, None)

    def record(self, command: Command) -> int:
        """Gives the number of its batch."""
        self._context.require_alive()
        with self.lock:
            if not (self._bundle or self._open):
                commands = self._spare.pop() if self._spare else self._allocate(0)
                checked(self._api.BeginCommandBuffer(commands, self._once), "record")
                self._open = commands
            self.barrier(self._bundle or self._open)
            command(self._bundle or self._open)
            batch = self._submitted + 1
            if not self._bundle:
                self._length += 1
                if self._length >= _LONGEST_BATCH or self._in_flight() < _AHEAD:
                    self._submit()
                elif self._length == 1:
                    self._has_collected.set()
                    if self._thread.ident is None:
                        self._thread.start()
            return batch

    def _in_flight(self) -> int:
        """Also tidies up after the batches that have ended."""
        result = self._api.GetSemaphoreCounterValue(self._context.handle, self._semaphore, ctypes.byref(self._ended))
        if result:
            checked(result, f"finish the work on {self._context.name}")
        while self._afterwards and self._afterwards[0][0] <= self._ended.value:
            self._afterwards.popleft()[1]()
        return self._submitted - self._ended.value

    def _submit(self) -> None:
        api, commands = self._api, self._open
        self._wait(self._submitted - _MOST_BATCHES)
        self._submitting.value, self._number.value, self._open, self._length = commands, self._submitted + 1, 0, 0
        api.CmdPipelineBarrier(commands, _WORK_STAGES, _HOST_STAGE, 0, 1, self._to_host, 0, None, 0, None)
        checked(api.EndCommandBuffer(commands), "record")
        result = None
        try:
            result = api.QueueSubmit(self._queue, 1, self._submission, 0)
        finally:
            # An interrupt arrives just after the call.
            self._submitted += not result
        checked(result, f"start work on {self._context.name}")
        self._afterwards.append((self._submitted, partial(self._spare.append, commands)))
        while self._retired:
            self._afterwards.append((self._submitted, self._retired.popleft()))

    def _wait(self, batch: int) -> None:
        if batch > self._ended.value:
            info = new(
                "SemaphoreWaitInfo", semaphoreCount=1, pSemaphores=self._semaphore, pValues=ctypes.c_uint64(batch)
            )
            while (result := self._api.WaitSemaphores(self._context.handle, ctypes.byref(info), _PATIENCE)) == TIMEOUT:
                pass
            checked(result, f"finish the work on {self._context.name}")

    def _follow(self) -> None:
        while self._has_collected.wait():
            self._has_collected.clear()
            # The next call on the device meets the same error.
            with contextlib.suppress(DeviceError):
                self._wait(self._submitted - _AHEAD + 1)
                with self.lock:
                    if self._open:
                        self._submit()

    def finish(self, batch: int | None = None) -> None:
        """Wait for a batch, or for all so far. Other threads may go on meanwhile."""
        self._context.require_alive()
        with self.lock:
            if self._open and (batch is None or batch > self._submitted):
                self._submit()
            last = self._submitted if batch is None else min(batch, self._submitted)
        self._wait(last)

    def retire(self, owner: object, destroy: Callable[[], None]) -> None:
        """Destroy something once its owner has gone and the work so far has ended."""
        weakref.finalize(owner, self._retired.append, destroy).atexit = False

    def bundle(self, steps: Sequence[Callable[[], None]]) -> Callable[[], None]:
        """What runs the commands that the steps record. It keeps the steps, and so their pipelines."""
        self._context.require_alive()
        api, inherited = self._api, new("CommandBufferInheritanceInfo")
        begin = new("CommandBufferBeginInfo", flags=_SIMULTANEOUS, pInheritanceInfo=inherited)
        with self.lock:
            handle = ctypes.byref(ctypes.c_void_p(commands := self._allocate(1)))

            def replay(kept: object = steps) -> None:
                self.record(lambda outer: api.CmdExecuteCommands(outer, 1, handle))

            self.retire(replay, partial(api.FreeCommandBuffers, self._context.handle, self._pool, 1, handle))
            checked(api.BeginCommandBuffer(commands, ctypes.byref(begin)), "capture")
            self._bundle = commands
            try:
                for step in steps:
                    step()
            finally:
                self._bundle = 0
            checked(api.EndCommandBuffer(commands), "capture")
        return replay
