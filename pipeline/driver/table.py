"""The whole compiler on one screen: every target's back end, and the passes that lead to it, in order."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..core.errors import ConfigError
from ..runtime.registers import Register, load_plugins

if TYPE_CHECKING:
    from xdsl.ir import Dialect
    from xdsl.passes import ModulePass

    from ..backends.base import Backend

Lazy = str | Callable[[], Any]
"""A path under one of Ruda's folders, or what fetches a plug-in's object. A table imports nothing until it is used."""

DIALECTS = Register[Lazy]("dialect")
DIALECTS |= {"mir": "mir.MIR", "kir": "kir.KIR", "tile": "tile.TILE", "nv": "nv.NV", "cpu": "cpu.CPU"}
DIALECTS |= {"coop": "coop.COOP", "ptr": "ptr.PTR"}

PASSES = Register[Lazy]("pass")
PASSES |= {
    "remove-pointers": "pointers.removal.RemovePointers",
    "count-loops": "mir.counting.CountLoops",
    "structurize": "mir.structurize.Structurize",
    "promote-slots": "mir.promote.PromoteSlots",
    "simplify": "simplify.Simplify",
    "extract-contract": "safety.contract.ExtractContract",
    "check-divergence": "safety.divergence.CheckDivergence",
    "prove-races": "safety.races.prove.ProveRaces",
    "elide-checks": "safety.elide.ElideChecks",
    "remark-accesses": "remarks.accesses.RemarkAccesses",
    "stop-failed": "safety.stopping.StopFailed",
    "assume": "safety.assume.Assume",
    "fold-tiles": "tile.fold.FoldTiles",
    "buffer-tiles": "buffers.programs.BufferTiles",
    "share-tiles": "buffers.share.ShareTiles",
    "ask-alignment": "tile.conditions.AskAlignment",
    "fold-scales": "tile.scales.FoldScales",
    "guard-masks": "tile.masks.GuardMasks",
    "turn-products": "tile.turn.TurnProducts",
    "choose-warps": "tile.warps.ChooseWarps",
    "slice-products": "tile.slices.SliceProducts",
    "stage-products": "tile.products.StageProducts",
    "assign-layouts": "tile.layouts.AssignLayouts",
    "order-effects": "tile.effects.OrderEffects",
    "place-rings": "tile.space.PlaceRings",
    "prefetch": "tile.prefetch.Prefetch",
    "preload": "tile.preload.Preload",
    "keep-sums": "tile.sums.KeepSums",
    "launch-programs": "tile.programs.LaunchPrograms",
    "specialise": "tile.specialise.Specialise",
    "overlap-products": "tile.overlap.OverlapProducts",
    "defer-stores": "tile.defer.DeferStores",
    "lower-tiles": "tile.lower.lowering.LowerTiles",
    "name-barriers": "tile.specialise.NameBarriers",
    "hoist-to-host": "legalize.host.HoistToHost",
    "lower-reports": "legalize.reports.LowerReports",
    "declare-launch": "legalize.declare.DeclareLaunch",
    "count-from-lowest": "legalize.lowest.CountFromLowest",
    "linearize": "legalize.linearize.Linearize",
    "narrow-integers": "narrow.NarrowIntegers",
    "lower-for": "legalize.loops.LowerFor",
    "rebase-loops": "lanes.rebase.RebaseLoops",
    "split-vectors": "lanes.split.SplitVectors",
    "coarsen": "lanes.coarsen.Coarsen",
    "merge-accesses": "lanes.merge.MergeAccesses",
    "split-offsets": "lanes.offsets.SplitOffsets",
    "stream-loads": "lanes.streams.StreamLoads",
    "flatten-grid": "lanes.grid.FlattenGrid",
    "fold-grid": "lanes.grid.FoldGrid",
    "vectorize-blocks": "lanes.blocks.VectorizeBlocks",
    "expand-warps": "legalize.warps.ExpandWarps",
    "expand-atomics": "legalize.atomics.ExpandAtomics",
    "legalize-scalars": "legalize.scalars.LegalizeScalars",
    "check-support": "legalize.support.CheckSupport",
    "unmask-loads": "legalize.masks.UnmaskLoads",
    "hoist-indexes": "legalize.invariants.HoistIndexes",
    "limit-nesting": "legalize.nesting.LimitNesting",
    "limit-braces": "legalize.nesting.LimitBraces",
    "pack-words": "words.memory.PackWords",
    "split-values": "words.values.SplitValues",
    "pin-shorts": "legalize.shorts.PinShorts",
    "pin-for-ptxas": "legalize.ptxas.PinForPtxas",
    "pin-integers": "legalize.integers.PinIntegers",
    "pin-casts": "legalize.floats.PinCasts",
    "pin-floats": "legalize.floats.PinFloats",
}
"""Where each pass lives under `passes/`. A compile imports only those that it runs."""

FOR_TILES = frozenset(name for name, path in PASSES.items() if str(path).startswith(("tile.", "buffers.")))
"""These have nothing to do in a kernel with no tiles."""

STRUCTURE = ("structurize", "promote-slots", "simplify")
"""From `mir` to `kir`."""

IMPORT = ("remove-pointers", *STRUCTURE, "count-loops")
"""What a kernel from LLVM text needs before its schedule."""

PANICS = ("stop-failed",)
"""What it needs between its proofs and each variant."""

PROVE = ("extract-contract", "check-divergence", "elide-checks")
"""The same for every launch of a specialization. They leave the conditions that pick a variant."""

PROVE_LAUNCH = ("prove-races",)
"""For the first launch, and for any other that the proofs so far do not cover. They add only to the contract."""

REVIEW = ("remark-accesses",)
"""For `.compile` alone, on a copy of proved `kir`. They add only remarks."""

_VARIANT = ("assume", "simplify", "fold-tiles")
"""To one variant."""

_SCHEDULE = (
    *("fold-scales", "guard-masks", "turn-products", "choose-warps", "slice-products", "stage-products"),
    *("assign-layouts", "order-effects", "place-rings", "prefetch", "preload", "keep-sums", "launch-programs"),
    *("specialise", "overlap-products", "defer-stores", "lower-tiles"),
)
"""From tiles to a GPU's threads."""

_FLATTEN = ("hoist-to-host", "lower-reports", "linearize", "simplify", "narrow-integers")
"""From code without tiles to flat buffers."""

_FINISH = ("legalize-scalars", "simplify")


@dataclass(frozen=True)
class Route:
    backend: Lazy
    """Where its `Backend` lives under `backends/`."""
    passes: tuple[str, ...]
    """From proved `kir` to legal `kir`."""
    questions: tuple[str, ...] = ()
    """They follow PROVE, and add conditions under which its passes make faster code."""


_NATIVE = (
    *_VARIANT,
    "share-tiles",
    *_SCHEDULE,
    *_FLATTEN,
    *("name-barriers", "lower-for", "expand-warps", "expand-atomics", "coarsen", "merge-accesses", "flatten-grid"),
    "split-offsets",
    *_FINISH,
)

_NVIDIA = (*_NATIVE, "stream-loads", "pin-for-ptxas")

# What a report shows of the host's f64s is hoisted in its turn.
_SHADER = (
    *_VARIANT,
    "share-tiles",
    *_SCHEDULE,
    *_FLATTEN,
    *("hoist-to-host", "check-support", "lower-for", "expand-warps", "expand-atomics"),
    *("coarsen", "merge-accesses", "flatten-grid", "fold-grid", "limit-nesting"),
)

_WORDS = ("pack-words", "legalize-scalars", "pin-casts", "split-values", *_FINISH)
"""From there to the types that a shader has."""

# SPIR-V's masked loads are faster left as they are.
_WGSL = (*_SHADER, "unmask-loads", *_WORDS, "pin-floats", "simplify", "pin-for-ptxas", "pin-integers", "hoist-indexes")

_SPIRV = (*_SHADER, *_WORDS, "pin-for-ptxas", "pin-integers", "pin-shorts", "hoist-indexes")

# Atomics are expanded after vectorising, so that each lane's compare-and-swap loop ends before the next lane's starts.
_CPU = (
    *_VARIANT,
    "buffer-tiles",
    "share-tiles",
    *_FLATTEN,
    "rebase-loops",
    "lower-for",
    "coarsen",
    "flatten-grid",
    "vectorize-blocks",
    "expand-atomics",
    *_FINISH,
)

_MLIR = (
    *_VARIANT,
    "share-tiles",
    *_SCHEDULE,
    "count-from-lowest",
    *_FLATTEN,
    *("lower-for", "expand-warps", "expand-atomics", "coarsen", "flatten-grid"),
    *_FINISH,
)

OUTSIDE = (
    *_VARIANT,
    "share-tiles",
    *_SCHEDULE,
    *_FLATTEN,
    *("check-support", "lower-for", "coarsen", "flatten-grid", "split-vectors", "expand-warps", "expand-atomics"),
    *_FINISH,
)
"""To the scalar code that a plug-in's back end is promised."""

ROUTES = Register[Route]("target")
ROUTES |= {
    "cpu": Route("llvm.cpu.BACKEND", _CPU),
    "ptx": Route("llvm.ptx.BACKEND", _NVIDIA, ("ask-alignment",)),
    "cuda": Route("clike.cuda.BACKEND", _NVIDIA, ("ask-alignment",)),
    "hip": Route("clike.hip.BACKEND", (*_NATIVE, "limit-braces"), ("ask-alignment",)),
    "spirv": Route("spirv.backend.BACKEND", _SPIRV, ("ask-alignment",)),
    "wgsl": Route("clike.wgsl.BACKEND", _WGSL, ("ask-alignment",)),
    "mlir": Route("mlir.backend.BACKEND", _MLIR, ("ask-alignment",)),
    # The interpreter is the judge of the other passes, so it relies on as few as it can.
    "sim": Route("interpreter.backend.BACKEND", ("assume", "declare-launch")),
}

FOLLOWERS: dict[str, list[str]] = {}
"""The passes that plug-ins have put after each."""


def _followed(names: Iterable[str], done: set[str]) -> Iterator[str]:
    """Followers run once, after the first run of their pass: later runs see other levels of the IR."""
    for name in names:
        yield name
        if name not in done:
            done.add(name)
            yield from _followed(FOLLOWERS.get(name, ()), done)


def schedule(target: str) -> tuple[list[str], list[str]]:
    """The passes before the proof of races, and those after it, with the plug-ins' among them."""
    load_plugins()
    route, done = ROUTES[target], set[str]()
    before = list(_followed(STRUCTURE + PROVE + route.questions, done))
    # That proof is made for some launches and not for others, so what follows it starts each variant.
    after = [name for name in _followed(PROVE_LAUNCH, done) if name not in PROVE_LAUNCH]
    return before, [*after, *_followed(route.passes, done)]


def code_targets() -> list[str]:
    """Those that users may name. The interpreter has no code to show."""
    load_plugins()
    return [name for name in ROUTES if name != "sim"]


def built_in_code_targets() -> list[str]:
    """The same with no search for plug-ins."""
    return [name for name in ROUTES if name != "sim" and name not in ROUTES.owners]


def _load(package: str, path: Lazy) -> Any:
    if callable(path):
        return path()
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(f"..{package}.{module}", __package__), name)


def dialects() -> list["Dialect"]:
    load_plugins()
    return [_load("dialects", path) for path in list(DIALECTS.values())]


def pass_class(name: str) -> type["ModulePass"]:
    if not PASSES.has(name):
        raise ConfigError(f"there is no pass called {name!r}", remedy=f"Choose from: {', '.join(PASSES)}.")
    found: type[ModulePass] = _load("passes", PASSES[name])
    return found


def backend(target: str) -> "Backend":
    if not ROUTES.has(target):
        raise ConfigError(f"there is no target called {target!r}", remedy=f"Choose from: {', '.join(code_targets())}.")
    found: Backend = _load("backends", ROUTES[target].backend)
    return found
