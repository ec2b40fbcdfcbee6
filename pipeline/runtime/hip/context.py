"""An AMD GPU in the runtime that PyTorch and CuPy also use. A thread has a current device, in place of a context."""

import contextlib
import ctypes
from collections.abc import Iterator
from functools import partial
from typing import Any

from ...core.errors import DeviceError
from ..gpu.context import OUT_OF_MEMORY, Calls, Context, Function
from . import driver
from .driver import checked


def _calls(api: Any, library: ctypes.CDLL) -> Calls:
    def forgotten(function: Function) -> Function:
        """For a call whose failure is no error: PyTorch would take the thread's last one for its own."""

        def call(*arguments: Any) -> tuple[Any, ...]:
            if (result := function(*arguments))[0]:
                api.hipGetLastError()
            # Some releases run out of memory with a null pointer and no error.
            return (OUT_OF_MEMORY,) if not result[0] and result[-1] is None else result

        return call

    def fill_words(address: int, word: int, count: int, stream: int) -> Any:
        return api.hipMemsetD32Async(address, ctypes.c_int32(word).value, count, stream)

    relaxed = api.hipStreamCaptureMode.hipStreamCaptureModeRelaxed
    mapped = api.hipHostMallocPortable | api.hipHostMallocMapped | api.hipHostMallocCoherent
    return Calls(
        current=api.hipGetDevice,
        # Before version 10, hip-python would hold the GIL during these two waits.
        synchronize=lambda: (library.hipDeviceSynchronize(),),
        finish_event=lambda event: (library.hipEventSynchronize(ctypes.c_void_p(int(event))),),
        new_stream=partial(api.hipStreamCreateWithFlags, api.hipStreamNonBlocking),
        new_event=partial(api.hipEventCreateWithFlags, api.hipEventDisableTiming),
        record_event=api.hipEventRecord,
        query_event=forgotten(api.hipEventQuery),
        follow_event=api.hipStreamWaitEvent,
        is_capturing=api.hipStreamIsCapturing,
        begin_capture=lambda stream: api.hipStreamBeginCapture(stream, relaxed),
        end_capture=api.hipStreamEndCapture,
        instantiate=lambda graph: api.hipGraphInstantiateWithFlags(graph, 0),
        destroy_graph=api.hipGraphDestroy,
        replay=api.hipGraphLaunch,
        destroy_executable=api.hipGraphExecDestroy,
        memory_info=api.hipMemGetInfo,
        allocate=forgotten(api.hipMalloc),
        free=api.hipFree,
        allocate_from_pool=forgotten(api.hipMallocFromPoolAsync),
        free_to_pool=api.hipFreeAsync,
        trim_pool=api.hipMemPoolTrimTo,
        allocate_pinned=lambda size: api.hipHostMalloc(size, api.hipHostMallocDefault),
        allocate_mapped=lambda size: api.hipHostMalloc(size, mapped),
        mapped_address=lambda host: api.hipHostGetDevicePointer(host, 0),
        upload=api.hipMemcpyHtoDAsync,
        download=api.hipMemcpyDtoHAsync,
        download_now=api.hipMemcpyDtoH,
        copy=api.hipMemcpyDtoDAsync,
        fills={1: api.hipMemsetD8Async, 2: api.hipMemsetD16Async, 4: fill_words},
    )


def _text(field: str | bytes) -> str:
    return field if isinstance(field, str) else field.decode(errors="replace")


class HipContext(Context):
    checked = staticmethod(checked)

    def __init__(self, index: int) -> None:
        self.api, self._library = api, library = driver.api(), driver.library()
        if index >= (count := driver.gpu_count()):
            remedy = "Check rocminfo and HIP_VISIBLE_DEVICES, or use another device."
            raise DeviceError(f"there is no device hip:{index}, since HIP sees {count} GPUs", remedy=remedy)
        super().__init__()
        self.name, self.index, self.identity, self.calls = f"hip:{index}", index, index, _calls(api, library)
        found = self._properties()
        # The name goes on with settings, as in gfx942:sramecc+:xnack-, and code that names none runs under any.
        self.model, self.arch = _text(found.name), _text(found.gcnArchName).partition(":")[0]
        self.processors, self.memory_bytes = int(found.multiProcessorCount), int(found.totalGlobalMem)
        self._has_pools = bool(found.memoryPoolsSupported)

    def _properties(self) -> Any:
        try:
            result = self.api.hipGetDeviceProperties(self.index)
        except TypeError:  # Before version 10, it fills in a struct of the caller's.
            result = *self.api.hipGetDeviceProperties(found := self.api.hipDeviceProp_t(), self.index), found
        return checked(result, f"describe {self.name}")

    def new_pool(self) -> object:
        if not self._has_pools:
            return None
        api, doing = self.api, "make a memory pool"
        properties = api.hipMemPoolProps()
        properties.allocType = api.hipMemAllocationType.hipMemAllocationTypePinned
        properties.location.type = api.hipMemLocationType.hipMemLocationTypeDevice
        properties.location.id = self.index
        with self.beside_captures():
            handle = checked(api.hipMemPoolCreate(properties), doing)
            threshold, most = api.hipMemPoolAttr.hipMemPoolAttrReleaseThreshold, ctypes.c_uint64(-1)
            checked(api.hipMemPoolSetAttribute(handle, threshold, ctypes.addressof(most)), doing)
        return handle

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        if self.is_forked:
            raise driver.forked()
        if (previous := checked(self.api.hipGetDevice(), "start")) == self.index:
            yield
            return
        checked(self.api.hipSetDevice(self.index), "start")
        try:
            yield
        finally:
            self.api.hipSetDevice(previous)

    @contextlib.contextmanager
    def beside_captures(self) -> Iterator[None]:
        # hip-python takes the mode for a result alone, and would pass an uninitialised one.
        exchange = self._library.hipThreadExchangeStreamCaptureMode
        mode = ctypes.c_int(self.api.hipStreamCaptureMode.hipStreamCaptureModeRelaxed)
        with self.current():
            checked((exchange(ctypes.byref(mode)),), "change its capture mode")
            try:
                yield
            finally:
                exchange(ctypes.byref(mode))
