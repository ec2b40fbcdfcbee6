"""Checks a module, and blames the line of the op that is wrong."""

from operator import attrgetter

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from ..core.errors import CompileError
from .dominance import Dominance
from .kir import AccessOp, ConstOp, EntryOp, HostOp, LanesOp, PackOp, PickOp, ScalarOp
from .locations import frames_of
from .nv import InstructionOp

_SELF_CONTAINED = (ScalarOp, ConstOp, HostOp, LanesOp, PackOp, PickOp, AccessOp, InstructionOp)
"""Their types and properties alone decide whether they are right, unless they end a block."""
_TYPE = attrgetter("type")
_REMEMBERED = 1 << 14
_right: dict[tuple[int, ...], tuple[object, ...]] = {}
"""Those parts of ops that were right, by their ids. Holding them keeps the ids from being used again."""


def verify(module: ModuleOp) -> None:
    for kernel in module.ops:
        if not isinstance(kernel, EntryOp):
            raise invalid(kernel, "a module holds only kernels")
        _verify_nested(kernel)
        _verify_dominance(kernel.region, set())


def invalid(op: Operation, problem: str) -> CompileError:
    return CompileError(f"invalid `{op.name}`: {problem}", frames_of(op))


def _verify_nested(op: Operation) -> None:
    for region in op.regions:
        for block in region.blocks:
            inner = block.first_op
            while inner is not None:
                _verify_nested(inner)
                inner = inner.next_op
    _verify_op(op)


def _verify_op(op: Operation) -> None:
    """xDSL's checks take several times as long as a pass does, and most ops are like one that they have seen."""
    if not isinstance(op, _SELF_CONTAINED) or op.next_op is None or op.regions or op.successors:
        _verify_afresh(op)
        return
    parts = type(op), *map(_TYPE, op.operands), None, *map(_TYPE, op.results), *op.properties, *op.properties.values()
    if (key := tuple(map(id, parts))) not in _right:
        _verify_afresh(op)
        if len(_right) >= _REMEMBERED:
            _right.clear()
        _right[key] = parts


def _verify_afresh(op: Operation) -> None:
    try:
        op.verify(verify_nested_ops=False)
    except VerifyException as error:
        raise invalid(op, str(error).splitlines()[0]) from None


def _verify_dominance(region: Region, visible: set[SSAValue]) -> None:
    """xDSL accepts a use before its definition."""
    if not region.blocks:
        return
    dominance = Dominance(region.blocks[0])
    homes: dict[SSAValue, Block] = {}
    for block in dominance.order:
        defined: list[SSAValue] = list(block.args)
        visible.update(defined)
        for op in block.ops:
            for operand in op.operands:
                if operand not in visible and not (operand in homes and dominance.dominates(homes[operand], block)):
                    raise invalid(op, "an operand's definition does not dominate this use")
            for inner in op.regions:
                _verify_dominance(inner, visible | set(homes) if homes else visible)
            defined += op.results
            visible.update(op.results)
        visible.difference_update(defined)
        homes.update(dict.fromkeys(defined, block))
