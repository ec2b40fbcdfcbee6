"""Which calls share a tuning result."""

import dataclasses
import enum
import math
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np

from ...core.errors import LaunchError
from ...runtime import arrays
from ...runtime.device import View
from ...runtime.layout import Layout
from ..arguments.partitions import Partition
from ..tensors.tensor import Tensor

_MOST_ITEMS = 64
"""A longer collection is data, and only its length counts."""


def _size_class(number: int) -> int:
    """The next power of two, with the sign."""
    return 0 if number == 0 else (1 if number > 0 else -1) << (abs(number) - 1).bit_length()


@lru_cache(maxsize=4096)
def _of_layout(layout: Layout) -> str:
    return f"{layout.dtype}{list(map(_size_class, layout.shape))} along {layout.kind.unit_axis}"


def tensors_in(value: Any) -> list[View]:
    outline(value, views := list[View](), math.inf)
    return views


def outline(value: Any, views: list[View], most_items: float = _MOST_ITEMS) -> Hashable:
    """Made of strings, numbers and tuples, with the same `repr` in every process. Its tensors are added to `views`."""
    match value:
        case Tensor():
            views.append(value._view)
            return _of_layout(value._view.layout)
        case tuple() | list() if len(value) <= most_items:
            return tuple([outline(item, views, most_items) for item in value])
        case tuple() | list():
            return "items", _size_class(len(value))
        case enum.Enum() | np.dtype() | bool() | np.bool_() | str() | None:
            return str(value)
        case int() | np.integer():
            return _size_class(int(value))
        case dict():
            return outline(list(value.items()), views, most_items)
        case Partition():
            return value._cut.shape, outline(value._tensor, views)
    if not isinstance(value, type):
        if (read := arrays.reader_for(value)) is not None:
            try:
                views.append(read(value))
            except LaunchError:
                return "array"
            return _of_layout(views[-1].layout)
        if dataclasses.is_dataclass(value):
            return outline([getattr(value, entry.name) for entry in dataclasses.fields(value)], views, most_items)
    return str(getattr(value, "__qualname__", type(value).__qualname__))
