"""What went wrong in a launch, in the user's terms, and which of several things to blame."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Operation

from ...core.artifact import Finding
from ...core.errors import BoundsError, DeviceError, DivergenceError, Error, Frame, RaceError, noted
from ...dialects import kir, tile
from ...dialects.locations import frames_of
from .steps import Touch
from .storage import Storage
from .threads import Grid

_TO_INITIALISE = {
    "shared": "Write the element first: a shared array starts with unspecified contents.",
    "global": "Write the element first, or make the tensor with client.zeros.",
}


class Act(NamedTuple):
    thread: int
    op: Operation
    deed: str

    @property
    def is_on_tiles(self) -> bool:
        around: Operation | None = self.op
        while around is not None and not isinstance(around, tile.MapOp):
            around = around.parent_op()
        return around is not None or (isinstance(self.op, kir.MemoryOp) and tile.touches_tiles(self.op))


class Findings:
    """Keeps the first of each kind, with the likeliest cause of the others first."""

    def __init__(self, grid: Grid, has_atomics: bool) -> None:
        self._grid, self._has_atomics = grid, has_atomics
        self.found: list[Finding] = []
        self.kinds: set[str] = set()
        self._read_too_soon: Storage | None = None

    def _add(self, kind: str, error: Error | Sequence[int], is_cause: bool = False) -> None:
        if kind not in self.kinds:
            self.kinds.add(kind)
            outranks = is_cause and not any(finding.kind in ("check", "stray") for finding in self.found[:1])
            self.found.insert(0 if outranks else len(self.found), Finding(kind, error))

    def _who(self, act: Act, in_block: bool) -> str:
        grid = self._grid
        if act.is_on_tiles and grid.width > 1:
            return "any thread" if in_block else grid.block_name(act.thread)
        return grid.name_in_block(act.thread) if in_block else grid.name(act.thread)

    def _shown(self, *acts: Act, in_block: bool = False) -> list[Frame]:
        return [frame for act in acts for frame in noted(frames_of(act.op), f"{self._who(act, in_block)} {act.deed}")]

    def failed_check(self, record: Sequence[int]) -> None:
        self._add("check", record)

    def stray(self, act: Act, storage: Storage, index: list[int]) -> None:
        problem = f"index {index} is out of bounds for {storage.noun}, of shape {storage.shape}"
        remedy = "Guard the access. It has no bounds check, so on another device it would touch other memory."
        self._add("stray", BoundsError(problem, self._shown(act), remedy))

    def race(self, storage: Storage, cell: int, earlier: Act, later: Act) -> None:
        grid, element = self._grid, storage.element(cell)
        together = earlier.thread // grid.width == later.thread // grid.width
        if together:
            where = f", in {grid.block_name(later.thread)}" * (grid.size > grid.width)
            problem = f"two threads use {element} with no barrier between them{where}"
        elif grid.block and not grid.tiles:
            problem = f"two threads use {element} from different blocks, which no barrier orders"
        else:
            problem = f"two {grid.noun}s use {element}, and nothing can order them"
        if together and frames_of(earlier.op) != frames_of(later.op):
            remedy = "Put ruda.barrier() between the two lines."
        elif Touch.READ not in (earlier.deed, later.deed):
            remedy = f"Give each {grid.noun} its own element, or make both atomic."
        elif together:
            remedy = "Read into a variable, call ruda.barrier(), and then write."
        else:
            remedy = "Write to another tensor, do the second step in a second launch, or make both accesses atomic."
        if self._has_atomics:
            remedy += ' Atomics order other accesses only where one with order="acquire" sees one with order="release".'
        frames = self._shown(earlier, later, in_block=together)
        # A read that overtakes its write looks uninitialised until the write comes.
        self._add("race", RaceError(problem, frames, remedy), is_cause=storage is self._read_too_soon)

    def uninitialised(self, storage: Storage, cell: int, load: Operation, user: Act) -> None:
        if "uninitialised" not in self.kinds:
            self._read_too_soon = storage
            problem = f"{storage.element(cell)} is uninitialised, and the kernel depends on its value"
            read = () if frames_of(load) == frames_of(user.op) else noted(frames_of(load), "it is read here")
            remedy = _TO_INITIALISE.get(storage.memory.space, "Write the element first.")
            self._add("uninitialised", DeviceError(problem, [*read, *self._shown(user)], remedy))

    def divergence(self, waiters: Sequence[Act], absent: int, whereabouts: str, is_cause: bool) -> None:
        op = waiters[0].op
        what = "ruda.barrier()" if isinstance(op, kir.BarrierOp) else "tile operation"
        what, group = (f"ruda.warp.{op.kind}", "warp") if isinstance(op, kir.WarpOp) else (what, "block")
        problem = f"only some threads of a {group} reach this {what}: {self._grid.name(absent)} {whereabouts}"
        remedy = f"Move it out of the branch or loop, or make the condition the same across the {group}."
        self._add("divergence", DivergenceError(problem, self._shown(*waiters), remedy), is_cause)

    def disagreement(self, leader: Act, other: int) -> None:
        problem = f"a scalar of this tile operation differs across a block: {self._grid.name(other)} has another"
        remedy = "Give it the same scalars in every thread, or make a tile of them with tile.from_threads."
        self._add("divergence", DivergenceError(problem, self._shown(leader), remedy))

    def deadlock(self, acts: Sequence[Act], blocks_to_come: bool) -> None:
        remedy = "Make sure that some thread which can still run changes what the loop waits for."
        if blocks_to_come:
            remedy += " A block cannot wait for a later one, which may not have started."
        self._add("deadlock", DeviceError("deadlock: no thread will ever leave this loop", self._shown(*acts), remedy))
