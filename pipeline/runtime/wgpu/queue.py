"""A device's buffers, and its one queue, which orders all work on them.

A submission costs the host as much as several launches do, and leaves a gap on the device. So an idle device gets a
launch at once, but while it is busy or they come in quick succession they collect, in batches that double, or until a
timer runs out.
"""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...core.errors import DeviceError
from . import native
from .native import wgpu

WORD = 4
"""Copies start and end at multiples of this."""

CHUNK_BYTES = 32 << 20
"""The most that one transfer stages."""

_MOST_PENDING = 128
"""Each submission holds memory until it has ended."""

_LONGEST_BATCH, _LINGER_SECONDS = 64, 0.001

_USAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST


class Dispatch(NamedTuple):
    pipeline: Any
    group: Any
    grid: tuple[int, ...]


class Queue:
    def __init__(self, device: Any, name: str) -> None:
        self.device, self._name = device, name
        self._lock, self._process, self._pending = threading.RLock(), os.getpid(), 0
        self._batch: list[Dispatch] = []
        self._enough, self._submitted, self._progress = 1, 0, native.Progress(device)
        self._lull = 0.0
        """The time from which a launch no longer follows closely on the last submission."""
        self._has_collected, self._timer = threading.Event(), threading.Thread(target=self._linger, daemon=True)
        self._lost: DeviceError | None = None
        """What the timer's thread met, for the next call to raise."""

    @property
    def is_forked(self) -> bool:
        return os.getpid() != self._process

    def turn(self) -> contextlib.AbstractContextManager[Any]:
        """Held round steps that no other thread's may come between."""
        if self.is_forked:
            remedy = 'Start workers with multiprocessing.get_context("spawn"), or use the cpu device in them.'
            raise DeviceError(f"{self._name} cannot be used after a fork", remedy=remedy)
        return self._lock

    def buffer(self, size: int, usage: int = _USAGE) -> Any:
        """It is zeroed. wgpu frees it once it is dropped and its last use has ended."""
        remedy = "Free tensors, or use smaller."
        if size > (most := self.device.limits["max-buffer-size"]):
            raise DeviceError(
                f"{self._name} is out of memory for {size:,} bytes: a buffer has at most {most:,}", remedy=remedy
            )
        with self.turn():
            with contextlib.suppress(wgpu.GPUError):
                return self.device.create_buffer(size=size, usage=usage)
            self.wait()
            with native.doing(f"find {size:,} bytes, so {self._name} is out of memory", remedy):
                return self.device.create_buffer(size=size, usage=usage)

    def dispatch(self, work: Dispatch) -> None:
        with self.turn():
            if not self._batch and time.monotonic() >= self._lull and self.is_idle():
                self._enough = 1
            self._batch.append(work)
            if len(self._batch) >= self._enough:
                self._enough = min(2 * self._enough, _LONGEST_BATCH)
                self.flush()
            elif len(self._batch) == 1:
                self._has_collected.set()
                if self._timer.ident is None:
                    self._timer.start()

    def _linger(self) -> None:
        while self._has_collected.wait():
            time.sleep(_LINGER_SECONDS)
            with self._lock:
                self._has_collected.clear()
                try:
                    self.flush()
                except DeviceError as error:
                    self._lost = error

    def flush(self) -> None:
        with self.turn():
            if lost := self._lost:
                self._lost = None
                raise lost
            batch, self._batch = self._batch, []
            if batch:
                with self.commands() as encoder:
                    steps, group = encoder.begin_compute_pass(), None
                    for work in batch:
                        # A group belongs to one pipeline.
                        if work.group is not group:
                            steps.set_pipeline(work.pipeline)
                            steps.set_bind_group(0, group := work.group)
                        steps.dispatch_workgroups(*work.grid)
                    steps.end()

    @contextlib.contextmanager
    def commands(self) -> Iterator[Any]:
        with self.turn(), native.doing("submit work"):
            self.flush()
            yield (encoder := self.device.create_command_encoder())
            self.device.queue.submit([encoder.finish()])
            self._pending, self._submitted = self._pending + 1, self._submitted + 1
            self._lull = time.monotonic() + _LINGER_SECONDS
            if self._pending > _MOST_PENDING:
                self.wait()

    def wait(self) -> None:
        self._pending = 0
        self.flush()
        native.wait(self.device)
        self._lull = 0.0

    def is_idle(self) -> bool:
        with self.turn():
            return not self._batch and self._progress.has_reached(self._submitted)

    def read(self, buffer: Any, start: int, to: memoryview) -> None:
        with self.turn(), native.doing("read a buffer"):
            self.flush()
            for done in range(0, len(to), CHUNK_BYTES):
                size, skip = min(CHUNK_BYTES, len(to) - done), start % WORD
                words = self.device.queue.read_buffer(buffer, start + done - skip, _whole(skip + size))
                to[done : done + size] = words[skip : skip + size]

    def write(self, buffer: Any, start: int, data: memoryview) -> None:
        """Where it starts or ends inside a word, it waits to read the rest of that word."""
        with self.turn():
            while data:
                skip = start % WORD
                if skip or len(data) < WORD:
                    self.read(buffer, start - skip, words := memoryview(bytearray(WORD)))
                    size = min(len(data), WORD - skip)
                    words[skip : skip + size] = data[:size]
                else:
                    words = data[: (size := min(CHUNK_BYTES, len(data) // WORD * WORD))]
                with self.commands():
                    self.device.queue.write_buffer(buffer, start - skip, words)
                if size == CHUNK_BYTES:
                    self.wait()
                start, data = start + size, data[size:]

    def copy(self, to: Any, to_start: int, source: Any, start: int, size: int) -> None:
        """Bytes that do not lie in whole words on both sides go through the host."""
        with self.turn():
            whole = 0 if to_start % WORD or start % WORD else size // WORD * WORD
            self.read(source, start + whole, rest := memoryview(bytearray(size - whole)))
            if whole:
                with self.commands() as encoder:
                    if to is source:
                        encoder.copy_buffer_to_buffer(to, start, source := self.buffer(whole), 0, whole)
                        start = 0
                    encoder.copy_buffer_to_buffer(source, start, to, to_start, whole)
            self.write(to, to_start + whole, rest)

    def fill(self, to: Any, start: int, size: int, element: bytes) -> None:
        """`start` is a multiple of the element's size, if that is less than a word."""
        with self.turn():
            pattern = memoryview(element * (min(size, CHUNK_BYTES >> 4) // len(element)))
            head = min(-start % WORD, size)
            whole = (size - head) // WORD * WORD
            self.write(to, start, pattern[:head])
            self.write(to, start + head + whole, pattern[: size - head - whole])
            if not whole:
                return
            if any(element):
                self.write(model := self.buffer(step := min(len(pattern), whole)), 0, pattern[:step])
            with self.commands() as encoder:
                if not any(element):
                    encoder.clear_buffer(to, start + head, whole)
                    return
                for done in range(0, whole, step):
                    encoder.copy_buffer_to_buffer(model, 0, to, start + head + done, min(step, whole - done))


def _whole(size: int) -> int:
    return size + -size % WORD
