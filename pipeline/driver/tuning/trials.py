"""Runs a host function for its time alone, and puts back what it wrote."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from ...core.errors import CompileError, ConfigError, Error, LaunchError
from ...runtime import devices, work
from ...runtime.device import Borrowed, Described, View
from ...runtime.layout import array_at
from ...runtime.work import Observer, Work
from ..tensors import assignment

Run = Callable[[], object]


@contextlib.contextmanager
def _observed_by(observer: Observer | None) -> Iterator[None]:
    token = work.observer.set(observer)
    try:
        yield
    finally:
        work.observer.reset(token)


def _key(view: View) -> Hashable:
    return view.device, view.address, view.layout.dtype, view.layout.shape, view.layout.steps


def _allocation(view: View) -> Hashable:
    """Another library's is known only by its views."""
    return _key(view) if view.device is None or isinstance(view, Borrowed) else id(view.owner)


class _Backup:
    def __init__(self, view: View) -> None:
        # Putting a PyTorch tensor's elements back must not tell autograd that they have changed.
        if isinstance(view, Borrowed) and view.device is not None:
            view = Described(view.address, view.layout, view.device, view.owner, True, view.stream())
        self.view = view
        with _observed_by(None):
            if view.device is None:
                self._elements = array_at(view.address, view.layout).copy("K")
            else:
                self._copy = assignment.duplicate(view.device, self.view)

    def restore(self) -> None:
        if self.view.device is None:
            # PyTorch calls a tensor writable even on memory that is mapped read-only.
            if (now := array_at(self.view.address, self.view.layout)).tobytes() != self._elements.tobytes():
                now[...] = self._elements
        else:
            assignment.assign(self.view, self._copy)


class _Journal(Observer):
    """Backs each view up before it is first written, unless the run itself made it."""

    def __init__(self, known: Iterable[Hashable]) -> None:
        self.backups: dict[Hashable, _Backup] = {}
        self.writes = Counter[Hashable]()
        """For each allocation."""
        self.born, self._known = set[Hashable](), set(known)
        self._outer = work.observer.get() or Observer()

    def allocated(self, view: View) -> None:
        self.born.add(_allocation(view))
        self._outer.allocated(view)

    def take(self, step: Work) -> None:
        for view in (step.views[place] for place in step.written):
            self.writes[allocation := _allocation(view)] += 1
            if (key := _key(view)) not in self._known and allocation not in self.born:
                self._known.add(key)
                self.backups[key] = _Backup(view)
        self._outer.take(step)

    def differs_from(self, first: "_Journal") -> bool:
        """This run writes a tensor that the first one also set up."""
        return any(first.writes[key] not in (0, count) for key, count in self.writes.items() if key not in self.born)


class FirstCall(NamedTuple):
    """A call that set up state and also changed it. Nothing can undo just the change, so it stands as the user's."""

    result: object
    aftermath: list[_Backup]


class Trials:
    def __init__(self, arguments: Iterable[View]) -> None:
        devices.sync()
        # Other libraries and threads write unseen, so the arguments are backed up at once.
        views = {_key(view): view for view in arguments if view.is_writable() and view.layout.is_nested}
        self._backups = {key: _Backup(view) for key, view in views.items()}
        self._has_run = False
        self._first_call: FirstCall | None = None

    def rehearse(self, run: Run) -> Error | None:
        """Compile a candidate and learn what it writes. Gives the error that rules it out, if there is one.

        It runs twice, because what only the first run writes outside the arguments is set-up, which must stay.
        """
        first, second = _Journal(self._backups), _Journal(self._backups)
        try:
            result, _ = _attempt(run, first)
            aftermath = [] if self._has_run else [_Backup(backup.view) for backup in self._backups.values()]
            self._restore()
            _, refusal = _attempt(run, second)
        except BaseException:
            self._keep(first.backups)
            raise
        if not (refusal or self._has_run):
            self._has_run = True
            if second.differs_from(first):
                self._first_call = FirstCall(result, [*aftermath, *second.backups.values()])
        repeated = {key: backup for key, backup in first.backups.items() if key in second.backups}
        self._keep(repeated | {key: backup for key, backup in second.backups.items() if key not in repeated})
        return refusal

    def _keep(self, backups: dict[Hashable, _Backup]) -> None:
        self._backups |= backups
        self._restore()

    def conclude(self) -> FirstCall | None:
        if self._first_call:
            _put_back(self._first_call.aftermath)
        return self._first_call

    def time(self, run: Run) -> float:
        try:
            start = time.perf_counter()
            _attempt(run, None, ())
            return time.perf_counter() - start
        finally:
            self._restore()

    def _restore(self) -> None:
        _put_back(list(self._backups.values()))


def _put_back(backups: list[_Backup]) -> None:
    """The earliest backup of an element is the true one, so it goes last."""
    with _observed_by(None):
        for backup in reversed(backups):
            backup.restore()
    devices.sync()


def _attempt(
    run: Run, journal: _Journal | None, refusals: tuple[type[Error], ...] = (CompileError, LaunchError, ConfigError)
) -> tuple[object, Error | None]:
    try:
        with _observed_by(journal):
            return run(), None
    except refusals as refusal:
        return None, refusal
    finally:
        devices.sync()
