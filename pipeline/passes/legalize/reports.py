"""Turn checks and prints into writes to the runtime's buffers, laid out as `core/artifact.py` says.

Needs structured kir. Leaves no `kir.check` or `kir.print`, and a `kir.site` for each kind of record.

    check %ok [..] (%i)
        ->   if not %ok { if (exchange $claim, tag) == 0 { store $failure[1], %i; store $failure[0], .. } }
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from ...core.artifact import CLAIM, FAILURE, FAILURE_WORDS, LOG, LOG_WORDS
from ...core.dtypes import I64, U32, U64, DType
from ...core.errors import UnsupportedError
from ...core.host import TAG
from ...dialects import kir
from ...dialects.kir import Builder, Memory, Mode
from ...dialects.locations import frames_of
from ..base import TargetPass, find, walk
from .escapes import Escapes

_LOADS_IN_FLIGHT = 4
"""How many loads a check may wait for. Its values hold registers meanwhile."""


@dataclass(frozen=True)
class LowerReports(TargetPass):
    name = "lower-reports"

    def run(self, kernel: kir.KernelOp) -> None:
        _drop_repeats(kernel.body, set())
        for check in reversed(find(kernel, kir.CheckOp)):
            _sink(check)
        reports = [op for op in walk(kernel) if isinstance(op, kir.CheckOp | kir.PrintOp)]
        top = Builder.at_start(kernel.body, kernel.location)
        for op in reports:
            top.location = op.location
            top.report(kir.SiteOp, op.kind, op.message)
        # Records are written by halves where there are no atomics on whole words.
        word = U64 if self.target.wide_atomics else U32
        releases = word is U64 and "release" in self.target.atomic_orders
        if checks := [(site, op) for site, op in enumerate(reports) if isinstance(op, kir.CheckOp)]:
            claim, failure = _buffer(kernel, CLAIM, U32), _buffer(kernel, FAILURE, word)
            escapes = Escapes(kernel, claim, self.target.warp_size)
            for site, check in checks:
                _lower_check(check, site, claim, failure, escapes, releases)
            escapes.finish()
        if prints := [(site, op) for site, op in enumerate(reports) if isinstance(op, kir.PrintOp)]:
            log = _buffer(kernel, LOG, word)
            for site, printing in prints:
                _lower_print(printing, site, log)


def _drop_repeats(block: Block, checked: set[SSAValue]) -> None:
    """Only the first failure is reported, so a check that every thread has already made adds nothing."""
    added = []
    for op in block.ops:
        for region in op.regions:
            _drop_repeats(region.block, checked)
        if isinstance(op, kir.CheckOp):
            if op.condition in checked:
                kir.replace(op)
            else:
                checked.add(op.condition)
                added.append(op.condition)
    checked.difference_update(added)


def _sink(check: kir.CheckOp) -> None:
    """Loads have masks of their own, so the next few can be on their way before the check branches."""
    place, last, loads = check.next_op, None, 0
    while isinstance(place, kir.ScalarOp | kir.LoadOp) and loads < _LOADS_IN_FLIGHT:
        if isinstance(place, kir.LoadOp):
            last, loads = place, loads + 1
        place = place.next_op
    if last is not None and (block := check.parent) is not None:
        block.detach_op(check)
        block.insert_op_after(check, last)


def _is_in_loop(op: Operation) -> bool:
    around = op.parent_op()
    while around and not isinstance(around, kir.LoopOp):
        around = around.parent_op()
    return around is not None


def _buffer(kernel: kir.KernelOp, name: str, dtype: DType) -> SSAValue:
    return kernel.add_argument(name, kir.BufferType(Memory(dtype, (None,))))


def _write(b: Builder, buffer: SSAValue, at: SSAValue, values: Sequence[SSAValue]) -> None:
    for place, value in enumerate(values, start=1):
        dtype = kir.dtype_of(value)
        bits = b.scalar("bitcast", value, to=dtype.unsigned) if dtype.is_float else value
        _put(b, buffer, b.scalar("add", at, place), b.cast(bits, U64))


def _put(b: Builder, buffer: SSAValue, at: SSAValue, word: SSAValue) -> None:
    if kir.memory_of(buffer).dtype is U64:
        b.store(buffer, [at], word)
        return
    for half in range(2):
        b.store(buffer, [b.scalar("add", b.scalar("mul", at, 2), half)], b.cast(b.scalar("shr", word, 32 * half), U32))


def _header(b: Builder, site: int) -> SSAValue:
    return b.scalar("or", b.scalar("shl", b.cast(b.host(TAG), U64), 32), site)


def _lower_check(
    op: kir.CheckOp, site: int, claim: SSAValue, failure: SSAValue, escapes: Escapes, releases: bool
) -> None:
    if len(op.values) >= FAILURE_WORDS:
        raise UnsupportedError(
            f"this message has {len(op.values)} run-time values, and a failure can carry {FAILURE_WORDS - 1}",
            frames_of(op),
            "Put fewer values in the message.",
        )
    b = Builder.before(op)

    def record() -> None:
        first = b.const(0, I64)
        _write(b, failure, first, op.values)
        if releases:
            b.access(kir.AtomicOp, failure, [first], [_header(b, site)], mode=Mode("store", "release"))
        else:
            # Such a device's host reads the record only once the launch has ended.
            _put(b, failure, first, _header(b, site))

    def try_claim() -> None:
        # Even when an earlier launch has the record, the tag tells this one's other threads to leave their loops.
        (owner,) = b.atomic("exchange", claim, [b.const(0, I64)], b.cast(b.host(TAG), U32))
        b.if_(b.scalar("eq", owner, 0), record)

    def fail() -> None:
        escapes.fail(b)
        # Every thread may fail in every round, and swaps of one word go one at a time.
        if _is_in_loop(op):
            (owner,) = b.atomic("load", claim, [b.const(0, I64)])
            b.if_(b.scalar("ne", owner, b.cast(b.host(TAG), U32)), try_claim)
        else:
            try_claim()

    b.if_(b.not_(op.condition), fail)
    kir.replace(op)


def _lower_print(op: kir.PrintOp, site: int, log: SSAValue) -> None:
    b, words = Builder.before(op), 1 + len(op.values)
    counter, asked = [b.const(0, I64)], b.const(words, kir.memory_of(log).dtype)
    if kir.dtype_of(asked) is U32:
        # A full log is not counted further, or the count would wrap.
        asked = b.scalar("select", b.scalar("lt", b.atomic("load", log, counter)[0], LOG_WORDS), asked, 0)
    (used,) = b.atomic("add", log, counter, asked)

    def record() -> None:
        _write(b, log, b.cast(used, I64), [_header(b, site), *op.values])

    b.if_(b.scalar("lt", used, max(LOG_WORDS - words, 0)), record)
    kir.replace(op)
