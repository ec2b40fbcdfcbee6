"""Lists that a kernel makes. Their length is a compile-time value, and their items are variables like any other."""

from collections.abc import Callable

from ...core.errors import CompileError
from .calls import on_host
from .forms import UNBOUND, Clash
from .stage import Stage
from .values import List, Value


def items_in(s: Stage, value: List | tuple[Value, ...]) -> tuple[Value, ...]:
    if isinstance(value, tuple):
        return value
    s.b.spend(2)
    if not value.changed:
        return value.items
    if isinstance(s.flow.merger.resolve(s.flow.variables.get(value, UNBOUND)), Clash):
        raise CompileError(
            "this list's length, or the kind of an item, depends on a run-time branch or loop",
            remedy="Fill it in a comprehension or a loop over ruda.unroll(...), or use a ruda.local array.",
        )
    return tuple(s.flow.read(value, "this list"))


def change(s: Stage, target: List, edit: Callable[[list[Value]], Value]) -> Value:
    """Apply one of Python's own list operations, and give its result."""
    if target.merged:
        raise CompileError(
            "this list cannot be changed, because a variable holds either it or another list",
            remedy="Copy it with list(...) first, or use ruda.local.",
        )
    items, results = list(items_in(s, target)), []
    on_host(s, lambda: results.append(edit(items)), ())
    s.b.spend(len(items) >> 10)
    target.changed, s.flow.variables[target] = True, tuple(items)
    return results[0]
