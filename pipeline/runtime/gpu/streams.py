"""Orders a GPU's work by the memory that it touches.

Each allocation knows the streams that may still be using it. Work on another stream waits for those, unless all of them
only read. So a program with one stream records no event.

Work with another library's tensors runs on that library's current stream. That stream is not Ruda's to keep, so if the
work touches Ruda's memory it is joined to the home stream before and after.
"""

import bisect
import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from ..device import Borrowed, View
from .context import Context

HOME = 0
"""The legacy default stream, which is PyTorch's and CuPy's default too."""

_SIDE_STREAMS = 32
"""They are handed out in turn and never destroyed, so an allocation may name one for as long as it likes."""

ResultT = TypeVar("ResultT")


class Users:
    """The streams whose work on an allocation may not have ended."""

    __slots__ = ("is_exported", "only", "readers", "writer")

    def __init__(self, stream: int) -> None:
        self.only: int | None = stream
        """The one stream that may use it with no more ado; None while there are several `readers`."""
        self.writer, self.readers = stream, frozenset((stream,))
        self.is_exported = False
        """Another library may use it unseen, and expects Ruda's work on the home stream."""


class OwnView(View):
    __slots__ = ()

    def is_on(self, stream: int) -> bool:
        return self.owner.only == stream  # type: ignore[no-any-return]

    def is_on_source(self, name: str, bind: Callable[[object], str]) -> str:
        return f"({name}.owner.only == stream if type({name}) is {bind(OwnView)} else {name}.is_on(stream))"


class Streams:
    def __init__(self, context: Context, current: ContextVar[int]) -> None:
        self._context, self._calls, self._checked = context, context.calls, context.checked
        self.current = current
        self.lock = threading.RLock()
        """Held from ordering a piece of work until it is queued."""
        self.held: deque[tuple[Any, Sequence[View]]] = deque()
        """Other libraries' tensors, each list with an event that follows its launch."""
        self.exported: list[tuple[int, int]] = []
        """Where each exported allocation starts and ends, in order."""
        self._waiters: list[None] = []
        """One for each thread in `wait`, which leaves without the lock: a list's `pop` is atomic."""
        self._spare_events: list[Any] = []
        self._sides: dict[int | None, int] = {}
        self._turns = itertools.cycle(range(_SIDE_STREAMS))
        self._is_bundling = False

    def _side(self, number: int | None) -> int:
        with self._context.current(), self.lock:
            if number not in self._sides:
                self._sides[number] = int(self._checked(self._calls.new_stream(), "make a stream"))
            return self._sides[number]

    def fresh(self) -> int:
        return self._side(next(self._turns))

    def event(self, stream: int) -> Any:
        """Follows what is on the stream now. Give it to `finish` in the end."""
        try:
            event = self._spare_events.pop()
        except IndexError:
            event = self._checked(self._calls.new_event(), "make an event")
        self._checked(self._calls.record_event(event, stream), "record an event")
        return event

    def finish(self, event: Any) -> None:
        with self._context.beside_captures():
            self._checked(self._calls.finish_event(event), f"finish the work on {self._context.name}")
        self._spare_events.append(event)

    def _is_capturing(self, stream: int) -> bool:
        return stream != HOME and bool(int(self._checked(self._calls.is_capturing(stream), "query a stream")))

    def join(self, earlier: Collection[int], later: Collection[int]) -> None:
        """Another library's graph cannot depend on work outside it, so its replay is the user's to order."""
        if not (earlier and later) or any(map(self._is_capturing, (*earlier, *later))):
            return
        for source in earlier:
            event = self.event(source)
            for stream in later:
                self._checked(self._calls.follow_event(stream, event, 0), "order two streams")
            self._spare_events.append(event)

    def order(self, stream: int, read: Collection[Users], written: Collection[Users]) -> None:
        """Make one of Ruda's streams wait for the work that conflicts with these uses."""
        earlier = {users.writer for users in read if stream not in users.readers}
        self.join(earlier.union(*(users.readers for users in written)) - {stream}, [stream])
        for users in read:
            if stream not in users.readers:
                users.only, users.readers = None, users.readers | {stream}
        for users in written:
            users.only, users.writer, users.readers = stream, stream, frozenset((stream,))

    def submit(self, views: Sequence[View], written: Collection[int], queue: Callable[[int], ResultT]) -> ResultT:
        """Call `queue` with the stream for work on these views, of which those at the places `written` change."""
        with self._context.current(), self.lock:
            stream = self.current.get()
            if self._is_bundling:
                return queue(stream)
            own = {place: view.owner for place, view in enumerate(views) if isinstance(view, OwnView)}
            borrowed = [view for view in views if isinstance(view, Borrowed)]
            if borrowed or any(users.is_exported for users in own.values()):
                stream = HOME
            self.order(stream, own.values(), [own[place] for place in written if place in own])
            others = {view.stream() for view in borrowed}
            if own or any(map(self._is_alias, borrowed)):
                others.add(stream)
            others.discard(stream := max(others, default=stream))
            self.join(others, [stream])
            result = queue(stream)
            self.join([stream], others)
            self._hold([view for view in borrowed if not view.retain(stream)], stream)
            return result

    def _is_alias(self, view: View) -> bool:
        """It is another library's name for one of Ruda's tensors."""
        place = bisect.bisect(self.exported, (view.address + 1,))
        return place > 0 and view.address < self.exported[place - 1][1]

    def _hold(self, views: Sequence[View], stream: int) -> None:
        """Keep these alive until the work on the stream ends, and let go of those whose work has."""
        if (views or self.held) and not self._is_capturing(stream):
            self._let_go()
            if views:
                self.held.append((self.event(stream), views))

    def _let_go(self) -> None:
        with self._context.beside_captures():
            while self.held and not self._calls.query_event(self.held[0][0])[0]:
                self._spare_events.append(self.held.popleft()[0])

    def wait(self) -> None:
        """For all work on the GPU, whoever queued it."""
        with self._context.current():
            # Waiting would spoil another thread's `bundle`, so each lets the other end first.
            with self.lock:
                self._waiters.append(None)
            try:
                self._checked(self._calls.synchronize(), f"finish the work on {self._context.name}")
            finally:
                self._waiters.pop()

    def drain(self) -> None:
        self.wait()
        if self.held:
            with self.lock:
                self._let_go()

    def bundle(self, steps: Sequence[Callable[[], None]]) -> Any:
        """An executable graph of what the steps queue, in their order."""
        calls, stream = self._calls, self._side(None)
        with self._context.current(), self.lock:
            while self._waiters:
                time.sleep(1e-4)
            self._checked(calls.begin_capture(stream), "capture")
            self._is_bundling, token = True, self.current.set(stream)
            try:
                for step in steps:
                    step()
            finally:
                self._is_bundling, ended = False, calls.end_capture(stream)
                self.current.reset(token)
            graph = self._checked(ended, "capture")
            try:
                return self._checked(calls.instantiate(graph), "build a graph")
            finally:
                calls.destroy_graph(graph)
