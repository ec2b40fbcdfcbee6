"""The user's handle on a stream."""

from contextvars import ContextVar, Token

from .device import Device

_ENTERED: ContextVar[tuple[Token[int], ...]] = ContextVar("entered", default=())
"""Not kept in the `Stream`, which several threads or tasks may be inside at once."""


def entered() -> object:
    """The same object for as long as this thread or task enters no stream and leaves none."""
    return _ENTERED.get()


class Stream:
    """Inside `with`, this thread's or task's work for the device goes to one queue. It may be entered again."""

    def __init__(self, device: Device) -> None:
        self._device, self._handle = device, device.new_stream()

    def __repr__(self) -> str:
        return f"<ruda stream on {self._device.name}>"

    def __enter__(self) -> "Stream":
        _ENTERED.set((*_ENTERED.get(), self._device.current_stream.set(self._handle)))
        return self

    def __exit__(self, *_: object) -> None:
        *outer, token = _ENTERED.get()
        self._device.current_stream.reset(token)
        _ENTERED.set(tuple(outer))
