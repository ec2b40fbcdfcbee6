"""Runs the pass table: a kernel to proved Kernel IR, and that to an artifact."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import zip_longest
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..core.artifact import Artifact, Requirement, Site, Summary
from ..core.dtypes import Number
from ..core.errors import Frame
from ..core.host import Expr
from ..core.manifest import Manifest
from ..core.specialization import Specialization
from ..core.targets import Target
from ..dialects import kir, tile
from ..dialects.locations import frames_of
from ..dialects.text import text_of
from ..dialects.verify import verify
from ..passes.base import find, walk
from . import table
from .plugins.supervision import context, supervised

_CONTEXT = Context()

Stages = dict[str, str]
Runner = Callable[[ModuleOp, ModulePass], None]
"""Runs one of Ruda's own passes, in place of `run_pass`."""


@dataclass(frozen=True)
class Remark:
    frames: tuple[Frame, ...]
    text: str


@dataclass(frozen=True)
class Proved(Summary):
    """A specialization of a kernel, compiled as far as all of its launches agree."""

    module: ModuleOp
    manifest: Manifest
    """The globals and closure variables that it was compiled from."""
    panics: bool = False
    """A thread that fails a check writes no more."""


def make_target(name: str, arch: str | None = None, version: str | None = None) -> Target:
    return table.backend(name).target(arch, version)


def prove(
    function: Callable[..., Any], specialization: Specialization, target: Target, stages: Stages | None = None
) -> Proved:
    """`stages`, if given, collects the IR's text at each level."""
    module, manifest = _translate(function, specialization, target, stages)
    _record(stages, "mir", module)
    run_passes(module, table.schedule(target.name)[0], target)
    _record(stages, "kir", module)
    (kernel,) = kir.kernels(module)
    contract = [
        Requirement(op.attribute.data, op.message, op.values, frames_of(op)) for op in find(kernel, kir.RequireOp)
    ]
    conditions = dict.fromkeys(op.expr for op in find(kernel, kir.AssumedOp))
    written = {name for name, tensor in kernel.arguments.items() if kir.is_written(tensor)}
    read = {
        name
        for name, tensor in kernel.arguments.items()
        if any(not isinstance(use.operation, kir.StoreOp | tile.StoreOp) for use in tensor.uses)
    }
    panics = hasattr(function, "_rust")
    return Proved(tuple(contract), tuple(conditions), frozenset(written), frozenset(read), module, manifest, panics)


def _translate(
    function: Callable[..., Any], specialization: Specialization, target: Target, stages: Stages | None
) -> tuple[ModuleOp, Manifest]:
    if not hasattr(function, "_rust"):
        from ..frontends.python import translate

        return translate(function, specialization, target)
    from ..frontends import rust

    code, signature = function._rust
    module = rust.translate(str(code), signature, specialization, target)
    _record(stages, "imported", module)
    run_passes(module, table.IMPORT, target)
    return module, Manifest()


def prove_launch(proved: Proved, target: Target, example: Mapping[str, Number]) -> tuple[Expr, ...]:
    """Conditions that are true of the example, and under which no launch has a race. Raises `RaceError`."""
    (kernel,) = kir.kernels(proved.module)
    known, given = set(kernel.body.ops), tuple(f"{leaf}={value!r}" for leaf, value in example.items())
    run_passes(proved.module, table.PROVE_LAUNCH, target, {"prove-races": {"given": given}})
    added = [op for op in kernel.body.ops if op not in known and isinstance(op, kir.RequireOp)]
    # The code also serves launches that other proofs clear, so no later pass may rely on these.
    for op in added:
        kir.replace(op)
    return tuple(op.attribute.data for op in added)


def lower(proved: Proved, target: Target, broken: Collection[int] = (), stages: Stages | None = None) -> Artifact:
    """The variant for launches that break the conditions at these places in `proved.conditions`, and no others."""
    return lower_with_remarks(proved, target, broken, stages)[0]


def lower_with_remarks(
    proved: Proved, target: Target, broken: Collection[int], stages: Stages | None
) -> tuple[Artifact, list[Remark]]:
    module = proved.module.clone()
    if proved.panics:
        run_passes(module, table.PANICS, target)
    legalize(module, target, broken)
    _record(stages, "legal", module)
    (kernel,) = kir.kernels(module)
    remarks = take_remarks(module)
    code, launch = table.backend(target.name).emit(kernel, target), kernel.launch
    if stages is not None:
        stages |= code.stages
    block = launch.block or (1, 1, 1)
    sites = tuple(Site(op.kind, op.message, frames_of(op)) for op in find(kernel, kir.SiteOp))
    return Artifact(target, code, kir.parameters(kernel), launch.blocks, block, sites, launch.fast_math), remarks


def review(proved: Proved, target: Target) -> list[Remark]:
    """What the analyses that no launch waits for have to say."""
    module = proved.module.clone()
    take_remarks(module)
    run_passes(module, table.REVIEW, target)
    return take_remarks(module)


def take_remarks(module: ModuleOp) -> list[Remark]:
    """They are no code, so no emitter knows them."""
    remarks = []
    for op in find(module, kir.RemarkOp):
        remarks.append(Remark(frames_of(op), op.text.data))
        kir.replace(op)
    return remarks


def legalize(module: ModuleOp, target: Target, broken: Collection[int] = (), run: Runner | None = None) -> None:
    options = {"assume": {"broken": tuple(broken)}}
    run_passes(module, table.schedule(target.name)[1], target, options, is_proved=True, run=run)
    for kernel in kir.kernels(module):
        kernel.relaunch(legal=True)


def run_passes(
    module: ModuleOp,
    names: Iterable[str],
    target: Target,
    options: dict[str, dict[str, Any]] | None = None,
    is_proved: bool = False,
    run: Runner | None = None,
) -> None:
    has_tiles, names = cache(partial(_has_tiles, module)), list(names)
    for name, following in zip_longest(names, names[1:]):
        if name in table.FOR_TILES and not has_tiles():
            continue
        kind = table.pass_class(name)
        step = kind(**(options or {}).get(name, {}) | ({"target": target} if takes_target(kind) else {}))
        if name in table.PASSES.owners:
            # Of the back ends, only a plug-in's can know a plug-in's ops.
            is_emitted = is_proved and following is None and target.name in table.ROUTES.owners
            with supervised(module, name, is_proved, may_leave_ops=is_emitted or following in table.PASSES.owners):
                step.apply(context(), module)
            has_tiles.cache_clear()
        elif run:
            run(module, step)
        else:
            # Verifying costs as much as a pass does, so only the tests ask for it.
            run_pass(module, step, checked="RUDA_VERIFY" in os.environ)


def takes_target(kind: type[ModulePass]) -> bool:
    return "target" in kind.__dataclass_fields__


def _has_tiles(module: ModuleOp) -> bool:
    is_program = any(kernel.launch.tiles for kernel in kir.kernels(module))
    return is_program or any(kir.is_tile(value) for op in walk(module) for value in op.results)


def run_pass(module: ModuleOp, step: ModulePass, checked: bool) -> None:
    step.apply(_CONTEXT, module)
    if checked:
        verify(module)


def _record(stages: Stages | None, level: str, module: ModuleOp) -> None:
    if stages is not None:
        stages[level] = text_of(module.ops, locations=True)
