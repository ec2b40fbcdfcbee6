"""A GPU as a device, but for its compiler and its launches."""

import contextlib
import weakref
from collections.abc import Callable, Sequence

from ...core.errors import DeviceError
from ..device import Borrowed, Device, Program, View
from ..layout import Layout
from .context import Context
from .kernels import Called
from .memory import Pool
from .records import Records
from .streams import HOME, OwnView, Streams
from .transfers import Transfers


class Gpu(Device):
    dlpack_type: int

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context, self.name, self.model = context, context.name, context.model
        self.processors, self.memory_bytes = context.processors, context.memory_bytes
        self._streams = streams = Streams(context, self.current_stream)
        self._pool, self._transfers = Pool(context, streams), Transfers(context, streams)
        self._records = Records(self, context, streams)

    def allocate(self, layout: Layout) -> View:
        # Whole words, because an 8-bit atomic touches the word round its byte.
        allocation = self._pool.allocate((max(layout.high - layout.low, 1) + 3) // 4 * 4)
        return OwnView(allocation.address - layout.low, layout, self, allocation)

    def upload(self, to: View, source: int) -> None:
        self._transfers.upload(to, source)

    def download(self, to: int, source: View) -> None:
        if isinstance(source, OwnView) and source.owner.is_exported:
            self._streams.wait()
        self._transfers.download(to, source)

    def copy(self, to: View, source: View) -> None:
        self._transfers.copy(to, source)

    def fill(self, to: View, element: bytes) -> None:
        self._transfers.fill(to, element)

    def enqueue(self, function: Callable[[int], object], views: Sequence[View], written: Sequence[int]) -> None:
        self._streams.submit(views, written, function)

    def calling(self, function: Callable[..., object]) -> Program:
        called = Called(self.context, self._streams, self._records, function)
        return Program(called.run, inline=called.inline, function=function)

    def new_stream(self) -> int:
        return self._streams.fresh()

    def bundle(
        self, steps: Sequence[Callable[[], None]], views: Sequence[View], written: Sequence[int]
    ) -> Callable[[], None]:
        calls, checked, graph = self.context.calls, self.context.checked, self._streams.bundle(steps)

        def replay() -> None:
            self._streams.submit(views, written, lambda stream: checked(calls.replay(graph, stream), "replay"))

        def destroy() -> None:
            """The driver lets a replay that is in flight end first."""
            with contextlib.suppress(DeviceError), self.context.beside_captures():
                calls.destroy_executable(graph)

        weakref.finalize(replay, destroy).atexit = False
        return replay

    def check(self) -> None:
        if self._records.record[0]:
            self.sync()

    def report(self) -> None:
        if self._records.record[0] or self._records.log:
            self.sync()

    def sync(self) -> None:
        if not self.context.is_forked:
            self._pool.release()
            self._records.sync()

    def dlpack_device(self) -> tuple[int, int]:
        return self.dlpack_type, self.context.index

    def share_with(self, view: View, stream: int | None) -> None:
        with self.context.current(), self._streams.lock:
            if isinstance(view, Borrowed):
                self._streams.join({view.stream()} - {HOME}, [HOME])
            else:
                self._pool.export(view.owner)
                self._streams.order(HOME, (), [view.owner])
            # DLPack's -1 asks for no ordering, and None, 0 and 1 are the default stream.
            if stream is not None and stream > 1:
                self._streams.join([HOME], [stream])
