"""The PTX of the `nv` dialect's instructions, as rows of data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.ir import Operation

from ...core import dtypes
from ...core.dtypes import DType
from ...core.targets import Target
from ...dialects import kir, nv
from ..base import unspelled
from .instructions import Instruction, scope


class Row(NamedTuple):
    feature: str | None
    """What the target needs."""
    template: str
    """It names operands and details as the dialect does. `rest` is any further operands, and `out` the results. Each
    is a list of registers, and `:#` counts them."""


_COPY = "cp.async.bulk.tensor.{rest:#}d"
_TRY = "again: mbarrier.try_wait.parity.shared::cta.b64 done, [{address}], {parity}"
_ARRIVE = "@p mbarrier.arrive.shared::cta.b64 _, [{address}]"
_LOAD = _COPY + ".shared::cluster.global.mbarrier::complete_tx::bytes"
_LOAD_OPERANDS = "[{address}], [{map}, {{{rest}}}], [{barrier}]"
_IF = ".reg .pred p", "setp.ne.u32 p, {condition}, 0"
# Releasing at the cluster's scope would cost a fence, and a slot that is given back carries no data.
_ARRIVE_AT = "mapa.shared::cluster.u32 there, {address}, {block}", "@p mbarrier.arrive.shared::cluster.b64 _, [there]"


def _scope(*statements: str) -> str:
    return "{" + scope(*statements) + "}"


ROWS = {
    "ldmatrix": Row("mma", "ldmatrix.sync.aligned.m8n8.x{out:#}{trans}.shared.b16 {{{out}}}, [{address}];"),
    "stmatrix": Row("stmatrix", "stmatrix.sync.aligned.m8n8.x{words:#}{trans}.shared.b16 [{address}], {{{words}}};"),
    "mma": Row("mma", "mma.sync.aligned.m16n8k{k}.row.col.{types}.{sums} {{{out}}}, {{{a}}}, {{{b}}}, {{{c}}};"),
    "copy_async": Row("mma", "cp.async.cg.shared.global [{addresses}], [{sources}], 16, {sizes};"),
    "copy_commit": Row("mma", "cp.async.commit_group;"),
    "copy_wait": Row("mma", "cp.async.wait_group {pending};"),
    "barrier_init": Row("wgmma", "mbarrier.init.shared::cta.b64 [{address}], {arrivals};"),
    "barrier_publish": Row("wgmma", "fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;"),
    "barrier_expect": Row("wgmma", "mbarrier.arrive.expect_tx.shared::cta.b64 _, [{address}], {bytes};"),
    "barrier_arrive": Row("wgmma", _scope(*_IF, _ARRIVE)),
    "barrier_arrive_at": Row("wgmma", _scope(".reg .b32 there", *_IF, *_ARRIVE_AT)),
    "barrier_wait": Row("wgmma", _scope(".reg .pred done", _TRY, "@!done bra again")),
    "fence_async": Row("wgmma", "fence.proxy.async.shared::cta;"),
    "prefetch_map": Row("wgmma", "prefetch.tensormap [{map}];"),
    "tensor_load": Row("wgmma", f"{_LOAD} {_LOAD_OPERANDS};"),
    "tensor_multicast": Row(
        "wgmma", _scope(".reg .b16 both", "mov.b16 both, 3", f"{_LOAD}.multicast::cluster {_LOAD_OPERANDS}, both")
    ),
    "tensor_store": Row(
        "wgmma", _COPY + ".global.shared::cta.bulk_group [{map}, {{{rest}}}], [{address}]; cp.async.bulk.commit_group;"
    ),
    "store_wait": Row("wgmma", "cp.async.bulk.wait_group.read {pending};"),
    "wgmma": Row("wgmma", "wgmma.mma_async.sync.aligned.m64n{n}k{k}.{types} {{{out}}}, {a}, {b}, {options};"),
    "wgmma_fence": Row("wgmma", "wgmma.fence.sync.aligned;"),
    "wgmma_commit": Row("wgmma", "wgmma.commit_group.sync.aligned;"),
    "wgmma_wait": Row("wgmma", "wgmma.wait_group.sync.aligned {pending};"),
    "pin": Row(None, ""),
    "sync": Row(None, "bar.sync {number}, {threads};"),
    "arrive": Row(None, "bar.arrive {number}, {threads};"),
    "sync_pair": Row("wgmma", "barrier.cluster.arrive; barrier.cluster.wait;"),
    "grid_wait": Row("wgmma", "griddepcontrol.wait;"),
    "grid_release": Row("wgmma", "griddepcontrol.launch_dependents;"),
    "sync_warp": Row(None, "bar.warp.sync -1;"),
    "registers": Row("wgmma", "setmaxnreg.{change}.sync.aligned.u32 {count};"),
}

_FACTORS = {"f16": "f16", "bf16": "bf16", "f32": "tf32", "f8e4m3": "e4m3", "f8e5m2": "e5m2", "i8": "s8", "u8": "u8"}
_RARE = {"f8e4m3": "mma_f8", "f8e5m2": "mma_f8", "f64": "mma_f64"}
"""The features that mma.sync needs for these."""
_K_BYTES = 32


class _Registers(tuple[int, ...]):
    def __format__(self, spec: str) -> str:
        return str(len(self)) if spec == "#" else ", ".join(f"%{number}" for number in self)


def untied(op: nv.InstructionOp) -> int:
    """How many of the op's operands come before those that its results replace in their registers."""
    return len(nv.INSTRUCTIONS[op.kind][0].split()) - 1 if _ties(op) else len(op.operands)


def _ties(op: nv.InstructionOp) -> bool:
    return bool(op.results) and nv.INSTRUCTIONS[op.kind][0].endswith("*")


def is_continued(op: Operation) -> bool:
    """Whether it is a wgmma whose sums only the next one takes, so that the two can be one statement."""
    if not _reads_shared_factors(op):
        return False
    following = op.next_op
    while isinstance(following, kir.ValueOp):
        following = following.next_op
    if following is None or not _reads_shared_factors(following) or not op.results[0].has_one_use():
        return False
    return following.operands[-1] is op.results[0]


def _reads_shared_factors(op: Operation) -> bool:
    """Descriptors have 64 bits, so no result of the statement can take the register of one that is still unread."""
    return op.name == "nv.wgmma" and len(op.results) == 1 and not kir.lanes_of(op.operands[0])


def statement(
    ops: Sequence[nv.InstructionOp],
    target: Target,
    operands: Sequence[Sequence[Sequence[DType]]],
    results: Sequence[DType],
) -> Instruction:
    """Of ops that each continue the last, and so share their results' registers. Each has its own `operands`."""
    row = instruction(ops[0], target, operands[0], results)
    for op, own in zip(ops[1:], operands[1:], strict=True):
        more = instruction(op, target, own, results, len(row.operands))
        row = replace(row, template=f"{row.template}\n{more.template}", operands=row.operands + more.operands)
    return row


def instruction(
    op: nv.InstructionOp,
    target: Target,
    operands: Sequence[Sequence[DType]],
    results: Sequence[DType],
    skipped: int = 0,
) -> Instruction:
    """`operands` has the registers of each that is not tied. They follow the results and `skipped` others."""
    row, (names, details, _) = ROWS[op.kind], (text.split() for text in nv.INSTRUCTIONS[op.kind])
    fields: dict[str, object] = dict(zip(details, op.details, strict=True))
    rare = _RARE.get(str(fields["dtype"])) if op.kind == "mma" else None
    if (feature := rare or row.feature) and feature not in target.features:
        raise unspelled(op, target)
    first, registers = len(results) + skipped, list[_Registers]()
    for operand in operands:
        registers.append(_Registers(range(first, first := first + len(operand))))
    fields |= zip(names, registers, strict=False)
    fields["rest"] = _Registers(number for operand in registers[len(names) - 1 :] for number in operand)
    fields |= {"out": _Registers(range(len(results))), "trans": ".trans" if fields.get("transposed") else ""}
    tied = untied(op) < len(op.operands)
    if "dtype" in fields:
        fields |= _product(op, target, len(results), tied)
        if op.kind == "wgmma" and len(operands[0]) > 1:
            fields["a"] = f"{{{fields['a']}}}"
    flat = tuple(dtype for operand in operands for dtype in operand)
    text = row.template.format_map(fields)
    return Instruction(text, tuple(results), flat, pure=False, memory=op.kind != "mma", tied=tied)


def _product(op: nv.InstructionOp, target: Target, sums: int, adds: bool) -> dict[str, object]:
    name, *transposed = op.details
    if name not in _FACTORS and (name, op.kind) != ("f64", "mma"):
        raise unspelled(op, target)
    dtype, factor = dtypes.named(str(name)), _FACTORS.get(str(name), name)
    total = f"f{max(dtype.bits, 32)}" if dtype.is_float else "s32"
    # Only halves in shared memory can be read across, and only floats can be negated.
    may_turn = [dtype.bits == 16 and not kir.lanes_of(operand) for operand in op.operands[:2]]
    if any(turned and not may for turned, may in zip(transposed, may_turn, strict=False)):
        raise unspelled(op, target)
    options = [int(adds), *[1, 1] * dtype.is_float, *(t for t, may in zip(transposed, may_turn, strict=False) if may)]
    shape = {"n": 2 * sums, "k": _K_BYTES // dtype.size}
    return {**shape, "sums": total, "types": f"{total}.{factor}.{factor}", "options": ", ".join(map(str, options))}
