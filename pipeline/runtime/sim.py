"""The checking interpreter as a device. It uses host memory in place, and knows which of its own is uninitialised."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..core.artifact import Artifact
from ..core.errors import DeviceError
from . import reports
from .device import Device, Program, TargetName, View
from .host_memory import HostDevice, aligned
from .layout import Layout
from .parameters import packer

Found = list[tuple[str, Exception]]
"""The kind of each `Finding`, with its error."""


class _Allocation:
    def __init__(self, layout: Layout) -> None:
        self.address, self._memory = aligned(layout.high - layout.low, Sim.name)
        self.size, self.cell_bytes = layout.high - layout.low, layout.dtype.part.size
        self.written = np.zeros(self.size // self.cell_bytes, bool)
        """A flag for each element, or part of a complex one."""


class Sim(HostDevice):
    name, model = "sim", "the checking interpreter"

    def __init__(self) -> None:
        super().__init__()
        self.settings = [self.target]
        self.found: Found | None = None
        """Not None while the static proofs are off."""

    def target(self) -> TargetName:
        return "sim", None if self.found is None else "unproved", None

    def load(self, artifact: Artifact) -> Program:
        interpret, pack = artifact.code.function, packer(artifact.parameters).pack
        assert interpret is not None

        def run(grid: tuple[int, ...], values: Sequence[Any], views: Sequence[View], _: object, waits: bool) -> None:
            for view in views:
                # Its flags follow the dtype that it was made with.
                if isinstance(view.owner, _Allocation) and view.layout.dtype.part.size != view.owner.cell_bytes:
                    view.owner.written[:] = True
            written = {
                view.address: (owner.written, (view.address - owner.address) // owner.cell_bytes)
                for view in views
                if isinstance(owner := view.owner, _Allocation) and not owner.written.all()
            }
            try:
                with self.turn:
                    outcome = interpret(grid, pack(*values), written)
            except MemoryError:
                raise DeviceError("sim is out of memory for this launch", remedy="Check a smaller one.") from None
            if outcome.log[0]:
                reports.write_log(outcome.log)
            found = [(kind, e if isinstance(e, Exception) else reports.failure(e)) for kind, e in outcome.findings]
            if self.found is not None:
                self.found += found
            if found:
                self.fail(found[0][1], waits)

        return Program(run)

    def allocate(self, layout: Layout) -> View:
        owner = _Allocation(layout)
        return View(owner.address - layout.low, layout, self, owner)

    def upload(self, to: View, source: int) -> None:
        super().upload(to, source)
        _flags_of(to)[:] = True

    def copy(self, to: View, source: View) -> None:
        super().copy(to, source)
        flags, known = _flags_of(to), _flags_of(source)
        flags[:] = known if len(known) == len(flags) else known.all()

    def fill(self, to: View, element: bytes) -> None:
        super().fill(to, element)
        _flags_of(to)[:] = True

    def enqueue(self, function: Callable[[int], object], views: Sequence[View], written: Sequence[int]) -> None:
        super().enqueue(function, views, written)
        for place in written:
            _flags_of(views[place])[:] = True

    def share_with(self, view: View, stream: int | None) -> None:
        # The other library may write it at any time, unseen.
        if isinstance(view.owner, _Allocation):
            view.owner.written[:] = True


def _flags_of(view: View) -> np.ndarray[Any, Any]:
    """For all that it spans."""
    if not isinstance(owner := view.owner, _Allocation):
        return np.ones(1, bool)
    first, end = (view.address - owner.address + reach for reach in (view.layout.low, view.layout.high))
    return owner.written[first // owner.cell_bytes : end // owner.cell_bytes]


def open_device(index: int) -> Device:
    if index:
        raise DeviceError(f"there is no device sim:{index}", remedy="Use sim.")
    return Sim()


@contextlib.contextmanager
def unproved() -> Iterator[Found]:
    """Inside this, launches on `sim` skip the proofs of races and divergence, and run.

    They raise as usual. The list that it gives also collects the findings that the first one hides.
    """
    from .devices import numbered

    device = numbered("sim", 0)
    assert isinstance(device, Sim)
    outer, device.found = device.found, []
    try:
        yield device.found
    finally:
        device.found = outer
