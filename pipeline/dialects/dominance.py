"""Which blocks of a control-flow graph every path to another must pass."""

from collections.abc import Sequence

from xdsl.ir import Block


def successors(block: Block) -> Sequence[Block]:
    return block.last_op.successors if block.last_op else ()


class Dominance:
    """Cooper, Harvey and Kennedy's iteration. xDSL's own keeps a set for each block, which is quadratic."""

    def __init__(self, entry: Block) -> None:
        self.order = _reverse_postorder(entry)
        """The reachable blocks, each after all that reach it by forward edges."""
        self.number = {block: number for number, block in enumerate(self.order)}
        self.predecessors = {block: [p for p in block.predecessors() if p in self.number] for block in self.order}
        self.parent = {entry: entry}
        """The immediate dominators."""
        changed = True
        while changed:
            changed = False
            for block in self.order[1:]:
                # From the last, so that the many ways out of a long chain climb it only once between them.
                ways = (p for p in self.predecessors[block] if p in self.parent)
                found, *others = sorted(ways, key=self.number.__getitem__, reverse=True)
                for other in others:
                    found = self._common(found, other)
                changed |= self.parent.get(block) is not found
                self.parent[block] = found

    def _common(self, a: Block, b: Block) -> Block:
        while a is not b:
            if self.number[a] > self.number[b]:
                a = self.parent[a]
            else:
                b = self.parent[b]
        return a

    def dominates(self, a: Block, b: Block) -> bool:
        return a in self.number and self._common(a, b) is a


def _reverse_postorder(entry: Block) -> list[Block]:
    order, seen, stack = [], {entry}, [(entry, list(successors(entry)))]
    while stack:
        block, pending = stack[-1]
        if not pending:
            order.append(block)
            stack.pop()
        elif (target := pending.pop()) not in seen:
            seen.add(target)
            stack.append((target, list(successors(target))))
    return order[::-1]
