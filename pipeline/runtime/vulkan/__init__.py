"""A Vulkan adapter as a device. It has one queue, so its streams are all the same."""

from collections.abc import Callable, Sequence

from ...core.artifact import Artifact
from ..device import Device, Program, TargetName, View
from ..layout import Layout
from . import adapters
from .context import Context
from .kernels import Loaded, pipeline_layout
from .memory import Pool, spot_of
from .queue import Queue
from .records import Records
from .transfers import Transfers


class Vulkan(Device):
    forward_progress = False

    def __init__(self, index: int, adapter: adapters.Adapter) -> None:
        super().__init__()
        self.index = index
        self.name, self.model, self.memory_bytes = f"vulkan:{index}", adapter.model, adapter.memory_bytes
        self.arch, self.processors = adapter.arch(), adapter.processors
        self._context = context = Context(self.name, adapter)
        self._queue = queue = Queue(context)
        self._pool, self._transfers, self._layout = (
            Pool(context, queue),
            Transfers(context, queue),
            pipeline_layout(context),
        )
        self._records = Records(context, queue, self._transfers)

    def target(self) -> TargetName:
        return "spirv", self.arch, None

    def toolchain(self) -> str:
        return "the driver, which has a cache of its own"

    def load(self, artifact: Artifact) -> Program:
        self._context.require_alive()
        self._records.prepare(artifact)
        loaded = Loaded(self._context, self._queue, self._transfers, self._records, self._layout, artifact)
        return Program(loaded.run, self._records, self.processors)

    def allocate(self, layout: Layout) -> View:
        allocation = self._pool.allocate(layout.high - layout.low)
        return View(allocation.spot.buffer.address + allocation.spot.offset - layout.low, layout, self, allocation)

    def upload(self, to: View, source: int) -> None:
        self._transfers.upload(spot_of(to), source, to.layout.high)

    def download(self, to: int, source: View) -> None:
        self._transfers.download(to, spot_of(source), source.layout.high - source.layout.low)

    def copy(self, to: View, source: View) -> None:
        self._transfers.copy(spot_of(to), spot_of(source), source.layout.high - source.layout.low)

    def fill(self, to: View, element: bytes) -> None:
        self._transfers.fill(spot_of(to), to.layout.high, element)

    def bundle(
        self, steps: Sequence[Callable[[], None]], views: Sequence[View], written: Sequence[int]
    ) -> Callable[[], None]:
        return self._queue.bundle(steps)

    def check(self) -> None:
        if not self._context.is_forked and self._records.record[0]:
            self.sync()

    def report(self) -> None:
        if self._records.record[0] or self._records.log:
            self.sync()

    def sync(self) -> None:
        if not self._context.is_forked:
            self._records.sync()

    def dlpack_device(self) -> tuple[int, int]:
        return 7, self.index

    def share_with(self, view: View, stream: int | None) -> None:
        raise BufferError(f"no other library can use the memory of {self.name}: copy it with .numpy()")


def open_device(index: int) -> Device:
    return Vulkan(index, adapters.numbered(index))
