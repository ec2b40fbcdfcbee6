"""Tuning results on disk, as a JSON file each. Unlike compiled code, they outlast an upgrade of Ruda."""

import contextlib
import hashlib
import inspect
import json
import re
import types
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...core.manifest import cell_contents, is_settled
from ...runtime.device import Device
from .. import disk

FORMAT = 1
_FOLDER = "tuning"


def files(root: Path) -> list[Path]:
    return [path for path in (root / _FOLDER).glob("*") if re.fullmatch(r"[0-9a-f]{40}\.json(\.\w+\.part)?", path.name)]


def _sources(function: types.FunctionType) -> Iterator[str]:
    """Of the function, and of the kernels and helpers of its own package that it names, at any depth."""
    pending, seen, package = [function], {function}, function.__module__.partition(".")[0]
    while pending:
        if hasattr(current := pending.pop(), "_rust"):
            yield str(current._rust[0])
            continue
        yield (source := inspect.getsource(current))
        names = dict.fromkeys(re.findall(r"[^\W\d]\w*(?:\.\w+)?", source))
        for value in (*(_named(current, name) for name in names), *map(cell_contents, current.__closure__ or ())):
            is_kernel = not inspect.isfunction(value) and is_settled(type(value).__module__)
            found = vars(value).get("__wrapped__") if is_kernel and hasattr(value, "__dict__") else value
            is_new = inspect.isfunction(found) and found not in seen
            if is_new and (is_kernel or found.__module__ == current.__module__ or found.__module__.startswith(package)):
                seen.add(found)
                pending.append(found)


def _named(function: types.FunctionType, name: str) -> Any:
    first, _, second = name.partition(".")
    value = function.__globals__.get(first)
    return vars(value).get(second) if isinstance(value, types.ModuleType) else value


class ResultFile:
    def __init__(self, function: types.FunctionType, device: Device, arguments: str, candidates: Sequence[str]) -> None:
        self._candidates, self._path = list(candidates), None
        self._question = {
            "function": function.__qualname__,
            "device": [device.model, device.processors, *device.target()],
            "arguments": arguments,
            "candidates": self._candidates,
        }
        # With no source, an edit could not be noticed.
        with contextlib.suppress(OSError):
            text = json.dumps([self._question, *_sources(function)])
            if root := disk.folder():
                self._path = root / _FOLDER / f"{hashlib.blake2b(text.encode(), digest_size=20).hexdigest()}.json"

    def load(self) -> int | None:
        """The place of the best candidate."""
        if self._path is not None:
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
                stored = json.loads(self._path.read_bytes())
                if stored["format"] == FORMAT and type(best := stored["best"]) is int:
                    return range(len(self._candidates)).index(best)
        return None

    def store(self, best: int, seconds: Mapping[int, float]) -> None:
        times = [seconds.get(place) for place in range(len(self._candidates))]
        result = {"format": FORMAT, **self._question, "seconds": times, "best": best}
        if self._path is not None:
            with contextlib.suppress(OSError):
                disk.replace(self._path, json.dumps(result, indent=1).encode())
