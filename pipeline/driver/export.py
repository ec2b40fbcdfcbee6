"""`.compile(...)`: a kernel's code, and a description from which another runtime can launch it."""

import types
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core import host
from ..core.artifact import CLAIM, FAILURE, FAILURE_WORDS, LOG, LOG_WORDS, Artifact, Binding, Field, Requirement, Site
from ..core.errors import ConfigError, Frame
from ..core.host import Expr
from ..core.specialization import ALIGNMENT, NARROW_LIMIT, Specialization, TensorArgument
from ..core.targets import Target
from ..runtime.device import TargetName, View
from . import compiler, launcher, table
from .arguments.reading import Decoded
from .clearance import Clearance

SIGNATURE_FORMAT = 1

_BUFFER_BYTES = {CLAIM: 4, FAILURE: 8 * FAILURE_WORDS, LOG: 8 * LOG_WORDS}

_CHECKS = {
    "BoundsError": "a bounds check remains",
    "AssertionError": "an assert is checked on the device",
    "OverflowError": "an overflow check remains",
    "ValueError": "a value check remains",
}


@dataclass(frozen=True)
class Compiled:
    """What `.compile(...)` gives: a kernel's code, and all that another runtime needs to launch it."""

    code: Any = field(repr=False)
    """The target's source text, or for SPIR-V its bytes."""
    signature: dict[str, Any]
    """The entry, parameters, grid and conditions of a launch, ready for JSON."""
    stages: dict[str, str] = field(repr=False)
    """Each level as text that `ruda-opt` reads, and "llvm" where there is one."""
    remarks: list[str]
    """The checks that remain and the optimisations that did not apply, as "file:line: text", in order of line."""
    linked: bytes | None = field(default=None, repr=False)
    """If it calls extern functions, which `code` only declares: a cubin of the kernel with them."""


@dataclass(frozen=True)
class Example:
    """The arguments that were given, which pick the variant."""

    decoded: Decoded
    views: Sequence[View]
    numbers: Sequence[Any]
    extents: Sequence[int]


def target_name(target: Any, arch: Any, ptx_version: Any) -> TargetName:
    if target not in table.code_targets():
        problem = ".compile needs a target" if target is None else f"there is no target called {target!r}"
        raise ConfigError(problem, remedy=f"Give target=, one of: {', '.join(table.code_targets())}.")
    for name, value, example in (("arch", arch, "sm_80"), ("ptx_version", ptx_version, "8.0")):
        if not isinstance(value, str | None):
            raise ConfigError(f"{name} is {value!r}", remedy=f"Give a string, such as {example!r}.")
    if ptx_version is not None and target != "ptx":
        raise ConfigError(f"the target {target!r} takes no ptx_version", remedy='Leave it out, or use target="ptx".')
    return target, arch, ptx_version


def compile_for(
    function: types.FunctionType, specialization: Specialization, example: Example, target: Target
) -> Compiled:
    stages: dict[str, str] = {}
    definition = Frame(function.__code__.co_filename, function.__code__.co_firstlineno)
    proved = compiler.prove(function, specialization, target, stages)
    conditions = launcher.guard(example.decoded, len(example.extents), frozenset(), (), proved.conditions)
    bits = conditions(example.views, example.views, example.numbers, example.extents)
    broken = [place for place in range(len(proved.conditions)) if bits >> place & 1]
    inferred = _race_free(proved, example, target)
    artifact, remarks = compiler.lower_with_remarks(proved, target, broken, stages)
    remarks += compiler.review(proved, target)
    assumed = [condition for place, condition in enumerate(proved.conditions) if place not in broken]
    signature = _signature(artifact, specialization, proved, assumed)
    signature["race_free"] = [_expression(condition) for condition in inferred]
    code = (not table.backend(target.name).is_binary and artifact.code.text) or artifact.code.binary
    return Compiled(code, signature, stages, _remarks(artifact.sites, remarks, definition), _linked(artifact))


def _linked(artifact: Artifact) -> bytes | None:
    if not artifact.code.calls:
        return None
    from ..runtime.cuda import linking

    return linking.link(artifact, artifact.target.arch)


def _race_free(proved: compiler.Proved, example: Example, target: Target) -> Sequence[Expr]:
    rank, launch = len(example.extents), (example.views, example.numbers, [max(n, 1) for n in example.extents])
    if conditions := Clearance(example.decoded, rank).prove(proved, target, *launch):
        # Conditions that come from a launch which breaks the contract might leave no launch at all.
        launcher.guard(example.decoded, rank, frozenset(), proved.contract, ())(example.views, *launch)
    return conditions


def _signature(
    artifact: Artifact, specialization: Specialization, proved: compiler.Proved, assumed: Sequence[Expr]
) -> dict[str, Any]:
    target, parameters = artifact.target, artifact.parameters
    tensors = {leaf.name: leaf for leaf in specialization.leaves() if isinstance(leaf, TensorArgument)}

    def binding(entry: Binding) -> dict[str, Any]:
        described: dict[str, Any] = {"name": entry.name, "offset": entry.offset}
        if entry.name in _BUFFER_BYTES:
            return described | {"bytes": _BUFFER_BYTES[entry.name]}
        tensor = tensors[entry.name]
        return described | {
            "dtype": tensor.dtype.name,
            "rank": tensor.rank,
            "unit_axis": tensor.unit_axis,
            "alignment": ALIGNMENT if specialization.aligned and tensor.unit_axis is not None else tensor.dtype.size,
            "read": entry.name in proved.read,
            "written": entry.name in proved.written,
        }

    return {
        "format": SIGNATURE_FORMAT,
        "entry": artifact.code.entry,
        "target": {"name": target.name, "arch": target.arch, "version": target.version},
        "launch": _launch(specialization),
        "grid": [_expression(axis) for axis in artifact.grid],
        "block": list(artifact.block),
        "cluster": artifact.code.cluster,
        "early": artifact.code.early,
        "memory_bytes": artifact.code.memory_bytes,
        "features": list(artifact.code.features),
        "externs": [{"name": call.function.name, "entry": call.function.entry} for call in artifact.code.calls],
        "fast_math": artifact.fast_math,
        "bindings": [binding(entry) for entry in parameters.bindings],
        "scalars": [{"offset": s.offset, "dtype": s.dtype.name, **_expression(s.value)} for s in parameters.scalars],
        "tensor_maps": [
            {**m._asdict(), "axes": list(m.axes), "box": list(m.box), "steps": list(m.steps)} for m in parameters.maps
        ],
        "parameter_bytes": parameters.size,
        "contract": [_requirement(requirement) for requirement in proved.contract],
        "conditions": [_expression(condition) for condition in assumed],
        "size_limit": NARROW_LIMIT if specialization.narrow else None,
        "sites": [
            {"kind": site.kind, "message": [_piece(piece) for piece in site.message], "at": _places(site.frames)}
            for site in artifact.sites
        ],
    }


def _launch(specialization: Specialization) -> dict[str, Any]:
    geometry = specialization.geometry
    forms = ("pieces", "programs") if geometry.tiles else ("over", "blocks")
    described: dict[str, Any] = {"form": forms[bool(geometry.block)], "rank": geometry.rank}
    if partitions := list(specialization.partitions()):
        described["partitions"] = [
            {"name": piece.tensor.name, "shape": list(piece.shape), "axes": list(piece.axes)} for piece in partitions
        ]
    return described


def _expression(expr: host.Expr) -> dict[str, Any]:
    return {"text": str(expr), "value": expr.to_json()}


def _requirement(requirement: Requirement) -> dict[str, Any]:
    """Its message is spelt like an f-string: "x has {x.shape[0]} rows"."""
    values, message = iter(requirement.values), ""
    for piece in requirement.message:
        if not isinstance(piece, str):
            shown = f"complex({next(values)}, {next(values)})" if piece.dtype.is_complex else next(values)
            piece = f"{{{shown}{':' * bool(piece.spec)}{piece.spec}}}"
        message += piece
    return {**_expression(requirement.holds), "message": message, "at": _places(requirement.frames)}


def _places(frames: Sequence[Frame]) -> list[str]:
    return [frame.place for frame in frames]


def _piece(piece: str | Field) -> Any:
    if isinstance(piece, str):
        return piece
    return {"dtype": piece.dtype.name, "weak": piece.weak, "conversion": piece.conversion, "spec": piece.spec}


def _remarks(sites: Sequence[Site], remarks: Sequence[compiler.Remark], definition: Frame) -> list[str]:
    notes = {(site.frames[-1], _CHECKS[site.kind]) for site in sites if site.kind in _CHECKS and site.frames}
    notes |= {((definition, *remark.frames)[-1], remark.text) for remark in remarks}
    ordered = sorted(notes, key=lambda note: (note[0].file, note[0].line, note[1]))
    return [f"{frame.place}: {text}: {frame.source}" for frame, text in ordered]
