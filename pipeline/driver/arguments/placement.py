"""Decides where a launch runs, and what its compiled code may assume about its tensors there."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ...core.errors import LaunchError
from ...runtime import devices
from ...runtime.device import Device, View
from ...runtime.staging import Copy
from .reading import Call, decode


class Traits(NamedTuple):
    narrow: bool
    aligned: bool
    twins: tuple[int, ...]
    """For each view, the first that is the same tensor; empty if all differ."""
    kinds: tuple[Hashable, ...]


def choose_device(call: Call, names: Sequence[str]) -> tuple[Device, bool]:
    """The device, and whether the launch must wait because it has host arrays, or no tensor to wait on later."""
    places = {view.device for view in call.views}
    waits = None in places
    places.discard(None)
    if not places:
        return devices.default(), True
    device = places.pop()
    assert device is not None
    if places or (waits and not device.on_host and any(v.device is None and v.layout.size for v in call.views)):
        raise _scattered(call, names)
    return device, waits


def _scattered(call: Call, names: Sequence[str]) -> LaunchError:
    tensors = zip(decode(call, names, call.views).tensors, call.views, strict=True)
    places = ", ".join(f"`{name}` on {view.device.name if view.device else 'the host'}" for name, view in tensors)
    return LaunchError(
        f"the tensors of one launch are on different devices: {places}",
        remedy="Move them to one device, as with ruda.ComputeClient(device).array(tensor).",
    )


def _traits(call: Call, views: Sequence[View]) -> Traits | None:
    """Of a call whose tensors are seen as `views`. None if an element lies off its natural boundary."""
    narrow, off_vector, off_element, kinds, addresses = call.narrow, 0, 0, [], set()
    for view in views:
        layout = view.layout
        if (bits := (view.address | layout.step_bits) & layout.vector_mask) and layout.size:
            off_vector, off_element = 1, off_element | bits & layout.element_mask
        if not layout.narrow:
            narrow = False
        kinds.append(layout.kind)
        addresses.add(view.address)
    if off_element:
        return None
    return Traits(narrow, not off_vector, _twins(call.views) if len(addresses) < len(views) else (), tuple(kinds))


def _twins(views: Sequence[View]) -> tuple[int, ...]:
    first: dict[Hashable, int] = {}
    keys = [(view.address, view.layout.dtype, view.layout.shape, view.layout.steps) for view in views]
    twins = tuple(first.setdefault(key, place) for place, key in enumerate(keys))
    return twins if len(first) < len(views) else ()


def arrange(call: Call, names: Sequence[str], copy_host_arrays: bool) -> tuple[list[View], Traits]:
    """The views that the device will see: `call.views` itself, unless some host array needs a `Copy`."""
    if not copy_host_arrays and (in_place := _traits(call, call.views)):
        return call.views, in_place
    seen: list[View] = []
    for place, view in enumerate(call.views):
        layout = view.layout
        misplaced = layout.size and (view.address | layout.step_bits) & layout.element_mask
        if view.device is not None and misplaced:
            raise LaunchError(
                f"the elements of `{decode(call, names, call.views).tensors[place]}` do not lie on multiples of their"
                f" size, {layout.dtype.size} bytes",
                remedy="Pass a contiguous copy.",
            )
        seen.append(Copy(view) if misplaced or (copy_host_arrays and view.device is None) else view)
    traits = _traits(call, seen)
    assert traits is not None
    return seen, traits
