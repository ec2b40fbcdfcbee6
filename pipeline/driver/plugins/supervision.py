"""Runs a plug-in's code inside the compiler, checks what it did, and lays its faults at its own door."""

import contextlib
from collections.abc import Iterator
from functools import cache

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, ModuleOp, UnknownLoc

from ...core.errors import CompileError, Error, Frame
from ...dialects import kir
from ...dialects.locations import frames_of
from ...dialects.verify import verify
from ...passes.base import walk
from .. import table


@cache
def context() -> Context:
    made = Context()
    for dialect in (Builtin, *table.dialects()):
        made.load_dialect(dialect)
    return made


@contextlib.contextmanager
def blaming(culprit: str) -> Iterator[None]:
    try:
        yield
    except (Error, Warning, MemoryError, RecursionError):
        raise
    except Exception as error:
        raise fault(culprit, f"raised {type(error).__name__}: {error}") from error


def fault(culprit: str, deed: str, frames: tuple[Frame, ...] = (), remedy: str = "") -> CompileError:
    return CompileError(f"{culprit} {deed}", frames, remedy or "This is a bug in that plug-in. Mend it, or remove it.")


def _uses(module: ModuleOp) -> set[str]:
    tensors = [pair for kernel in kir.kernels(module) for pair in kernel.arguments.items()]
    used = {f"use `{name}`" for name, tensor in tensors if tensor.first_use}
    return used | {f"write `{name}`" for name, tensor in tensors if kir.is_written(tensor)}


def _interface(module: ModuleOp) -> list[object]:
    return [(op.launch, op.argument_names, op.body.arg_types) for op in kir.kernels(module)]


@contextlib.contextmanager
def supervised(module: ModuleOp, name: str, is_proved: bool, may_leave_ops: bool) -> Iterator[None]:
    """Round a plug-in's pass."""
    culprit, uses, interface = f"the pass {name} ({table.PASSES.owners[name]})", _uses(module), _interface(module)
    with blaming(culprit):
        yield
        # An op with no place of its own stands for the one that it was put before.
        for op in reversed(list(walk(module))):
            if isinstance(op.location, UnknownLoc) and (near := op.next_op or op.parent_op()):
                op.location = near.location
        try:
            verify(module)
        except CompileError as error:
            raise fault(culprit, f"left an {error._problem}", error._frames) from None
    if _interface(module) != interface:
        raise fault(culprit, "changed the kernel's parameters or its launch")
    # Alias checks, copies of host arrays and the order of streams all rest on what the kernel did when it was proved.
    if is_proved and (added := _uses(module) - uses):
        remedy = 'Register it with after="simplify", where the prover sees what it does.'
        raise fault(culprit, f"made the kernel {max(added)}, which it did not when it was proved", remedy=remedy)
    # No analysis could tell what such an op reads, writes or waits for.
    own = table.DIALECTS.keys() - table.DIALECTS.owners.keys()
    for op in () if may_leave_ops else walk(module):
        if op.dialect_name() not in own:
            remedy = "Lower it in a pass registered after that one, or give the pass to a back end that spells it."
            raise fault(culprit, f"left `{op.name}` for a part of Ruda that does not know it", frames_of(op), remedy)
