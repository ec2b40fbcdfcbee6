"""The CPU as a device. A launch has ended when it returns: small ones run on the caller's thread, others on a pool."""

import ctypes
import operator
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np

from ..core.artifact import FAILURE_WORDS, LOG, LOG_WORDS, Artifact
from ..core.errors import DeviceError
from . import jit, reports
from .device import Device, Program, TargetName, View
from .host_memory import ALIGNMENT, HostDevice, aligned
from .locks import fork_safe_lock
from .parameters import packer
from .pool import Pool, core_count

_WORTH_A_THREAD = 15e-6
"""Seconds of work for which calling one more thread pays."""
_CHUNK = 20e-6
"""Seconds of work that a thread takes at a time, unless that would leave it fewer than `_CHUNKS_A_THREAD`."""
_CHUNKS_A_THREAD = 8
_PROBED_SHARE = 32

_ENTRY = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
_ZERO, _ONE = ctypes.c_int64(0), ctypes.c_int64(1)
_device_of = operator.attrgetter("device")
_POOL_LOCK = fork_safe_lock()


class _Workspace(threading.local):
    """Each Python thread has its own, so that launches side by side never see each other's failures."""

    def __init__(self) -> None:
        self.record = (ctypes.c_uint64 * (FAILURE_WORDS + 1))()
        self.failure = ctypes.addressof(self.record)
        self.claim = self.failure + 8 * FAILURE_WORDS
        self.scratch, self._scratch_bytes = 0, 0

    @cached_property
    def lines(self) -> np.ndarray[Any, Any]:
        return np.zeros(LOG_WORDS, np.uint64)

    @property
    def log(self) -> int:
        return self.lines.ctypes.data

    def reserve(self, size: int) -> int:
        if size > self._scratch_bytes:
            (self.scratch, self._scratch_owner), self._scratch_bytes = aligned(size, Cpu.name), size
        return self.scratch

    def take_failure(self) -> Exception:
        error = reports.failure(self.record[:FAILURE_WORDS])
        ctypes.memset(self.record, 0, ctypes.sizeof(self.record))
        return error

    def flush_log(self) -> None:
        if asked := int(self.lines[0]):
            used = self.lines[: reports.used_words(asked)]
            words = used.tolist()
            used[:] = 0
            reports.write_log(words)


class _Loaded:
    def __init__(self, device: "Cpu", artifact: Artifact) -> None:
        code = artifact.code
        assert code.binary is not None
        self._device, self._library = device, jit.link(code.binary, [code.entry])
        self._address = self._library[code.entry]
        self._entry, self._pack = _ENTRY(self._address), packer(artifact.parameters).pack
        self._plain_entry = ctypes.CFUNCTYPE(None)(self._address)
        """Takes C values, since converting Python's would double the time of a call."""
        self._room = code.memory_bytes + -code.memory_bytes % ALIGNMENT
        self._reports = bool(artifact.sites)
        self._prints = any(binding.name == LOG for binding in artifact.parameters.bindings)
        self._cost = 0.0
        """Seconds that a block is expected to take."""
        self._last_small = b""

    def run(
        self, grid: tuple[int, ...], values: tuple[Any, ...], views: Sequence[View], written: Sequence[int], waits: bool
    ) -> None:
        device, blocks, parameters = self._device, grid[0], self._pack(*values)
        scratch = device.workspace.reserve(self._room * device.processors) if self._room else 0
        if views and any(map(_device_of, views)):
            with device.turn:
                self._start(parameters, blocks, scratch)
        elif blocks == 1 and not scratch:
            self._plain_entry(parameters, _ZERO, _ONE, None)
        else:
            self._start(parameters, blocks, scratch)
        if self._prints:
            device.workspace.flush_log()
        if self._reports and device.workspace.record[0]:
            device.fail(device.workspace.take_failure(), waits)

    def _start(self, parameters: bytes, blocks: int, scratch: int) -> None:
        if blocks <= 1 or self._device.processors == 1:
            self._entry(parameters, 0, blocks, scratch)
            return
        first, cost = 0, self._cost
        if cost * blocks < 2 * _WORTH_A_THREAD:
            start, took = perf_counter(), 0.0
            if parameters != self._last_small:
                # New arguments can make a block far dearer than it was, so time a few before running the rest alone.
                first = blocks // _PROBED_SHARE or 1
                self._entry(parameters, 0, first, scratch)
                took = perf_counter() - start
            if took < _WORTH_A_THREAD:
                self._entry(parameters, first, blocks, scratch)
                self._cost, self._last_small = (perf_counter() - start) / blocks, parameters
                return
            cost = took / first
        left = blocks - first
        threads = max(1, min(int(cost * left / _WORTH_A_THREAD), left, self._device.processors))
        chunk = max(1, min(int(_CHUNK / cost), left // (threads * _CHUNKS_A_THREAD)))
        took = self._device.pool().run(
            self._address, parameters, range(first, blocks), threads, chunk, scratch, self._room
        )
        # The estimate falls slowly, because a large launch on one core loses more than a small one on the pool.
        self._cost = max(took, self._cost / 2)


class Cpu(HostDevice):
    name = "cpu"

    def __init__(self) -> None:
        super().__init__()
        self.workspace = _Workspace()
        self.model = jit.processor_name()

    def start_afresh(self) -> None:
        super().start_afresh()
        self.processors = core_count()
        self._pool: Pool | None = None

    def pool(self) -> Pool:
        if self._pool is None:
            with _POOL_LOCK:
                self._pool = self._pool or Pool(self.processors)
        return self._pool

    def target(self) -> TargetName:
        return "cpu", None, None

    def toolchain(self) -> str:
        return jit.host_processor()

    def load(self, artifact: Artifact) -> Program:
        return Program(_Loaded(self, artifact).run, self.workspace, needs_host_views=False)

    def calling(self, function: Callable[..., object]) -> Program:
        def run(grid: object, values: Sequence[int], views: object, written: object, waits: bool) -> None:
            with self.turn:
                function(0, *values)

        return Program(run, needs_host_views=False, function=function)


def open_device(index: int) -> Device:
    if index:
        raise DeviceError(f"there is no device cpu:{index}", remedy="Use cpu, which has every core.")
    return Cpu()
