"""The runtime's functions."""

import ctypes
import re
import struct
from ctypes import CFUNCTYPE, c_int, c_uint64, c_void_p

from mock_cuda.driver import CAPACITY, INVALID_VALUE, OUT_OF_MEMORY, SUCCESS, Driver, Launch, put, small

GPUS = [(b"gfx942:sramecc+:xnack-", 304), (b"gfx1100", 48), (b"gfx90a:sramecc+:xnack-", 104)]
"""The last has no memory pools."""
COHERENT, MAPPED = 0x40000000, 2


def _numbers(image, key):
    """Those that follow a key in a code object's metadata, which is MessagePack."""
    pattern = re.escape(bytes([0xA0 + len(key)]) + key) + rb"(?:\xcd(..)|\xcc(.)|([\x00-\x7f]))"
    return [int.from_bytes(b"".join(found), "big") for found in re.findall(pattern, image, re.DOTALL)]


class Runtime(Driver):
    kind = "hip"

    def __init__(self):
        super().__init__()
        self.version, self.coherent = 60342134, set()

    @property
    def contexts(self):
        """Just the current device, which starts as the first."""
        return vars(self.thread).setdefault("contexts", [100])

    @property
    def last_error(self):
        return getattr(self.thread, "error", SUCCESS)

    def callback(self, name):
        method = getattr(self, name)

        def call(*arguments):
            try:
                with self.lock:
                    status = method(*arguments) or SUCCESS
            except Exception as error:
                self.faults.append(error)
                status = INVALID_VALUE
            if status and name != "hipGetLastError":
                self.thread.error = status
            return status

        self.callbacks.append(CFUNCTYPE(c_int, *[c_uint64] * FUNCTIONS[name])(call))
        return ctypes.cast(self.callbacks[-1], c_void_p).value

    hipInit, hipRuntimeGetVersion = Driver.cuInit, Driver.cuDriverGetVersion
    hipGetDeviceCount, hipDeviceSynchronize = Driver.cuDeviceGetCount, Driver.cuCtxSynchronize
    hipMemGetInfo, hipMalloc, hipFree = Driver.cuMemGetInfo, Driver.cuMemAlloc, Driver.cuMemFree
    hipMemPoolCreate, hipMemPoolSetAttribute = Driver.cuMemPoolCreate, Driver.cuMemPoolSetAttribute
    hipMemPoolTrimTo, hipFreeAsync = Driver.cuMemPoolTrimTo, Driver.cuMemFreeAsync
    hipMemcpyHtoDAsync, hipMemcpyDtoHAsync = Driver.cuMemcpyHtoDAsync, Driver.cuMemcpyDtoHAsync
    hipMemcpyDtoH, hipMemcpyDtoDAsync = Driver.cuMemcpyDtoH, Driver.cuMemcpyDtoDAsync
    hipMemsetD8Async, hipMemsetD16Async = Driver.cuMemsetD8Async, Driver.cuMemsetD16Async
    hipMemsetD32Async, hipStreamWaitEvent = Driver.cuMemsetD32Async, Driver.cuStreamWaitEvent
    hipStreamCreateWithFlags, hipStreamIsCapturing = Driver.cuStreamCreate, Driver.cuStreamIsCapturing
    hipEventCreateWithFlags, hipEventRecord = Driver.cuEventCreate, Driver.cuEventRecord
    hipEventQuery, hipEventSynchronize = Driver.cuEventQuery, Driver.cuEventSynchronize
    hipThreadExchangeStreamCaptureMode = Driver.cuThreadExchangeStreamCaptureMode
    hipStreamBeginCapture, hipStreamEndCapture = Driver.cuStreamBeginCapture, Driver.cuStreamEndCapture
    hipGraphInstantiateWithFlags, hipGraphLaunch = Driver.cuGraphInstantiateWithFlags, Driver.cuGraphLaunch
    hipGraphDestroy, hipGraphExecDestroy = Driver.cuGraphDestroy, Driver.cuGraphExecDestroy

    def hipGetLastError(self):
        return vars(self.thread).pop("error", SUCCESS)

    def hipGetDevice(self, device):
        put(device, self.contexts[0] - 100, c_int)

    def hipSetDevice(self, device):
        self.contexts[0] = 100 + small(device)

    def hipGetDevicePropertiesR0600(self, address, device):
        from hip import hip

        (arch, processors), fields = GPUS[small(device)], hip.hipDeviceProp_t.fromObj(address)
        fields.multiProcessorCount, fields.totalGlobalMem = processors, CAPACITY
        fields.memoryPoolsSupported = small(device) < 2
        # hip-python cannot set these two, the fields `name` and `gcnArchName`.
        for offset, text in (0, b"Mock GPU\0"), (1160, arch + b"\0"):
            ctypes.memmove(address + offset, text, len(text))

    def hipMallocFromPoolAsync(self, result, size, pool, stream):
        """Every other time that it runs out, it gives a null pointer and no error, as some releases do."""
        status = self.cuMemAllocFromPoolAsync(result, size, pool, stream)
        self.calls += [("out of memory",)] * (status == OUT_OF_MEMORY)
        return put(result, 0) if status and self.calls.count(("out of memory",)) % 2 else status

    def hipHostMalloc(self, result, size, flags):
        self.cuMemHostAlloc(result, size, flags)
        if flags & COHERENT and flags & MAPPED:
            self.coherent.add(c_uint64.from_address(result).value)

    def hipHostGetDevicePointer(self, result, address, flags):
        assert address in self.coherent and not small(flags)
        put(result, address)

    def hipModuleLoadData(self, module, image):
        start, size, count = struct.unpack("<40xQ10xHH", ctypes.string_at(image, 62))
        code = ctypes.string_at(image, start + size * count)
        assert b"amdhsa--" + GPUS[self.contexts[0] - 100][0].partition(b":")[0] in code
        put(module, len(self.images))
        self.images.append(code)

    def hipModuleGetFunction(self, function, module, name):
        assert ctypes.string_at(name) + b".kd" in self.images[module]
        put(function, module)

    def hipModuleLaunchKernel(self, function, x, y, z, width, height, depth, shared, stream, pointers, extra):
        """It reads each parameter from where the code object says that it lies."""
        grid, block, image = (
            tuple(map(small, (x, y, z))),
            tuple(map(small, (width, height, depth))),
            self.images[function],
        )
        assert all(0 < blocks * threads < 1 << 32 for blocks, threads in zip(grid, block, strict=True))
        assert [block[0] * block[1] * block[2]] == _numbers(image, b".max_flat_workgroup_size")
        first, buffer, second, size, end = struct.unpack("5P", ctypes.string_at(extra, 40))
        assert (pointers, first, second, end) == (0, 1, 2, 3)
        given = ctypes.string_at(buffer, c_uint64.from_address(size).value)
        places = list(zip(_numbers(image, b".offset"), _numbers(image, b".size"), strict=True))
        assert len(given) == max(map(sum, places), default=0)
        words = [given[offset : offset + length].ljust(8, b"\0") for offset, length in places]
        self.launch(Launch(grid, block, small(shared), stream, self.contexts[0], image, words))


FUNCTIONS = {name: getattr(Runtime, name).__code__.co_argcount - 1 for name in dir(Runtime) if name.startswith("hip")}
"""How many arguments each takes."""
