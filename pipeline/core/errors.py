"""The errors that users see, and the places in their source that those errors name."""

import linecache
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from . import limits

_LONGEST_LINE = 400


@dataclass(frozen=True)
class Frame:
    """One call in the chain that leads from a kernel to an operation."""

    file: str
    line: int
    note: str = ""
    """What happens there, in a message about several places."""

    @property
    def place(self) -> str:
        path, here = Path(self.file), Path.cwd()
        return f"{path.relative_to(here) if path.is_relative_to(here) else path}:{self.line}"

    @property
    def source(self) -> str:
        # IR may name anything as its place, such as a pipe.
        is_text = self.file in linecache.cache or os.path.isfile(self.file)
        line = linecache.getline(self.file, self.line).strip() if is_text else ""
        return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} ..."


def noted(frames: Sequence[Frame], note: str) -> tuple[Frame, ...]:
    """A chain of calls, with a note on the innermost."""
    return *frames[:-1], *(replace(frame, note=note) for frame in frames[-1:])


def describe(problem: str, frames: Sequence[Frame] = (), remedy: str = "") -> str:
    """The one shape of every message: what is wrong, where (outermost call first), and what to do."""
    width = max((len(frame.place) for frame in frames), default=0)
    reach = max((len(frame.source) for frame in frames if frame.note), default=0)
    places = [f"  {frame.place:{width}}   {frame.source:{reach}}   {frame.note}".rstrip() for frame in frames]
    return "\n".join([problem, *places, *([remedy] if remedy else [])])


class Error(Exception):
    """The base of every error that Ruda raises."""

    __module__ = "ruda"

    def __init__(self, problem: str, frames: Sequence[Frame] = (), remedy: str = "") -> None:
        super().__init__(problem)
        self._problem, self._frames, self._remedy = problem, tuple(frames), remedy

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.__module__ = "ruda"

    def __str__(self) -> str:
        return describe(self._problem, self._frames, self._remedy)

    def _at(self, frames: Sequence[Frame]) -> "Error":
        """Place an error that was raised by code that did not know the user's line."""
        self._frames = self._frames or tuple(frames)
        return self


class CompileError(Error):
    """The kernel cannot be compiled."""


def too_deep() -> CompileError:
    """What a `RecursionError` in the compiler becomes."""
    remedy = "Nest fewer calls and branches, or look the value up in a table."
    return CompileError("the kernel is nested too deeply to compile", remedy=remedy)


def too_many_branches() -> CompileError:
    problem = f"branches and loops nest more than {limits.BRANCH_DEPTH:,} deep here, counting each case and early exit"
    return CompileError(problem, remedy="Look the value up in a table, or leave a loop that is not unrolled.")


def too_many_operations() -> CompileError:
    problem = f"unrolled and inlined, the kernel passes the limit of {limits.OPERATIONS:,} operations"
    return CompileError(problem, remedy="Loop over a plain range, make fewer calls, or split the kernel.")


def too_many_tables(name: str) -> CompileError:
    problem = f"`{name}` takes the kernel's constant tables past the limit of {limits.TABLE_BYTES >> 20} MiB"
    return CompileError(problem, remedy="Pass it as an argument.")


class RaceError(CompileError):
    """Two threads may touch one element, and one of them writes."""


class DivergenceError(CompileError):
    """Some threads may skip a barrier or a warp operation that others reach."""


class UnsupportedError(CompileError):
    """The kernel is valid, but this target cannot do what it asks."""


class LaunchError(Error):
    """The arguments or the geometry of a launch are wrong."""


class AliasError(LaunchError):
    """A written tensor shares an element with another argument, or with itself."""


class BoundsError(Error, IndexError):
    """A kernel used an index outside its tensor."""


class DeviceError(Error):
    """A device or its driver is missing, or failed."""


class ConfigError(Error):
    """An environment variable, a target or an option is wrong."""
