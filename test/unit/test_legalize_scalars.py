"""The legalizer on targets that no back end is: one with the primitives alone, and one with less."""

import pytest
from samples.conformance import REAL_DTYPES

import ruda
from ruda.core.dtypes import BF16, F32, F64, I8, I64, U32, Kind
from ruda.core.scalars import PRIMITIVES, ROWS
from ruda.core.targets import Target
from ruda.dialects import kir
from ruda.driver import compiler, opt
from ruda.passes.base import find
from ruda.passes.legalize.scalars import LegalizeScalars
from ruda.passes.simplify import Simplify

BARE = Target("bare", "any", native=PRIMITIVES)


def module_of(build, dtype, lanes=None, flags=""):
    """A kernel that stores what `build(builder, a, b)` yields."""
    element = kir.value_type(dtype.unsigned if dtype.bits == 1 else dtype)
    module = opt.parse(f"kir.kernel @k(%x: !kir.buffer<?x{element}>) over(1) {flags} {{\n}}", "kernel.mlir")
    (kernel,) = kir.kernels(module)
    b = kir.Builder.at_start(kernel.body, kernel.location)
    place, (buffer,) = b.index("position", 0), kernel.body.args
    operands = [b.cast(b.access(kir.LoadOp, buffer, [place], lanes=lanes).results[0], dtype) for _ in range(2)]
    for result in build(b, *operands):
        b.store(buffer, [place], b.cast(result, kir.memory_of(buffer).dtype))
    return module


def assert_becomes_primitive(module):
    for step in (LegalizeScalars(BARE), Simplify()):
        compiler.run_pass(module, step, checked=step.name == "simplify")
    left = {(op.row.name, kir.dtype_of(op.operands[-1]), kir.dtype_of(op.result)) for op in find(module, kir.ScalarOp)}
    assert left and left <= PRIMITIVES
    return left


@pytest.mark.parametrize(
    ("dtype", "lanes", "flags"),
    [
        (F32, 8, ""),
        (F32, None, "fast_math"),
        (F64, None, ""),
        (BF16, 2, ""),
        (I8, 4, ""),
        (U32, None, ""),
        (I64, 2, ""),
    ],
    ids=str,
)
def test_every_row_becomes_primitives(dtype, lanes, flags):
    rows = [row for row in ROWS.values() if dtype.kind in row.accepts and not (row.converts or row.leading)]
    rows = [row for row in rows if row.fast or not flags]
    module = module_of(
        lambda b, x, y: [b.scalar(row.name, *(x, y, x)[: row.arity]) for row in rows], dtype, lanes, flags
    )
    left = assert_becomes_primitive(module)
    assert dtype is F64 or not any(F64 in spelling for spelling in left)


@pytest.mark.parametrize("source", [dtype for dtype in REAL_DTYPES if dtype.kind in Kind.NUMBER], ids=str)
def test_every_cast_becomes_primitives(source):
    assert_becomes_primitive(module_of(lambda b, x, y: [b.cast(x, to) for to in REAL_DTYPES], source))


def test_a_missing_primitive_is_a_located_error():
    target = Target("narrow", "any", native={spelling for spelling in PRIMITIVES if F64 not in spelling})
    module = module_of(lambda b, x, y: [b.scalar("exp", x)], F64)
    with pytest.raises(ruda.UnsupportedError, match=r"narrow target has no `\w+` for f64\n  kernel.mlir:1"):
        compiler.run_pass(module, LegalizeScalars(target), checked=False)
