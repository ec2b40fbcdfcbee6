"""What the rest of Ruda asks of a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self

from ..core.artifact import Artifact, TensorMap
from ..core.errors import DeviceError
from .layout import Layout

TargetName = tuple[str, str | None, str | None]
"""A target, its architecture and the version of its instruction set."""


class View:
    """A tensor argument from any library: where its elements are, and the object that keeps them there."""

    __slots__ = ("address", "device", "layout", "owner")

    def __init__(self, address: int, layout: Layout, device: "Device | None", owner: Any) -> None:
        self.address = address
        self.layout = layout
        self.device = device
        """None for a host array, which goes wherever the launch runs."""
        self.owner = owner

    def is_writable(self) -> bool:
        return True

    def mark_written(self) -> None:
        """Tell the owner's library that a launch changes the elements."""

    def is_on(self, stream: int) -> bool:
        """Work on this stream may read and write it, with nothing to do before or after."""
        return False

    def is_on_source(self, name: str, bind: Callable[[object], str]) -> str:
        """Python text for `is_on(stream)` of the view in a variable, which is likely to be of this one's class."""
        return f"{name}.is_on(stream)"

    def seen_as(self, offset: int, layout: Layout) -> Self:
        """Other elements of the same memory, the first of them `offset` bytes on."""
        other = object.__new__(type(self))
        other.address, other.layout, other.device, other.owner = self.address + offset, layout, self.device, self.owner
        return other


class Borrowed(View):
    """Memory that another library owns."""

    __slots__ = ()

    def stream(self) -> int:
        """The stream on which that library orders work on these elements. 0 is the device's own."""
        return 0

    def retain(self, stream: int) -> bool:
        """See that the memory outlasts what is queued on `stream`. False leaves that to the device."""
        return False


class Described(Borrowed):
    """An array that is known only by what it says of itself."""

    __slots__ = ("_stream", "_writable")

    def __init__(
        self, address: int, layout: Layout, device: "Device | None", owner: Any, writable: bool, stream: int = 0
    ) -> None:
        super().__init__(address, layout, device, owner)
        self._writable, self._stream = writable, stream

    def seen_as(self, offset: int, layout: Layout) -> Self:
        return type(self)(self.address + offset, layout, self.device, self.owner, self._writable, self._stream)

    def is_writable(self) -> bool:
        return self._writable

    def stream(self) -> int:
        return self._stream


Run = Callable[[tuple[int, ...], tuple[Any, ...], Sequence[View], Sequence[int], bool], None]
"""Launches loaded code, given its grid, the values of its parameters, its tensors, the places among those that it
writes, and whether to wait for it."""


@dataclass(frozen=True)
class Program:
    run: Run
    buffers: Any = None
    """Has the address of each of the runtime's buffers that the code binds, as `claim`, `failure` and `log`."""
    processors: int = 1
    encoders: Mapping[TensorMap, Callable[[int, Layout], bytes]] = field(default_factory=dict)
    """Each gives the value of a parameter, from its tensor's address and layout."""
    needs_host_views: bool = True
    """If not, host arrays may be left out of the views that `run` is given."""
    binds_views: bool = False
    """The value of a tensor's parameter is its view, and not its address."""
    inline: Callable[[Callable[[object], str], str, str | None, Sequence[str]], list[str]] | None = None
    """Writes lines that `run` the grid `blocks` with the values `parameters`, unless there is a failure to raise or
    work to order. It takes what names an object, a test that the views are on `stream`, the text of another library's
    current stream if they are all that library's, and the lines that follow a launch. Values are then kept for later
    launches, so they must be plain data, and the same for every thread."""
    function: Callable[..., object] | None = None
    """What it calls, if `Device.calling` made it."""


class Device(ABC):
    """All that touches a view is ordered with the other work on its memory, on whichever stream, and keeps it alive."""

    name: str
    model: str
    processors: int
    memory_bytes: int
    on_host = False
    """Its kernels can use host memory as it is."""
    forward_progress = True
    settings: Sequence[Callable[[], object]] = ()
    """`target` gives the same for as long as each of these does."""

    def __init__(self) -> None:
        self.current_stream = ContextVar("current_stream", default=0)

    @abstractmethod
    def target(self) -> TargetName: ...

    def toolchain(self) -> str | None:
        """What its code depends on besides the target and Ruda itself. None keeps the code out of the disk cache."""
        return None

    def assemble(self, artifact: Artifact) -> Artifact:
        """The slow part of loading, whose result the disk cache keeps."""
        return artifact

    def is_current(self, artifact: Artifact) -> bool:
        """Whether what the disk cache has kept is still good, where it needed tools that `toolchain` leaves out."""
        return True

    @abstractmethod
    def load(self, artifact: Artifact) -> Program: ...

    @abstractmethod
    def allocate(self, layout: Layout) -> View: ...

    @abstractmethod
    def upload(self, to: View, source: int) -> None:
        """Copy all the bytes that a view with no negative step spans, from the host. The source is free on return."""

    @abstractmethod
    def download(self, to: int, source: View) -> None:
        """Copy all the bytes that a view spans to the host, and wait for that."""

    @abstractmethod
    def copy(self, to: View, source: View) -> None:
        """Copy all the bytes that a view spans, to another of the same layout."""

    @abstractmethod
    def fill(self, to: View, element: bytes) -> None:
        """`to` is dense."""

    def enqueue(self, function: Callable[[int], object], views: Sequence[View], written: Sequence[int]) -> None:
        """Call it with the native handle of the stream for work on these views."""
        raise DeviceError(f"{self.name} has no stream that another library can use", remedy="Use cuda, hip or cpu.")

    def calling(self, function: Callable[..., object]) -> Program:
        """Each launch of it has `enqueue` call `function(stream, *values)`."""

        def run(grid: object, values: Sequence[Any], views: Sequence[View], written: Sequence[int], _: bool) -> None:
            self.enqueue(lambda stream: function(stream, *values), views, written)

        return Program(run, function=function)

    def new_stream(self) -> int:
        """A value for `current_stream`."""
        return 0

    @abstractmethod
    def bundle(
        self, steps: Sequence[Callable[[], None]], views: Sequence[View], written: Sequence[int]
    ) -> Callable[[], None]:
        """What repeats these steps, which have not run, as one piece of work on these views."""

    @abstractmethod
    def check(self) -> None:
        """Raise the failure of an earlier launch, if one is known by now. Each is raised once."""

    def report(self) -> None:
        """After a download: write out what the launches that it waited for printed, and `check`."""
        self.check()

    @abstractmethod
    def sync(self) -> None:
        """Wait for every launch, write out what they printed, and `check`."""

    def dlpack_device(self) -> tuple[int, int]:
        raise BufferError(f"DLPack has no name for the device {self.name}")

    def share_with(self, view: View, stream: int | None) -> None:  # noqa: B027  (most devices have no streams)
        """Another library is about to use the view. Make its stream wait for the launches so far."""
