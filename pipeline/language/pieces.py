"""What a tile program sees of a partitioned tensor. Nothing makes one on the host."""

from typing import Any, Protocol


class Piece(Protocol):
    """What a kernel receives in place of `ruda.partition(t, shape)`: the part of `t` that this program owns."""

    origin: tuple[int, ...]
    """Its first element's index in the tensor."""
    index: tuple[int, ...]
    """Its number along each axis."""
    shape: tuple[int, ...]
    """As partitioned, in compile-time values. For an axis that was `None`, the tensor's run-time length."""
    dtype: Any
    """The tensor's."""
    view: Any
    """Its part of the tensor, which stops at the edge."""

    def load(self, fill: Any = 0) -> Any:
        """All of it, as a tile. What lies past the tensor's edge reads as `fill`."""

    def store(self, value: Any) -> None:
        """Broadcast the value to `shape`, cast it and write it. What lies past the tensor's edge is dropped."""
