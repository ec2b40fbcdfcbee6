"""A specialization's compiled forms: from the disk cache or the compiler, loaded on a device."""

import functools
import types
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.artifact import Artifact
from ..core.host import Expr
from ..core.specialization import (
    ConstantArgument,
    Specialization,
)
from ..core.targets import Target
from ..runtime import reports
from ..runtime.device import Device, Program, TargetName, View
from ..runtime.staging import Copy
from . import cache, launcher
from .arguments.reading import Decoded
from .clearance import Clearance

if TYPE_CHECKING:
    from .compiler import Proved

MAX_VARIANTS = 6
"""Launches that break yet another set of conditions share the variant that assumes none. There is always room
for the one that assumes all."""


@functools.cache
def target_named(name: TargetName) -> Target:
    from . import compiler

    return compiler.make_target(*name)


@dataclass(frozen=True)
class Variant:
    artifact: Artifact
    program: Program
    tag: int
    start: launcher.Start


class Started(NamedTuple):
    """A launch that has passed its checks, but for its tensors."""

    compiled: "Specialized"
    variant: Variant
    numbers: Sequence[Any]
    extents: Sequence[int]
    waits: bool


class Specialized:
    """A specialization for one device, with the proofs and variants that launches have needed so far.

    What the disk cache has is taken from there. The compiler is imported, and the kernel proved, only for the rest.
    """

    def __init__(
        self, function: types.FunctionType, specialization: Specialization, decoded: Decoded, device: Device
    ) -> None:
        self._function, self.specialization, self.decoded = function, specialization, decoded
        self._device, self._target, self._rank = device, device.target(), specialization.geometry.rank
        self.proved: Proved | None = None
        index = cache.index_of(function, specialization, device)
        self._entry: cache.Entry | None
        if index and (hit := index.find()):
            self._entry, self.manifest, summary, proofs = hit
        else:
            summary = proved = self._prove(specialization)
            self._entry, self.manifest, proofs = index.add(proved.manifest) if index else None, proved.manifest, []
        constants = [leaf.value for leaf in specialization.leaves() if isinstance(leaf, ConstantArgument)]
        self.manifest.leave_to_arguments(constants, function)
        self.summary = summary
        self.guard = launcher.guard(decoded, self._rank, summary.written, summary.contract, summary.conditions)
        self.clearance = Clearance(decoded, self._rank, proofs)
        self.variants: dict[int, Variant] = {}
        """By the guard's bits."""
        self.shortcuts: dict[Hashable, Any] = {}
        """By the guard's bits and the arguments' types and devices; None until a second such launch earns one."""
        self.written = [place for place, name in enumerate(decoded.tensors) if name in summary.written]
        firsts = {name: decoded.tensors.index(name) for name in summary.read | summary.written}
        # What a kernel leaves unwritten must come back as it was, so a tensor that is only written is sent too.
        self._sent, self._brought_back = sorted(firsts.values()), sorted(firsts[name] for name in summary.written)

    def _prove(self, specialization: Specialization) -> "Proved":
        """Takes that of the launch in hand, because an earlier launch's closures may since have changed."""
        from . import compiler

        self.proved = self.proved or compiler.prove(self._function, specialization, target_named(self._target))
        return self.proved

    def clear(
        self, specialization: Specialization, views: Sequence[View], numbers: Sequence[Any], extents: Sequence[int]
    ) -> None:
        """Prove a launch that the proofs so far do not cover."""
        self.clearance.prove(self._prove(specialization), target_named(self._target), views, numbers, extents)
        if self._entry:
            self._entry.store(self.summary, list(self.clearance.proofs))

    def serving(self, broken: int) -> int:
        """The bits of the variant for a launch with these."""
        if broken and broken not in self.variants and len(self.variants.keys() - {0}) >= MAX_VARIANTS - 2:
            return (1 << len(self.summary.conditions)) - 1
        return broken

    def variant(self, specialization: Specialization, broken: int) -> Variant:
        if (broken := self.serving(broken)) not in self.variants:
            assumed = {one for place, one in enumerate(self.summary.conditions) if not broken >> place & 1}
            kept = self._entry.load_variant(assumed) if self._entry else None
            artifact = kept if kept and self._device.is_current(kept) else self._lower(specialization, assumed)
            program, tag = self._device.load(artifact), reports.register(artifact.sites)
            start = launcher.start(launcher.Writer(self.decoded, self._rank, tag), artifact, program, self.written)
            self.variants[broken] = Variant(artifact, program, tag, start)
        return self.variants[broken]

    def _lower(self, specialization: Specialization, assumed: set[Expr]) -> Artifact:
        from . import compiler

        proved = self._prove(specialization)
        broken = [place for place, condition in enumerate(proved.conditions) if condition not in assumed]
        artifact = self._device.assemble(compiler.lower(proved, target_named(self._target), broken))
        if self._entry:
            self._entry.store_variant(assumed, artifact)
        return artifact

    def run_on_copies(
        self, start: launcher.Start, device: Device, views: Sequence[View], numbers: list[Any], extents: Sequence[int]
    ) -> None:
        for place in self._sent:
            if isinstance(view := views[place], Copy):
                view.send(device)
        try:
            start([view.sent if isinstance(view, Copy) else view for view in views], numbers, extents, True)
        finally:
            # A launch that failed a check has still made its other writes.
            for place in self._brought_back:
                if isinstance(view := views[place], Copy):
                    view.bring_back()
