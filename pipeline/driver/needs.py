"""What each pass cannot take. A launch runs them in an order that sees to this, but `ruda-opt` runs any on any IR."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from ..backends.base import spelling_of
from ..core.dtypes import DType
from ..core.errors import CompileError, ConfigError
from ..core.layouts import Layout
from ..core.targets import Target
from ..dialects import kir, mir, ptr, tile
from ..dialects.locations import frames_of
from ..passes.base import walk
from . import table


class _Form(NamedTuple):
    noun: str
    remover: str
    """The pass that leaves none. There is none for what comes of a later pass."""
    is_in: Callable[[Operation], object]


def _ops(*kinds: type[Operation]) -> Callable[[Operation], bool]:
    return lambda op: isinstance(op, kinds)


def _values(kind: type) -> Callable[[Operation], bool]:
    return lambda op: any(isinstance(value.type, kind) for value in (*op.operands, *op.results))


def _launches(test: Callable[[kir.Launch], object]) -> Callable[[Operation], object]:
    return lambda op: isinstance(op, kir.EntryOp) and test(op.launch)


def _layouts(values: Sequence[SSAValue]) -> list[Layout | None]:
    return [kir.tiling_of(value).layout for value in values if kir.is_tile(value)]


def _lacks_layout(op: Operation) -> bool:
    """What a copying engine stages is never in registers."""
    return not isinstance(op, tile.StageOp | tile.ViewOp) and None in _layouts(op.operands)


def _vectors_where(test: Callable[[kir.Launch], object]) -> Callable[[Operation], object]:
    return lambda op: _launches(test)(op) and any(map(_values(VectorType), walk(op)))


def _has_any(lacked: frozenset[DType], op: Operation) -> bool:
    """They are as in `Target.lacks`."""
    for value in (*op.operands, *op.results):
        dtype = value.type.data.dtype if isinstance(value.type, kir.MemoryType) else kir.number_dtype(value)
        if dtype and (dtype.unsigned if dtype.is_integer or dtype.is_narrow_float else dtype) in lacked:
            return True
    return False


_POINTERS = _Form("pointers", "remove-pointers", _values(ptr.PointerType))
_GRAPHS = _Form("a graph of blocks", "structurize", _ops(mir.KernelOp, mir.BranchOp))
_SLOTS = _Form("slots", "promote-slots", _ops(mir.SlotOp))
_ASSUMED = _Form("assumed conditions", "assume", _ops(kir.AssumedOp))
_WARPLESS = _Form("a tile program with no warps", "choose-warps", _launches(lambda one: one.tiles and not one.warps))
_PRODUCTS = _Form("products with no rings", "stage-products", _ops(tile.MmaOp))
_UNPLACED = _Form("tiles with no layout", "assign-layouts", _lacks_layout)
_TILES = _Form("tiles", "lower-tiles or buffer-tiles", lambda op: _values(kir.TileType)(op) or op.name[:5] == "tile.")
_REPORTS = _Form("checks and prints", "lower-reports", _ops(kir.CheckOp, kir.PrintOp))
_TENSORS = _Form("tensors", "linearize", _values(kir.TensorType))
_COUNTED = _Form("counted loops", "lower-for", _ops(kir.ForOp))
_POSITIONS = _Form("a kernel with no blocks", "coarsen or launch-programs", _launches(lambda one: not one.block))
_SPREAD = _Form("an `over` kernel with no tiles", "", _launches(lambda one: not (one.block or one.tiles)))
_SCHEDULED = _Form("scheduled tiles", "", lambda op: isinstance(op, tile.StepOp) or any(_layouts(op.results)))
_VECTORS = _Form("vectors", "", _values(VectorType))
_THREADS_VECTORS = _Form("vectors among threads", "", _vectors_where(lambda one: one.block and one.threads > 1))
_POSITIONS_VECTORS = _Form("vectors among positions", "", _vectors_where(lambda one: not (one.block or one.tiles)))
_MACHINE = _Form("one target's own instructions", "", lambda op: op.dialect_name() in ("nv", "coop"))

_KIR = (_POINTERS, _SLOTS)
_FLAT = (*_KIR, _TILES, _TENSORS)
_LANES = (*_FLAT, _ASSUMED, _REPORTS, _COUNTED)
_PLACED = (*_KIR, _SPREAD, _WARPLESS, _PRODUCTS, _UNPLACED)

_CANNOT_TAKE = {
    name: forms
    for names, forms in {
        "structurize promote-slots": (_POINTERS,),
        "prove-races remark-accesses": (*_KIR, _SCHEDULED, _VECTORS, _MACHINE),
        "choose-warps": (*_KIR, _SPREAD),
        "slice-products stage-products": (*_KIR, _SPREAD, _WARPLESS),
        "assign-layouts": (*_KIR, _SPREAD, _WARPLESS, _PRODUCTS),
        "place-rings prefetch preload keep-sums": _PLACED,
        "lower-tiles": (*_PLACED, _POSITIONS),
        "buffer-tiles share-tiles": (*_KIR, _SCHEDULED),
        "linearize": (*_KIR, _TILES),
        "unmask-loads merge-accesses stream-loads pack-words": _FLAT,
        "split-values": _LANES,
        "fold-grid": (_POSITIONS,),
        "coarsen": (*_LANES, _POSITIONS_VECTORS),
        "split-vectors": _LANES,
        "vectorize-blocks": (*_LANES, _MACHINE, _THREADS_VECTORS),
    }.items()
    for name in names.split()
}

_FOR_CPU = ("buffer-tiles", "vectorize-blocks")


def _unsplittable(target: Target) -> tuple[_Form, ...]:
    def is_unspelled(op: Operation) -> bool:
        is_computed = isinstance(op, kir.ScalarOp | kir.WarpOp) and spelling_of(op) not in target.native
        return is_computed and _has_any(target.lacks, op)

    def is_unpacked(op: Operation) -> bool:
        return isinstance(op, kir.AccessOp) and _has_any(target.lacks, op)

    unpacked = _Form("memory of a type that the target lacks", "pack-words", is_unpacked)
    return unpacked, _Form("an operation that the target lacks", "legalize-scalars or expand-warps", is_unspelled)


def _refuse(module: ModuleOp, who: str, forms: tuple[_Form, ...]) -> None:
    for form in forms:
        for op in filter(form.is_in, walk(module)):
            remedy = f"Run {form.remover} first." if form.remover else "Give it IR of another level."
            raise CompileError(f"{who} cannot take {form.noun}", frames_of(op), remedy)


def check_pass(module: ModuleOp, step: ModulePass) -> None:
    if step.name in table.PASSES.owners:
        return
    if step.name in _FOR_CPU and not vars(step)["target"].threads_are_lanes:
        raise ConfigError(f"{step.name} is for the cpu target alone")
    graphs = () if step.name in ("remove-pointers", "structurize") else (_GRAPHS,)
    _refuse(module, step.name, (*graphs, *_CANNOT_TAKE.get(step.name, ())))
    if step.name == "split-values":
        _refuse(module, step.name, _unsplittable(vars(step)["target"]))


def check_target(module: ModuleOp, target: Target) -> None:
    """Before its passes."""
    if not target.links_externs:
        _refuse(module, f"the {target.name} target", (_Form("calls into C++", "", _ops(kir.CallOp, kir.LendOp)),))


def check_emitter(module: ModuleOp, target: Target) -> None:
    """Emitters refuse the ops that they cannot spell, but take a legal kernel's outline on trust."""
    flat = () if target.name == "sim" else (_POSITIONS, _TILES, _TENSORS)
    lacked = _Form("a type that it lacks", "pack-words and split-values", partial(_has_any, target.lacks))
    _refuse(module, f"the {target.name} emitter", (_GRAPHS, *_KIR, _ASSUMED, *flat, lacked))
