"""Work that is recorded once and replayed."""

from collections.abc import Hashable

from ..core.errors import LaunchError
from . import work
from .device import Borrowed, Device, View
from .work import Observer, Work


def refuse_in_capture(doing: str, spoils_plan: bool = True) -> None:
    if (observer := work.observer.get()) is None:
        return
    if observer.is_capturing:
        raise LaunchError(f"a graph cannot {doing}", remedy="Do that before or after `with client.capture()`.")
    if spoils_plan:
        observer.exposed()


class _Recorder(Observer):
    def __init__(self, device: Device) -> None:
        self.device, self.steps, self.is_capturing = device, list[Work](), True

    def take(self, step: Work) -> None:
        if not self.is_capturing:
            # A task that was made during the capture has outlived it.
            return step.start()
        if any(view.device is None for view in step.views):
            raise LaunchError("a graph cannot use host arrays", remedy="Make tensors of them first, with client.array.")
        if step.device is not self.device:
            problem = f"a graph that is captured on {self.device.name} cannot hold work for {step.device.name}"
            raise LaunchError(problem, remedy="Capture a graph on each device.")
        # A replay stays on these tensors, even inside a plan.
        return self.steps.append(step._replace(recipe=None))

    def finish(self) -> Work:
        """One view of each allocation is enough to order a replay."""
        views: dict[Hashable, View] = {}
        changed: set[Hashable] = set()
        for step in self.steps:
            keys = [(id(view.owner), isinstance(view, Borrowed)) for view in step.views]
            views |= zip(keys, step.views, strict=True)
            changed.update(keys[place] for place in step.written)
        used, written = list(views.values()), [place for place, key in enumerate(views) if key in changed]
        return Work(self.device, self.device.bundle([step.run for step in self.steps], used, written), used, written)


class Graph:
    """What `with client.capture()` recorded. It keeps its tensors alive."""

    def __init__(self, device: Device) -> None:
        self._recorder = _Recorder(device)
        self._whole: Work | None = None

    def __repr__(self) -> str:
        return f"<ruda graph of {len(self._recorder.steps)} steps on {self._recorder.device.name}>"

    def __enter__(self) -> "Graph":
        refuse_in_capture("be captured inside another")
        if not self._recorder.is_capturing:
            raise LaunchError("a graph is captured only once", remedy="Call client.capture() for a new one.")
        self._token = work.observer.set(self._recorder)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        work.observer.reset(self._token)
        self._recorder.is_capturing = False
        if kind is None:
            self._whole = self._recorder.finish()
        else:
            self._recorder.steps.clear()

    def replay(self) -> None:
        """Run the recorded work, on the tensors' present contents and with the numbers that it was given then."""
        if self._whole is None:
            problem = "this graph's capture " + ("has not ended" if self._recorder.is_capturing else "failed")
            raise LaunchError(problem, remedy="Replay it after a `with client.capture()` block that raises nothing.")
        self._whole.device.check()
        for step in self._recorder.steps if work.observer.get() else [self._whole]:
            work.submit(step)
