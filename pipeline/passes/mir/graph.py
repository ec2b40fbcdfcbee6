"""A kernel's control-flow graph, tidied, and where each of its blocks belongs in a nest of loops and branches."""

from collections import defaultdict
from dataclasses import dataclass, field

from xdsl.ir import Block, Region, SSAValue

from ...core.dtypes import BOOL
from ...core.errors import CompileError
from ...dialects import kir, mir, tile
from ...dialects.dominance import Dominance, successors
from ...dialects.kir import Builder, terminator
from ...dialects.locations import frames_of

TAIL_LIMIT = 48
"""The most ops, on a way out of a loop, that stay inside it as the lines before a `break` do."""

EAGER_LIMIT = 16
"""The most ops, of these rows, that the second half of an `and` or `or` runs whether or not it is needed."""
_EAGER = {"eq", "ne", "lt", "le", "add", "sub", "mul", "neg", "abs", "and", "or", "xor", "cast"}


def tidy(region: Region) -> Dominance:
    """Drop unreachable and empty blocks, and make one branch of each `a and b` and `a or b`."""
    entry = region.blocks[0]
    dominance = Dominance(entry)
    for block in [block for block in region.blocks if block not in dominance.number]:
        _discard(block)
    headers = {block for block in dominance.order if _latches(block, dominance)}
    for block in reversed(dominance.order):
        while isinstance(terminator(block), mir.IfOp) and _join_tests(block, headers):
            pass
        if isinstance(block.first_op, mir.JumpOp) and not (block is entry or block.args or block in headers):
            for use in list(block.uses):
                use.operation.successors[use.index] = successors(block)[0]
            _discard(block)
    return Dominance(entry)


def _latches(block: Block, dominance: Dominance) -> list[Block]:
    return [source for source in dominance.predecessors[block] if dominance.number[source] >= dominance.number[block]]


def _discard(block: Block) -> None:
    assert block.parent is not None
    block.parent.detach_block(block)
    block.drop_all_references()


def _only_tests(block: Block) -> bool:
    """Whether the block computes the condition of its branch, and nothing else."""
    ops = set(block.walk())
    return (
        isinstance(block.last_op, mir.IfOp)
        and all(isinstance(op, kir.ValueOp | mir.GetOp | kir.IfOp | kir.YieldOp | mir.IfOp) for op in ops)
        and all(use.operation in ops for op in block.ops for result in op.results for use in result.uses)
    )


def _join_tests(block: Block, headers: set[Block]) -> bool:
    branch = terminator(block)
    for side in (0, 1):
        second, shared = branch.successors[side], branch.successors[1 - side]
        if second.has_one_use() and second not in headers and shared in successors(second) and _only_tests(second):
            break
    else:
        return False
    *ops, test = second.ops
    same_way, b = test.successors[1 - side] is shared, Builder.before(branch)

    def evaluate() -> list[SSAValue]:
        for op in ops:
            b.insert(second.detach_op(op))
        return [test.operands[0] if same_way else b.not_(test.operands[0])]

    def settled() -> list[SSAValue]:
        return [b.const(side == 1, BOOL)]

    work = [op for op in ops if op.operands and not isinstance(op, mir.GetOp)]
    if len(work) <= EAGER_LIMIT and all(isinstance(op, kir.ScalarOp) and op.row.name in _EAGER for op in work):
        branch.operands = [b.scalar("or" if side else "and", branch.operands[0], *evaluate())]
    else:
        branch.operands = b.if_(branch.operands[0], *((settled, evaluate) if side else (evaluate, settled)))
    branch.successors[side] = test.successors[side if same_way else 1 - side]
    _discard(second)
    return True


@dataclass(eq=False)
class Loop:
    header: Block
    latches: list[Block]
    blocks: set[Block]
    outer: "Loop | None" = None
    rest: Block | None = None
    """The block from which a round goes on to the next with no way out, so that the loop's test belongs before it."""
    followers: list[Block] = field(default_factory=list)
    """The blocks that come after the loop, and that only the loop leads to."""

    def exits(self) -> list[tuple[Block, Block | None]]:
        """The edges that leave it. None is the end of the kernel."""
        ending: list[Block | None] = [None]
        edges = ((block, target) for block in self.blocks for target in successors(block) or ending)
        return [(block, target) for block, target in edges if target not in self.blocks]


class Nest:
    """Every block but the entry is the child of one block, the follower of one loop, or the rest of one loop."""

    def __init__(self, dominance: Dominance) -> None:
        self.dominance = dominance
        self.loops: dict[Block, Loop] = {}
        """By header."""
        self.children: dict[Block, list[Block]] = defaultdict(list)
        """Each after all that lead to it."""
        self._home: dict[Block, Loop] = {}
        self._dominated: dict[Block, list[Block]] = defaultdict(list)
        for block in dominance.order[1:]:
            self._dominated[dominance.parent[block]].append(block)
        for block in dominance.order:
            if (latches := _latches(block, dominance)) or isinstance(block.last_op, mir.RangeOp):
                self._add_loop(block, latches)
        for loop in reversed(self.loops.values()):
            self._shape(loop)
        for block in dominance.order[1:]:
            self._place(block)

    def _add_loop(self, header: Block, latches: list[Block]) -> None:
        for latch in latches:
            if not self.dominance.dominates(header, latch):
                raise CompileError(
                    "this loop can be entered at more than one place",
                    frames_of(terminator(latch)),
                    "Give the loop a single entry.",
                )
        blocks, pending = {header}, list(latches)
        while pending:
            if (block := pending.pop()) not in blocks:
                blocks.add(block)
                pending += self.dominance.predecessors[block]
        if isinstance(header.last_op, mir.RangeOp) and successors(header)[1] in blocks:
            raise CompileError(
                "this loop goes on after its range has ended", frames_of(header.last_op), "Enter it afresh instead."
            )
        self.loops[header] = loop = Loop(header, latches, set(), self._home.get(header))
        self._admit(loop, [*blocks, *successors(header)[: isinstance(header.last_op, mir.RangeOp)]])

    def _admit(self, loop: Loop, blocks: list[Block]) -> None:
        self._home.update(dict.fromkeys(blocks, loop))
        around: Loop | None = loop
        while around:
            around.blocks.update(blocks)
            around = around.outer

    def _shape(self, loop: Loop) -> None:
        exits = loop.exits()
        if not isinstance(loop.header.last_op, mir.RangeOp):
            loop.rest = self._rest(loop, [source for source, _ in exits])
        for source, target in exits if len(exits) > 1 else ():
            if source is not loop.header and self._home[source] is loop and target and target.has_one_use():
                self._admit(loop, self._tail(target))

    def _rest(self, loop: Loop, leaving: list[Block]) -> Block | None:
        found, block, dominates = None, loop.latches[0], self.dominance.dominates
        while block is not loop.header and not any(dominates(block, source) for source in leaving):
            home = self.loops[block].outer if block in self.loops else self._home[block]
            if home is loop and all(dominates(block, latch) for latch in loop.latches):
                found = block
            block = self.dominance.parent[block]
        return found

    def _tail(self, first: Block) -> list[Block]:
        """The blocks that only `first` leads to, if they are a few lines in which no threads meet."""
        blocks, size = [first], 0
        for block in blocks:
            size += len(block.ops)
            meetings = kir.BarrierOp, kir.WarpOp, kir.CallOp
            meet = any(isinstance(op, meetings) or tile.touches_tiles(op) for op in block.walk())
            if size > TAIL_LIMIT or meet or block in self.loops:
                return []
            blocks += self._dominated[block]
        return blocks

    def _place(self, block: Block) -> None:
        parent = self.dominance.parent[block]
        left, loop = None, self._home.get(parent)
        while loop and block not in loop.blocks:
            left, loop = loop, loop.outer
        if not (loop and loop.rest is block):
            (left.followers if left else self.children[parent]).append(block)
