"""The driver's functions."""

import ctypes
import struct
import threading
from ctypes import CFUNCTYPE, c_int, c_uint64, c_void_p
from dataclasses import dataclass, replace
from typing import NamedTuple

from .timeline import Timeline

SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, INVALID_CONTEXT, NOT_READY = 0, 1, 2, 201, 600
CAPACITY, PROCESSORS = 64 << 20, 132
STREAM_SERIALIZATION = 6
CAPABILITIES = [(9, 0), (8, 0), (7, 0)]
"""The last has no memory pools."""
RELAXED = 2


def put(address, value, kind=c_uint64):
    kind.from_address(address).value = value


def small(word):
    """A 32-bit argument, from the register or stack slot that holds it."""
    return word & 0xFFFFFFFF


class TensorMap(NamedTuple):
    address: int
    element_bytes: int
    lengths: tuple
    steps: tuple
    box: tuple
    swizzle: int


@dataclass
class Launch:
    grid: tuple
    block: tuple
    shared: int
    stream: int
    context: int
    image: bytes
    words: list
    """The first of each parameter."""
    early: bool = False

    def parameter(self, place, kind=c_uint64):
        return kind.from_buffer_copy(self.words[place]).value


class Driver:
    """Each `cu` method takes its C arguments as words. Device memory is host memory."""

    kind, last_error = "cuda", SUCCESS

    def __init__(self):
        self.callbacks, self.memory, self.pinned, self.images = [], {}, [], [None]
        self.events, self.version, self.maps, self.limits = {}, 13050, [], {}
        self.timeline, self.streams, self.graphs, self.recordings = Timeline(), {}, [None], {}
        self.lock, self.thread = threading.RLock(), threading.local()
        self.reset()

    @property
    def contexts(self):
        return vars(self.thread).setdefault("contexts", [])

    def reset(self):
        self.calls, self.launches, self.on_launch, self.capturing, self.busy = [], [], None, set(), False
        self.faults, self.cached = [], 0

    def find(self, name, result):
        method = getattr(self, name.decode(), None)
        if method is None:
            put(result, 0)
            return SUCCESS
        needs_context = not name.startswith((b"cuInit", b"cuDriver", b"cuDevice", b"cuPointer", b"cuGraphExec"))
        needs_context &= not name.startswith((b"cuCtx", b"cuGetProc")) or name == b"cuCtxSynchronize"

        def call(*arguments):
            try:
                with self.lock:
                    return INVALID_CONTEXT if needs_context and not self.contexts else method(*arguments) or SUCCESS
            except Exception as error:
                self.faults.append(error)
                return INVALID_VALUE

        self.callbacks.append(CFUNCTYPE(c_int, *[c_uint64] * (method.__code__.co_argcount - 1))(call))
        put(result, ctypes.cast(self.callbacks[-1], c_void_p).value)
        return SUCCESS

    def touch(self, stream, address, size, writes):
        """Says that work on a stream uses these bytes."""
        (start,) = (start for start, (length, *_) in list(self.memory.items()) if 0 <= address - start < length)
        assert address + size <= start + self.memory[start][0] and self.memory[start][2] == self.contexts[-1]
        self.timeline.access(self.queue(stream), start, writes)
        return address

    def queue(self, stream):
        """Each context has a default stream of its own."""
        assert self.streams.get(stream, self.contexts[-1]) == self.contexts[-1]
        return self.contexts[-1], stream

    def submit(self, stream, work):
        """`work` takes the stream that runs it, which for a graph is not this one."""
        if stream in self.recordings:
            self.recordings[stream].append(work)
        else:
            work(stream)

    def require_safe(self):
        assert not self.capturing or getattr(self.thread, "mode", 0) == RELAXED, "this would spoil a capture"

    def cuInit(self, flags):
        pass

    def cuGetProcAddress(self, name, result, version, flags, status):
        assert small(version) <= self.version and not flags
        put(status, 0, c_int)
        return self.find(ctypes.string_at(name), result)

    def cuDriverGetVersion(self, version):
        put(version, self.version, c_int)

    def cuDeviceGetCount(self, count):
        put(count, len(CAPABILITIES), c_int)

    def cuDeviceGet(self, device, index):
        put(device, small(index), c_int)

    def cuDeviceGetAttribute(self, value, attribute, device):
        major, minor = CAPABILITIES[small(device)]
        put(value, {75: major, 76: minor, 16: PROCESSORS, 115: major > 7}[small(attribute)], c_int)

    def cuDeviceGetName(self, name, length, device):
        ctypes.memmove(name, b"Mock GPU\0rest", 13)

    def cuDeviceTotalMem(self, result, device):
        put(result, CAPACITY)

    def cuDevicePrimaryCtxRetain(self, context, device):
        put(context, 100 + small(device))

    def cuCtxGetCurrent(self, context):
        put(context, self.contexts[-1] if self.contexts else 0)

    def cuCtxSetCurrent(self, context):
        self.contexts[-1:] = [context]

    def cuCtxPushCurrent(self, context):
        self.contexts.append(context)

    def cuCtxPopCurrent(self, context):
        put(context, self.contexts.pop())

    def cuCtxSynchronize(self):
        assert not (self.recordings or self.capturing), "this would spoil a capture, whatever the mode"
        self.calls.append(("wait",))
        self.timeline.wait()

    def used(self):
        return self.cached + sum(size for size, *_ in list(self.memory.values()))

    def cuMemGetInfo(self, free, total):
        put(free, CAPACITY - self.used())
        put(total, CAPACITY)

    def cuMemAlloc(self, result, size):
        self.require_safe()
        assert size > 0
        if size > CAPACITY - self.used():
            return OUT_OF_MEMORY
        block = ctypes.create_string_buffer(b"\xcd" * (size + 256))
        address = ctypes.addressof(block) + -ctypes.addressof(block) % 256
        self.memory[address] = size, block, self.contexts[-1]
        return put(result, address)

    def cuMemFree(self, address):
        self.free(address, "host")

    def free(self, address, stream):
        self.require_safe()
        self.touch(stream, address, 1, writes=True)
        del self.memory[address], self.timeline.accesses[address]

    def cuMemPoolCreate(self, pool, properties):
        assert struct.unpack("4i", ctypes.string_at(properties, 16)) == (1, 0, 1, self.contexts[-1] - 100)
        put(pool, self.contexts[-1] + 100)

    def cuMemPoolSetAttribute(self, pool, attribute, value):
        assert small(attribute) == 4 and c_uint64.from_address(value).value >= CAPACITY

    def cuMemPoolTrimTo(self, pool, kept):
        self.calls.append(("trim",))
        self.cached = 0

    def cuMemAllocFromPoolAsync(self, result, size, pool, stream):
        """Its pool is so fragmented that only a trim makes large freed blocks usable."""
        assert pool == self.contexts[-1] + 100 and stream not in self.recordings
        if status := self.cuMemAlloc(result, size):
            return status
        self.touch(stream, c_uint64.from_address(result).value, size, writes=True)
        return SUCCESS

    def cuMemFreeAsync(self, address, stream):
        assert stream not in self.recordings
        self.cached += size if (size := self.memory[address][0]) > CAPACITY // 2 else 0
        self.free(address, stream)

    def cuMemHostAlloc(self, result, size, flags):
        self.pinned.append(ctypes.create_string_buffer(b"\xcd" * size))
        put(result, ctypes.addressof(self.pinned[-1]))

    def cuMemHostGetDevicePointer(self, result, address, flags):
        put(result, address)

    def cuPointerGetAttribute(self, result, attribute, address):
        blocks = self.memory.items()
        put(result, next(home for start, (size, _, home) in blocks if 0 <= address - start < size) - 100, c_int)

    def is_pinned(self, address, size):
        return any(0 <= address - ctypes.addressof(block) <= len(block) - size for block in self.pinned)

    def cuMemcpyHtoDAsync(self, to, source, size, stream):
        assert self.is_pinned(source, size) and stream not in self.recordings
        self.calls.append(("upload", size))
        ctypes.memmove(self.touch(stream, to, size, writes=True), sent := ctypes.string_at(source, size), size)

        def compare():
            assert ctypes.string_at(source, size) == sent, "the source changed before the copy had ended"

        self.timeline.once_seen(self.queue(stream), compare)

    def cuMemcpyDtoHAsync(self, to, source, size, stream):
        assert self.is_pinned(to, size) and stream not in self.recordings
        self.calls.append(("download", size))
        sent = ctypes.string_at(self.touch(stream, source, size, writes=False), size)
        self.timeline.once_seen(self.queue(stream), lambda: ctypes.memmove(to, sent, size))

    def cuMemcpyDtoH(self, to, source, size):
        ctypes.memmove(to, self.touch(0, source, size, writes=False), size)
        self.timeline.wait(self.timeline.now(self.queue(0)))

    def cuMemcpyDtoDAsync(self, to, source, size, stream):
        def copy(on):
            ctypes.memmove(self.touch(on, to, size, writes=True), self.touch(on, source, size, writes=False), size)

        self.submit(stream, copy)

    def set(self, to, value, width, count, stream):
        assert to % width == 0
        pattern = value.to_bytes(8, "little")[:width] * count
        self.submit(stream, lambda on: ctypes.memmove(self.touch(on, to, len(pattern), True), pattern, len(pattern)))

    def cuMemsetD8Async(self, to, value, count, stream):
        self.set(to, value, 1, count, stream)

    def cuMemsetD16Async(self, to, value, count, stream):
        self.set(to, value, 2, count, stream)

    def cuMemsetD32Async(self, to, value, count, stream):
        self.set(to, value, 4, count, stream)

    def cuModuleLoadData(self, module, image):
        put(module, len(self.images))
        self.images.append(ctypes.string_at(image))

    def cuModuleGetFunction(self, function, module, name):
        put(function, module)

    def cuFuncSetAttribute(self, function, attribute, value):
        assert small(attribute) == 8
        self.limits[function] = small(value)

    def cuLaunchKernelEx(self, config, function, pointers, extra):
        *sizes, stream, attributes, count = struct.unpack("7IPPI", ctypes.string_at(config, 52))
        assert not count or struct.unpack("I4xi", ctypes.string_at(attributes, 12 * count)) == (STREAM_SERIALIZATION, 1)
        grid, block, shared = tuple(sizes[:3]), tuple(sizes[3:6]), sizes[6]
        assert not extra and shared <= self.limits.get(function, 48 << 10) and min(grid + block) > 0
        places = []
        while place := c_uint64.from_address(pointers + 8 * len(places)).value:
            places.append(place)
        words = [ctypes.string_at(place, 8) for place in places]
        self.launch(Launch(grid, block, shared, stream, self.contexts[-1], self.images[function], words, bool(count)))

    def launch(self, launch):
        def run(on):
            self.launches.append(replace(launch, stream=on))
            self.calls.append(("launch", on))
            if self.on_launch:
                self.on_launch(self.launches[-1])

        self.submit(launch.stream, run)

    def cuTensorMapEncodeTiled(
        self, result, dtype, rank, address, lengths, steps, box, strides, interleave, swizzle, promotion, fill
    ):
        """It holds its arguments to the driver's documented limits. The map's words all hold its place in `maps`."""
        rank, size, swizzle = small(rank), {0: 1, 1: 2, 2: 4, 4: 8}[small(dtype)], (0, 32, 64, 128)[small(swizzle)]
        assert 1 <= rank <= 5 and steps and address % 16 == 0 and small(interleave) == small(fill) == 0
        lengths, steps, box, strides = (
            tuple((kind * count).from_address(array))
            for kind, count, array in zip(
                (c_uint64, c_uint64, c_int, c_int),
                (rank, rank - 1, rank, rank),
                (lengths, steps, box, strides),
                strict=True,
            )
        )
        assert all(0 < length <= 1 << 32 for length in lengths) and all(0 < length <= 256 for length in box)
        assert all(step % 16 == 0 and step < 1 << 40 for step in steps) and strides[0] == 1
        assert all(0 < stride <= 8 for stride in strides)
        assert box[0] * size % 16 == 0 and (not swizzle or box[0] * size <= swizzle)
        ctypes.memmove(result, struct.pack("16Q", *[len(self.maps)] * 16), 128)
        self.maps.append(TensorMap(address, size, lengths, steps, box, swizzle))
        self.calls.append(("encode",))

    def map_of(self, launch, place):
        return self.maps[launch.parameter(place)]

    def cuStreamCreate(self, stream, flags):
        assert small(flags) == 1
        self.streams[1000 + len(self.streams)] = self.contexts[-1]
        put(stream, 999 + len(self.streams))

    def cuStreamIsCapturing(self, stream, status):
        put(status, stream in self.capturing or stream in self.recordings, c_int)

    def cuEventCreate(self, event, flags):
        self.events[len(self.events) + 1] = None
        put(event, len(self.events))

    def cuEventRecord(self, event, stream):
        assert stream not in self.recordings
        self.events[event] = stream, self.timeline.now(self.queue(stream))

    def cuEventQuery(self, event):
        self.require_safe()
        return NOT_READY if self.busy else self.timeline.wait(self.events[event][1])

    def cuEventSynchronize(self, event):
        self.require_safe()
        self.calls.append(("wait for", self.events[event][0]))
        self.timeline.wait(self.events[event][1])

    def cuStreamWaitEvent(self, stream, event, flags):
        self.calls.append(("order", self.events[event][0], stream))
        self.timeline.follow(self.queue(stream), self.events[event][1])

    def cuThreadExchangeStreamCaptureMode(self, mode):
        old, self.thread.mode = getattr(self.thread, "mode", 0), c_int.from_address(mode).value
        put(mode, old, c_int)

    def cuStreamBeginCapture(self, stream, mode):
        assert stream in self.streams and stream not in self.recordings
        self.recordings[stream] = []

    def cuStreamEndCapture(self, stream, graph):
        put(graph, len(self.graphs))
        self.graphs.append(self.recordings.pop(stream))

    def cuGraphInstantiateWithFlags(self, executable, graph, flags):
        put(executable, len(self.graphs))
        self.graphs.append(self.graphs[graph])

    def cuGraphDestroy(self, graph):
        self.graphs[graph] = None

    def cuGraphExecDestroy(self, executable):
        self.require_safe()
        self.graphs[executable] = None

    def cuGraphLaunch(self, executable, stream):
        self.calls.append(("replay", stream))
        for work in self.graphs[executable]:
            self.submit(stream, work)
