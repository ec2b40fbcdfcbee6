"""Prove a script's launches, and report each kernel's verdict, contract and remaining checks.

Each launch stops at the proof, unless `--run` lets the proved ones run. A refusal does not stop the script.
A Rust file or crate has no launches, so the options that follow its name describe one.
"""

import argparse
import os
import re
import sys
import textwrap
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from ...core.errors import CompileError, ConfigError, DeviceError, Error, Frame, LaunchError, describe
from ...core.host import Expr
from ...runtime import devices
from ...runtime.device import Device, Program
from ...runtime.registers import load_plugins
from ..kernel import Kernel
from ..rust import workspace
from . import compile
from .script import Script, add_script, counted

if TYPE_CHECKING:
    from ..variants import Specialized

_CHECKS = {"BoundsError": "bounds", "AssertionError": "assert", "OverflowError": "overflow", "ValueError": "value"}

_MANY_LAUNCHES = 10_000
"""So many of one kernel may be a loop that is waiting for a result."""

_RUST_DIM = 256

_USE_RUN = "No launch has run. If the script depends on their results, give --run."

_IDLE = Program(lambda *_: None, types.SimpleNamespace(claim=0, failure=0, log=0))


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--run", action="store_true", help="run each proved launch, for a script that needs results")
    add_script(parser, "FILE")


@dataclass
class _Record:
    """All the launches of one definition, which a factory may have made into many kernels."""

    name: str
    definition: Frame
    launches: int = 0
    refused: int = 0
    refusals: dict[str, Frame | None] = field(default_factory=dict)
    """Each message, and the first launch that drew it."""
    forms: dict["Specialized", None] = field(default_factory=dict)

    def attempt(self, kernel: Kernel, caller: Frame | None, launch: Callable[[], None]) -> bool:
        """Whether the launch is proved."""
        self.launches += 1
        try:
            launch()
        except (CompileError, LaunchError) as error:
            self.refused += 1
            self.refusals.setdefault(_message(error), caller)
            return False
        finally:
            self.forms |= dict.fromkeys(form for forms in list(kernel._compiled.values()) for form in forms)
        return True

    def lines(self) -> Iterator[str]:
        ran = [form for form in self.forms if form.variants]
        waived = _by_line(waiver for form in ran for waiver in _waivers(form))
        launches = counted(self.launches, "launch")
        if self.refused:
            verdict = f"refused ({f'{self.refused} of ' * (self.refused < self.launches)}{launches})"
        elif ran:
            verdict = f"proved{' but for its unsafe accesses' * bool(waived)} ({launches})"
        else:
            verdict = f"not checked ({'it ran no thread' if self.launches else 'never launched'})"
        yield f"{self.name} at {self.definition.place}: {verdict}"
        for message, caller in self.refusals.items():
            yield textwrap.indent(f"{message}\nLaunched at {caller.place}." if caller else message, "  ")
        if ran:
            asserts = _by_line((r.frames[-1], "") for form in ran for r in form.summary.contract)
            yield from _section("contract", [*asserts, *_added(ran)])
            yield from _section("checks that remain", _by_line(check for form in ran for check in _checks(form)))
        if waived:
            yield from _section("unsafe", waived)


def _added(forms: Iterable["Specialized"]) -> Iterator[str]:
    """A launch may meet the conditions of any one proof."""
    proofs = dict.fromkeys(_spelled(proof, form) for form in forms for proof in form.clearance.proofs if proof)
    return (f"{'or, for other launches' if place else 'added by the proof'}: {p}" for place, p in enumerate(proofs))


def _spelled(proof: Sequence[Expr], form: "Specialized") -> str:
    """With the launch's own size under the name that the user knows it by."""

    def extent(found: re.Match[str]) -> str:
        geometry, axis = form.specialization.geometry, int(found[1])
        return f"grid_dim.{'xyz'[axis]}" if geometry.block else f"{'pieces' if geometry.tiles else 'over'}[{axis}]"

    return re.sub(r"\bextent\((\d+)\)", extent, " and ".join(map(str, proof)))


def _checks(form: "Specialized") -> Iterator[tuple[Frame, str]]:
    sites = (site for variant in form.variants.values() for site in variant.artifact.sites)
    return ((site.frames[-1], _CHECKS[site.kind]) for site in sites if site.kind in _CHECKS)


def _waivers(form: "Specialized") -> Iterator[tuple[Frame, str]]:
    from ...dialects import kir
    from ...dialects.locations import frames_of

    assert form.proved is not None
    accesses = (op for op in form.proved.module.walk() if isinstance(op, kir.MemoryOp | kir.CallOp))
    return ((frames_of(op)[-1], "") for op in accesses if isinstance(op, kir.CallOp) or op.mode.unsafe)


def _by_line(notes: Iterable[tuple[Frame, str]]) -> list[str]:
    lines: dict[Frame, set[str]] = {}
    for frame, note in notes:
        lines.setdefault(frame, set()).add(note)
    ordered = sorted(lines, key=lambda frame: (frame.file, frame.line))
    frames = [replace(frame, note=", ".join(sorted(lines[frame]))) for frame in ordered]
    return [line.strip() for line in describe("", frames).splitlines()[1:]]


def _section(title: str, lines: list[str]) -> Iterator[str]:
    yield f"  {title}:{' none' * (not lines)}"
    yield from (f"    {line}" for line in lines)


class _Checker:
    def __init__(self, script: Script, runs: bool) -> None:
        self.script, self.runs = script, runs
        self.records: dict[Frame, dict[types.CodeType, _Record]] = {}

    def record(self, kernel: Kernel) -> _Record:
        here = self.records.setdefault(kernel._definition, {})
        return here.setdefault(kernel.__wrapped__.__code__, _Record(kernel.__name__, kernel._definition))

    def watch(self, kernel: Kernel, caller: Frame, launch: Callable[[], None]) -> None:
        record = self.record(kernel)
        self.script.is_spoiled |= not self.runs
        if record.launches + 1 == _MANY_LAUNCHES and not self.runs:
            note = f"{caller.place}: {record.name} has been launched {_MANY_LAUNCHES:,} times. {_USE_RUN}"
            print(f"ruda check: {note}", file=sys.stderr)
        if not record.attempt(kernel, caller, launch):
            self.script.is_spoiled = True


def _or_cpu(open_device: Callable[[], Device]) -> Device:
    try:
        return open_device()
    except DeviceError:
        return devices.numbered("cpu", 0)


def _message(error: Error) -> str:
    return f"{type(error).__name__}: {error}"


def _idle(open_device: Callable[[int], Device]) -> Callable[[int], Device]:
    def open_idle(index: int) -> Device:
        device = open_device(index)
        vars(device).update(assemble=lambda artifact: artifact, load=lambda artifact: _IDLE)
        return device

    return open_idle


def _check_rust(file: str, name: str, words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="ruda check FILE[:KERNEL]", allow_abbrev=False)
    compile.add_example(parser)
    options = parser.parse_args(words)
    if options.over is None:
        options.dim = options.dim or (_RUST_DIM,)
    if (crate := compile.load(file)) is None:
        return 1
    if not (kernels := [compile.kernel_in(crate, file, one) for one in ([name] if name else dir(crate))]):
        raise ConfigError(f"{file} has no kernels.", remedy="Mark a function with #[ruda].")
    known = {parameter for kernel in kernels for parameter in kernel._binder.names}
    if wrong := [parameter for parameter, _ in (*options.shape, *options.set) if parameter not in known]:
        raise ConfigError(f"no kernel to be checked has a parameter `{wrong[0]}`")
    # The tensors are made up, so no device may be sent a copy.
    os.environ.update(RUDA_CACHE_DIR=os.devnull, RUDA_DEVICE="cpu")
    devices.KINDS["cpu"] = _idle(devices.KINDS["cpu"])
    refused = 0
    for kernel in kernels:
        own = argparse.Namespace(**vars(options))
        own.shape, own.set = ([n for n in given if n[0] in kernel._binder.names] for given in (own.shape, own.set))
        launch, values = compile.launch_of(kernel, own), tuple(compile.arguments(kernel, crate, own))
        record = _Record(kernel.__name__, kernel._definition)
        refused += not record.attempt(kernel, None, partial(kernel._launch, launch._grid, values))
        print(*record.lines(), "", sep="\n")
    example = {"over": options.over} if options.dim is None else {"count": options.count or (2,), "dim": options.dim}
    form = " ".join(f"--{option} {','.join(map(str, lengths))}" for option, lengths in example.items())
    print(f"{counted(len(kernels), 'kernel')} checked with {form}, {refused} refused.")
    print(f"`ruda check {file} --help` lists the options that describe the launch.")
    return int(bool(refused))


def run(options: argparse.Namespace) -> int:
    given, *words = options.script[options.script[0] == "--" :]
    file, name = (given, "") if os.path.exists(given) else compile.split(given)
    if workspace.is_rust(file):
        if options.run:
            raise ConfigError("--run needs a script.", remedy="Check one that loads the kernels and launches them.")
        return _check_rust(file, name, words)
    script = Script(options.script)
    # The report reads each kernel's IR, which the disk cache does not hold.
    os.environ["RUDA_CACHE_DIR"] = os.devnull
    checker = _Checker(script, runs=options.run)
    if not options.run:
        load_plugins()
        devices.KINDS.update({kind: _idle(open_device) for kind, open_device in devices.KINDS.items()})
    script.run(checker.watch, _or_cpu)
    refused, is_incomplete = 0, bool(script.failure)
    if script.launches:
        for value in list(vars(script.module).values()):
            if type(value) is Kernel and value._definition.file == script.path:
                checker.record(value)
        records = [record for here in checker.records.values() for record in here.values()]
        for record in records:
            print(*record.lines(), "", sep="\n")
        refused = sum(record.refused > 0 for record in records)
        is_incomplete |= any(not (record.forms or record.refused) for record in records)
        print(f"{counted(sum(record.launches > 0 for record in records), 'kernel')} launched, {refused} refused.")
    if epilogue := script.epilogue():
        print(epilogue)
    if is_incomplete and script.launches and not options.run:
        print(_USE_RUN)
    return int(bool(refused or script.failure))
