"""A GPU's primary context, which PyTorch and CuPy also use."""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

from ...core.errors import DeviceError
from ..gpu.context import Calls, Context, Function
from . import driver
from .driver import checked

_RELAXED = 2
"""CU_STREAM_CAPTURE_MODE_RELAXED"""


def _calls(api: Any) -> Calls:
    relaxed = api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    mapped = api.CU_MEMHOSTALLOC_PORTABLE | api.CU_MEMHOSTALLOC_DEVICEMAP
    return Calls(
        current=api.cuCtxGetCurrent,
        synchronize=api.cuCtxSynchronize,
        new_stream=partial(api.cuStreamCreate, int(api.CUstream_flags.CU_STREAM_NON_BLOCKING)),
        new_event=partial(api.cuEventCreate, int(api.CUevent_flags.CU_EVENT_DISABLE_TIMING)),
        record_event=api.cuEventRecord,
        query_event=api.cuEventQuery,
        finish_event=api.cuEventSynchronize,
        follow_event=api.cuStreamWaitEvent,
        is_capturing=api.cuStreamIsCapturing,
        begin_capture=lambda stream: api.cuStreamBeginCapture(stream, relaxed),
        end_capture=api.cuStreamEndCapture,
        instantiate=lambda graph: api.cuGraphInstantiate(graph, 0),
        destroy_graph=api.cuGraphDestroy,
        replay=api.cuGraphLaunch,
        destroy_executable=api.cuGraphExecDestroy,
        memory_info=api.cuMemGetInfo,
        allocate=api.cuMemAlloc,
        free=api.cuMemFree,
        allocate_from_pool=api.cuMemAllocFromPoolAsync,
        free_to_pool=api.cuMemFreeAsync,
        trim_pool=api.cuMemPoolTrimTo,
        allocate_pinned=lambda size: api.cuMemHostAlloc(size, 0),
        allocate_mapped=lambda size: api.cuMemHostAlloc(size, mapped),
        mapped_address=lambda host: api.cuMemHostGetDevicePointer(host, 0),
        upload=api.cuMemcpyHtoDAsync,
        download=api.cuMemcpyDtoHAsync,
        download_now=api.cuMemcpyDtoH,
        copy=api.cuMemcpyDtoDAsync,
        fills={1: api.cuMemsetD8Async, 2: api.cuMemsetD16Async, 4: api.cuMemsetD32Async},
    )


class CudaContext(Context):
    checked = staticmethod(checked)

    def __init__(self, index: int) -> None:
        self.api = api = driver.api()
        if index >= (count := driver.gpu_count()):
            remedy = "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use another device."
            raise DeviceError(f"there is no device cuda:{index}, since CUDA sees {count} GPUs", remedy=remedy)
        super().__init__()
        self.name, self.index, self.calls = f"cuda:{index}", index, _calls(api)
        self._gpu = checked(api.cuDeviceGet(index), f"open {self.name}")
        self._handle = checked(api.cuDevicePrimaryCtxRetain(self._gpu), f"open {self.name}")
        self.identity = int(self._handle)
        self.memory_bytes = int(checked(api.cuDeviceTotalMem(self._gpu), f"describe {self.name}"))
        name = checked(api.cuDeviceGetName(256, self._gpu), f"describe {self.name}")
        self.model = name.partition(b"\0")[0].decode(errors="replace")
        self.processors = self.attribute("MULTIPROCESSOR_COUNT")

    def attribute(self, name: str) -> int:
        attribute = getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(checked(self.api.cuDeviceGetAttribute(attribute, self._gpu), f"describe {self.name}"))

    def new_pool(self) -> object:
        if not self.attribute("MEMORY_POOLS_SUPPORTED"):
            return None
        api, doing = self.api, "make a memory pool"
        properties = api.CUmemPoolProps()
        properties.allocType = api.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = api.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = self.index
        with self.beside_captures():
            handle = checked(api.cuMemPoolCreate(properties), doing)
            # By default each wait would hand the free memory back, and the next allocation would map it again.
            threshold = api.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
            checked(api.cuMemPoolSetAttribute(handle, threshold, api.cuuint64_t((1 << 64) - 1)), doing)
        return handle

    @cached_property
    def _bare(self) -> tuple[Any, Any]:
        ask = driver.bare("cuCtxGetCurrent", 4000, may_wait=False)
        return ask, driver.bare("cuThreadExchangeStreamCaptureMode", 10010, may_wait=False)

    def is_current_source(self, bind: Callable[[object], str]) -> str:
        place = bind(ctypes.byref(found := ctypes.c_void_p()))
        return f"not {bind(self._bare[0])}({place}) and {bind(found)}.value == {self.identity}"

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        if self.is_forked:
            raise driver.forked()
        previous = int(self.api.cuCtxGetCurrent()[1] or 0)
        # PyTorch takes the current context for its current device, which is the first GPU while there is none.
        if previous == self.identity or not (previous or self.index):
            if not previous:
                checked(self.api.cuCtxSetCurrent(self._handle), "start")
            yield
            return
        checked(self.api.cuCtxPushCurrent(self._handle), "start")
        try:
            yield
        finally:
            self.api.cuCtxPopCurrent()

    @contextlib.contextmanager
    def beside_captures(self) -> Iterator[None]:
        exchange, doing = self.api.cuThreadExchangeStreamCaptureMode, "change its capture mode"
        with self.current():
            mode = checked(exchange(self.api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED), doing)
            try:
                yield
            finally:
                exchange(mode)

    def call_beside_captures(self, function: Function, *arguments: Any) -> tuple[Any, ...]:
        """Every allocation and free comes here, and `beside_captures` takes longer than either."""
        ask, exchange, word = *self._bare, ctypes.c_uint64()
        if self.is_forked or ask(place := ctypes.byref(word)) or word.value != self.identity:
            return super().call_beside_captures(function, *arguments)
        word.value = _RELAXED
        if exchange(place):
            return super().call_beside_captures(function, *arguments)
        try:
            return function(*arguments)
        finally:
            exchange(place)
