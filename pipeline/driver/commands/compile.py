"""Compile an annotated kernel, and write its code and its signature."""

import argparse
import inspect
import json
import os
import re
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from ...core.errors import CompileError, ConfigError, Error
from ...runtime.layout import array_at, layout_of
from .. import table
from ..arguments.annotations import Annotation
from ..arguments.partitions import partition
from ..kernel import Kernel, Launch
from ..rust import crates, workspace
from .script import code_of, print_traceback

_LENGTH = 1024
"""Of each axis that the options leave open."""
_SPACING = 1 << 48
"""The example's tensors are never touched, so they lie at made-up addresses."""


def _lengths(text: str) -> tuple[int | None, ...]:
    try:
        return tuple(None if part.strip() == "None" else int(part) for part in text.split(",") if part.strip())
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of integers, such as 128,256") from None


def _named(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name.strip(), value


def _named_lengths(text: str) -> tuple[str, tuple[int | None, ...]]:
    name, value = _named(text)
    return name, _lengths(value)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kernel", metavar="FILE:KERNEL")
    targets = ", ".join(table.built_in_code_targets())
    parser.add_argument("--target", default="cuda", help=f"one of {targets}; by default cuda")
    parser.add_argument("--arch", help="such as sm_80")
    parser.add_argument("--ptx-version", help="such as 7.0")
    parser.add_argument("-o", "--output", type=Path, default=Path(), metavar="FOLDER", help="by default this one")
    parser.add_argument("--stages", action="store_true", help="also write the IR at every level")
    add_example(parser)


def add_example(parser: argparse.ArgumentParser) -> None:
    example = parser.add_argument_group("an example of a launch, which picks the variant")
    form, repeated = example.add_mutually_exclusive_group(), dict[str, Any](action="append", default=[])
    form.add_argument("--over", type=_lengths, metavar="N,..", help=f"k.over(..); by default {_LENGTH}")
    form.add_argument("--count", type=_lengths, metavar="X,..", help="k[count, dim], or with no --dim k[count, None]")
    form.add_argument("--partition", type=_named_lengths, metavar="NAME=N,..", help="k(..), in pieces", **repeated)
    example.add_argument("--dim", type=_lengths, metavar="X,..", help="the threads in a block")
    example.add_argument("--shape", type=_named_lengths, metavar="NAME=N,..", help="a tensor's shape", **repeated)
    example.add_argument("--set", type=_named, metavar="NAME=VALUE", help="an argument, in Python", **repeated)


def split(given: str) -> tuple[str, str]:
    """FILE:KERNEL, where a Rust kernel's name may be a path. The kernel is empty if none is named."""
    found = re.fullmatch(r"(.*[^:]):((?:\w+::)*[^:/]+)", given, re.DOTALL)
    return (found[1], found[2]) if found else (given, "")


def load(file: str) -> types.ModuleType | None:
    """Not as `__main__`, so that a script's own launches stay behind its guard."""
    if workspace.is_rust(file):
        try:
            return crates.load(Path(file))
        except CompileError as error:
            print(f"CompileError: {error}", file=sys.stderr)
            return None
    if not os.path.isfile(file):
        raise ConfigError(f"there is no file called {file}")
    try:
        code = code_of(file)
    except ConfigError as error:
        if not isinstance(cause := error.__context__, SyntaxError) or not cause.lineno:
            raise
        # Python's own report has a caret.
        print(*traceback.format_exception_only(cause), sep="", end="", file=sys.stderr)
        return None
    module = sys.modules["__kernels__"] = types.ModuleType("__kernels__")
    module.__file__ = os.path.abspath(file)
    sys.path.insert(0, os.path.dirname(os.path.realpath(file)))
    try:
        exec(code, vars(module))
    except (Exception, SystemExit) as error:
        print_traceback(error)
        return None
    return module


def kernel_in(module: types.ModuleType, file: str, name: str) -> Kernel:
    if isinstance(module, crates.Crate):
        try:
            found = getattr(module, name)
        except AttributeError as error:
            raise ConfigError(str(error)) from None
    else:
        found = vars(module).get(name)
    if not isinstance(found, Kernel):
        known = ", ".join(key for key, value in vars(module).items() if isinstance(value, Kernel)) or "none"
        raise ConfigError(f"{file} has no kernel called {name!r}.", remedy=f"Its kernels are: {known}.")
    return found


def _tensor(name: str, annotation: Annotation, place: int, options: argparse.Namespace) -> Any:
    if annotation.dtype is None:
        raise ConfigError(f"the annotation of `{name}` gives no dtype.", remedy="Write ruda.Tensor[ruda.f32, 2].")
    piece = dict(options.partition).get(name)
    if annotation.partitioned and piece is None:
        raise ConfigError(f"`{name}` is a piece.", remedy=f"Give its shape, as in --partition {name}=128,128.")
    rank = len(piece or (0,)) if annotation.rank is None else annotation.rank
    shape = dict(options.shape).get(name, (_LENGTH,) * rank)
    if not all(length is not None and length >= 0 for length in shape):
        raise ConfigError(f"{shape} is not a shape for `{name}`")
    array = array_at(_SPACING * (place + 1), layout_of(annotation.dtype, shape)).view(annotation.dtype.scalar_type)
    return array if piece is None else partition(array, piece)


def arguments(kernel: Kernel, module: types.ModuleType, options: argparse.Namespace) -> list[Any]:
    binder, values, texts = kernel._binder, [], dict(options.set)
    tensors = {name for name, found in binder.annotations.items() if found and found.kind == "tensor"}
    if wrong := [name for name, _ in (*options.shape, *options.partition) if name not in tensors]:
        raise ConfigError(f"{kernel.__name__} has no parameter `{wrong[0]}` that is annotated as a tensor")
    if wrong := [name for name in texts if name not in binder.names]:
        raise ConfigError(f"{kernel.__name__} has no parameter `{wrong[0]}`")
    for place, parameter in enumerate(binder.parameters):
        name, annotation = parameter.name, binder.annotations[parameter.name]
        if name in texts:
            try:
                values.append(eval(texts[name], vars(module)))
            except Exception as error:
                raise ConfigError(f"--set {name}={texts[name]}: {type(error).__name__}: {error}") from None
        elif annotation and annotation.kind == "tensor":
            values.append(_tensor(name, annotation, place, options))
        elif parameter.default is not inspect.Parameter.empty:
            values.append(parameter.default)
        elif annotation and annotation.kind == "number":
            values.append(1)
        else:
            problem = f"`{name}` is a compile-time value." if annotation else f"`{name}` has no annotation."
            advice = "" if annotation else "Annotate it, as with ruda.Tensor[ruda.f32, 1] or ruda.f32. Or: "
            raise ConfigError(problem, remedy=f"{advice}Give --set {name}=VALUE.")
    return values


def launch_of(kernel: Kernel, options: argparse.Namespace) -> Launch:
    if options.dim is not None and (options.partition or options.over is not None):
        raise ConfigError("--dim goes with --count alone")
    if options.partition:
        return Launch(kernel, None)
    if options.count is not None or options.dim is not None:
        # With one block, the proof could assume that there never are more.
        return kernel[options.count or (2,), options.dim]
    shape = (_LENGTH,) if options.over is None else options.over
    return kernel.over(shape[0] if len(shape) == 1 else shape)


def run(options: argparse.Namespace) -> int:
    file, name = split(options.kernel)
    if not name:
        raise ConfigError(f"{options.kernel} names no kernel.", remedy="Write FILE:KERNEL, as in saxpy.py:saxpy.")
    if (module := load(file)) is None:
        return 1
    kernel, name = kernel_in(module, file, name), name.rpartition("::")[2]
    target = options.target, options.arch, options.ptx_version
    try:
        out = launch_of(kernel, options)._compile(tuple(arguments(kernel, module, options)), *target)
    except Error as error:
        if isinstance(error, ConfigError):
            raise
        print(f"{type(error).__name__}: {error._at([kernel._definition])}", file=sys.stderr)
        print("`ruda compile --help` lists the options that describe the launch.", file=sys.stderr)
        return 1
    texts = {
        table.backend(options.target).suffix or options.target: out.code,
        "json": json.dumps(out.signature, indent=1) + "\n",
    }
    if out.linked:
        texts["cubin"] = out.linked
    if options.stages:
        texts |= {"ll" if level == "llvm" else f"{level}.mlir": text for level, text in out.stages.items()}
    try:
        options.output.mkdir(parents=True, exist_ok=True)
        for suffix, text in texts.items():
            (path := options.output / f"{name}.{suffix}").write_bytes(text.encode() if isinstance(text, str) else text)
            print(path)
    except OSError as error:
        raise ConfigError(f"cannot write {error.filename or options.output}: {error.strerror}") from None
    for remark in out.remarks:
        print(remark, file=sys.stderr)
    return 0
