"""Feed spoiled text to everything that Ruda parses. Each must take it, or refuse it with a `ruda.Error`.

    python tools/fuzz_parsers.py 0:5000
    python tools/fuzz_parsers.py 0:20000 --only syntax,stored
    python tools/fuzz_parsers.py 1234 --only passes --show

A finding is any other exception, an abort, a case that outlasts PATIENCE, a pass that leaves invalid IR, or IR that
changes on a round trip. Each kind is printed once, with its first seed. Exits with 1 if there was any.
"""

import argparse
import collections
import contextlib
import functools
import io
import multiprocessing
import os
import random
import re
import resource
import runpy
import shlex
import signal
import sys
import tempfile
import traceback
import types
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

import numpy as np
from mutants import LLVM_WORDS, TYPES, by_byte, by_line, by_token, mutated, spoiled

import ruda
from ruda.core.errors import Frame
from ruda.dialects.text import text_of
from ruda.driver import cache, compiler, disk, opt, table
from ruda.driver.compiling import compiling
from ruda.driver.rust import crates
from ruda.driver.tuning.results import ResultFile
from ruda.runtime import devices

TESTS = Path(__file__).resolve().parents[1] / "test"
PATIENCE, MEMORY = 10, 4 << 30
"""Seconds of CPU time for one case, and bytes of address space for all."""

TARGETS = ["cpu", 'ptx{arch=sm_90a version="8.0"}', "ptx{arch=sm_75}", "cuda", "hip", "spirv", "wgsl", "mlir", "sim"]
LLVM_TYPES = [*LLVM_WORDS[5].split(), "x86_fp80", "{ i8, double }", "[3 x i16]", "{}", "[0 x i8]", "<{ i8, ptr }>"]
LLVM_TYPES += ["<2 x i32>", "[70000 x i8]", "ptr addrspace(10)"]
LLVM_LINES = """
udiv T %a, %b
ashr exact T %a, 3
frem T %a, %b
fneg T %a
icmp slt T %a, %b
fcmp ueq T %a, %b
fcmp olt T %a, 0.5
zext T %a to U
trunc T %a to U
bitcast T %a to U
ptrtoint T %a to U
inttoptr T %a to U
fptosi T %a to U
uitofp T %a to U
fpext T %a to U
freeze T undef
select i1 %c, T %a, T zeroinitializer
extractvalue T %a, 1 ; U
insertvalue T %a, i8 7, 0
getelementptr T, ptr %x, i64 1 ; U
load atomic T, ptr %x seq_cst, align 16
atomicrmw xchg ptr %x, T %a syncscope("singlethread") acquire
atomicrmw add ptr %x, T %a monotonic
atomicrmw fadd ptr %x, T %a monotonic
va_arg ptr %x, T
""" + "".join(
    f"call T @llvm.{name}({', '.join(['T %a', 'T %b', 'T %a'][:count])})\n"
    for count, names in enumerate(["ctpop bswap bitreverse sqrt round", "umin sadd.sat ushl.sat minnum", "fshl fma"], 1)
    for name in names.split()
)
LLVM_KERNEL = """target datalayout = "e-m:e-p:32:32-i64:64-i128:128-n32:64-S128"
declare void @ruda.declare(i32, i32, i32, i32)
declare ptr @ruda.pointer(i32)
define void @"ruda.kernel made::kernel(x)"() {
call void @ruda.declare(i32 0, i32 2, i32 8, i32 0)
%x = call ptr @ruda.pointer(i32 0)
%c = load volatile i1, ptr %x
BODY
ret void
}
"""


class Finding(Exception):
    pass


@functools.cache
def kernels():
    """The text of each kernel in the tests, with the options that its test gives `ruda-opt`."""
    config = types.SimpleNamespace(environment={}, substitutions=[])
    runpy.run_path(str(TESTS / "lit/lit.cfg.py"), {"config": config})
    found = []
    for path in sorted([*TESTS.glob("lit/**/*.mlir"), *TESTS.glob("released/ir/*")]):
        text = path.read_text()
        for pattern, replacement in config.substitutions:
            text = re.sub(pattern, replacement, text) if "SCHEDULE" in pattern else text
        commands = re.findall(r"ruda-opt (%s|%S\S+) (-[pt] (?:'.*?'|\S+))", text) or [("%s", "-p simplify")]
        for file, options in commands:
            source = text if file == "%s" else Path(file.replace("%S", str(path.parent))).read_text()
            source = re.sub(r" loc\(.*|(?m:^\s*//.*\n)", "", source) if "loc" not in path.name else source
            found += [(one, shlex.split(options)) for one in re.findall(r"(?ms)^\w+\.kernel.*?^}", source)]
    return found


@functools.cache
def vocabulary():
    names = [op.name for dialect in table.dialects() for op in dialect.operations]
    return sorted({*TYPES, *names, *(word for text, _ in kernels() for word in re.findall(r"\b[a-z_]+\b", text))})


def a_kernel(rng):
    """Short ones more often, since they cost less."""
    return rng.choices(kernels(), [1 / (len(text) + 1500) for text, _ in kernels()])[0]


def run_opt(text, options):
    arguments = opt._parser().parse_args(options)
    passes = [opt._make_pass(spec) for spec in opt._specs(arguments.passes)]
    with compiling(Frame("fuzz.mlir", 1)):
        opt.parse(text, "fuzz.mlir")
        try:
            list(opt._process(text, "fuzz.mlir", passes, arguments))
        except ruda.CompileError as error:
            if error._problem.startswith("invalid `"):
                raise Finding(f"a pass left an {error._problem}") from error
            raise


def generic(text):
    """In MLIR's generic form, which lets an op have any operands, results and properties."""
    from xdsl.printer import Printer

    Printer(stream := io.StringIO(), print_generic_format=True).print_op(opt.parse(text).ops.first)
    return stream.getvalue()


def meaning(op):
    """True and 1 are the same constant."""
    properties = {key: repr(one.data + 0) if key == "number" else one for key, one in op.properties.items()}
    return op.name, properties, op.operand_types, op.result_types


def syntax(rng, show):
    text = a_kernel(rng)[0]
    show(text := mutated(rng, generic(text) if rng.random() < 0.3 else text, vocabulary()))
    with compiling(Frame("fuzz.mlir", 1)):
        once = text_of((module := opt.parse(text)).ops, locations=True)
        try:
            again = opt.parse(once)
        except ruda.CompileError as error:
            raise Finding(f"its own text is refused: {error._problem}") from error
    if list(map(meaning, module.walk())) != list(map(meaning, again.walk())):
        raise Finding("a round trip changes it")


def valid_mutant(rng, text):
    for _ in range(6):
        with contextlib.suppress(ruda.CompileError):
            opt.parse(mutant := mutated(rng, text, vocabulary(), (by_token, by_token, by_token, by_line)))
            return mutant
    return text


def passes(rng, show):
    """Those of the kernel's own test."""
    text, options = a_kernel(rng)
    show(text := valid_mutant(rng, text), shlex.join(options))
    run_opt(text, options)


def strangers(rng, show):
    """Any pass, on IR of any level."""
    text, name = valid_mutant(rng, a_kernel(rng)[0]), rng.choice(list(table.PASSES))
    if compiler.takes_target(table.pass_class(name)):
        target, _, settings = rng.choice(TARGETS).partition("{")
        name += f"{{target={target} {settings}".strip(" }") + "}"
    show(text, f"-p '{name}'")
    run_opt(text, ["-p", name])


def targets(rng, show):
    text, target = valid_mutant(rng, a_kernel(rng)[0]), rng.choice(TARGETS)
    show(text, f"-t '{target}'")
    run_opt(text, ["-t", target])


@functools.cache
def part_way(text, names):
    module = opt.parse(text)
    for spec in opt._specs(names):
        opt._run_pass(module, opt._make_pass(spec))
    return text_of(module.ops)


def scheduled(rng, show):
    """The tests hold little IR with layouts and rings, so this spoils a tile program on its way through the passes."""
    text, (_, names) = rng.choice([one for one in kernels() if "place-rings" in one[1][1] and "lower-" in one[1][1]])
    names = names.split(",")
    place = rng.randrange(names.index("assign-layouts"), len(names))
    text, rest = valid_mutant(rng, part_way(text, ",".join(names[:place]))), ",".join(names[place:])
    show(text, f"-p '{rest}'")
    run_opt(text, ["-p", rest])


def options(rng, show):
    text, (flag, given) = rng.choice([one for one in kernels() if "{" in one[1][1] and len(one[0]) < 1500])
    words = sorted(set(re.findall(r"\w+", " ".join({one[1] for _, one in kernels()}))))
    show(text, shlex.join([flag, given := mutated(rng, given, words, (by_token, by_token, by_byte))]))
    run_opt(text, [f"{flag}={given}"])


@functools.cache
def llvm_modules():
    """The samples once for each kernel, with the others taken out."""
    found = []
    for path in sorted(TESTS.glob("rust/sample/*.ll")):
        entries = list(re.finditer(r'(?ms)^define [^\n]*@"ruda\.kernel .*?^}\n', text := path.read_text()))
        rest = functools.reduce(lambda text, entry: text.replace(entry[0], ""), entries, text)
        found += [(*entry[0].split("\n", 1), rest) for entry in entries]
    return found


def llvm(rng, show):
    heading, body, rest = rng.choice(llvm_modules())
    # The macro writes the declarations. LLVM refuses a call that has lost its line.
    lines = [line for line in body.split("\n") if "@ruda.declare" in line]
    body = "\n".join(re.sub(r", ![\w.]+ !\d+", "", line) for line in body.split("\n") if line not in lines)
    ways = (*[by_token] * 8, by_line, by_byte)
    first, _, others = mutated(rng, body, " ".join(LLVM_WORDS).split(), ways).partition("\n")
    show(body := "\n".join([re.sub(r" !dbg !\d+", "", heading), first, *lines, others]))
    compile_llvm(rng, rest + re.sub(r", !dbg !\d+", "", body))


def instructions(rng, show):
    """One instruction that the sample lacks, at any types. LLVM refuses most."""
    line = rng.choice(LLVM_LINES.strip().split("\n"))
    line = mutated(rng, line, " ".join(LLVM_WORDS).split(), [by_token]) if rng.random() < 0.5 else line
    t, u = (rng.choice(LLVM_TYPES[: rng.choice([9, 16, None])]) for _ in "tu")
    body = f"%a = load volatile T, ptr %x\n%b = load volatile T, ptr %x\n%r = {line}\nstore volatile U %r, ptr %x"
    body = body.replace("T", t).replace("U", u if "U" in line else "i1" if "cmp " in line else t)
    show(text := LLVM_KERNEL.replace("BODY", body))
    compile_llvm(rng, text)


def compile_llvm(rng, text):
    crate = crates.of_texts(Path("fuzz.rs"), [text.encode()])
    for kernel in (getattr(crate, name) for name in dir(crate)):
        given = [one for one in kernel.__wrapped__._rust[1].parameters if one.kind != "shared"]
        values = [1 if one.kind == "number" else np.zeros(64, one.dtype.scalar_type) for one in given]
        kernel[1, 1].compile(*values, target=rng.choice(["cuda", "wgsl"]))


@ruda.kernel
def fill(out):
    out[ruda.position()] = 7


@functools.cache
def stored_files():
    """What a launch and a tuning leave, each with what reads it."""
    fill.over(4)(np.zeros(4, np.int32))
    (result := ResultFile(fill.__wrapped__, devices.named("cpu"), "", "abc")).store(1, {1: 0.5})
    entries = [(file.path, functools.partial(cache._load, file.path)) for file in sorted(disk.files(disk.folder()))]
    return [(path, path.read_bytes(), read) for path, read in [*entries, *[(result._path, result.load)] * 3]]


def stored(rng, show):
    path, data, read = rng.choice(stored_files())
    is_json = path.suffix == ".json"
    words = ["null", "true", "NaN", "Infinity"]
    show(new := mutated(rng, data.decode(), words).encode() if is_json and rng.random() < 0.6 else spoiled(rng, data))
    path.write_bytes(new)
    if (found := read()) is None:
        raise ruda.Error("a miss")
    if found not in range(3) if is_json else new != data:
        raise Finding(f"a spoiled {path.suffix} file was believed")


SURFACES = {
    one.__name__: one for one in (syntax, passes, strangers, targets, scheduled, options, llvm, instructions, stored)
}


def try_case(name, seed, show=lambda *_: None):
    """Gives "taken", "refused", or the kind of a finding, with any detail after a tab."""
    try:
        SURFACES[name](random.Random(f"{name} {seed}"), show)
    except ruda.Error as error:
        return "refused" if str(error) else "an empty message"
    except Exception as error:
        show(traceback.format_exc(limit=-8))
        if isinstance(error, Finding):
            return str(error)
        own = [at for at in traceback.extract_tb(error.__traceback__) if "site-packages" not in at.filename]
        at = own[-2 if isinstance(error, TimeoutError) else -1]
        return f"{'/'.join(Path(at.filename).parts[-2:])}:{at.lineno} {type(error).__name__}\t{str(error)[:100]!r}"
    return "taken"


def work(cases, pipe, is_shown):
    def give_up(*_):
        raise TimeoutError(f"no answer after {PATIENCE} s")

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    for name, seed in cases:
        # Native code sees no exception, so there the limit ends the process.
        signal.signal(signal.SIGPROF, give_up)
        resource.setrlimit(resource.RLIMIT_CPU, (int(sum(os.times()[:2])) + 2 * PATIENCE, resource.RLIM_INFINITY))
        signal.setitimer(signal.ITIMER_PROF, PATIENCE)
        pipe.send(try_case(name, seed, functools.partial(print, sep="\n", flush=True) if is_shown else lambda *_: None))


def verdicts(cases, is_shown):
    """One process takes the cases in turn, and another takes over if it dies."""
    pending, context = collections.deque(cases), multiprocessing.get_context("fork")
    while pending:
        ours, theirs = context.Pipe(duplex=False)
        (worker := context.Process(target=work, args=(list(pending), theirs, is_shown), daemon=True)).start()
        theirs.close()
        try:
            while pending:
                verdict = ours.recv()
                yield pending.popleft(), verdict
        except EOFError:
            worker.join()
            yield (case := pending.popleft()), f"the process ended with {worker.exitcode} in {case}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seeds", help="one seed, or FIRST:END")
    parser.add_argument("--only", default=",".join(SURFACES), help="by default %(default)s")
    parser.add_argument("--show", action="store_true", help="print each input, and the traceback of a finding")
    given = parser.parse_args()
    first, _, end = given.seeds.partition(":")
    cases = [(name, seed) for name in given.only.split(",") for seed in range(int(first), int(end or int(first) + 1))]
    counts, seen = collections.defaultdict(collections.Counter), set()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(RUDA_VERIFY="1", RUDA_CACHE_DIR=folder, RUDA_DEVICE="cpu")
        for (name, seed), verdict in verdicts(cases, given.show):
            is_found = verdict not in ("taken", "refused")
            counts[name]["findings" if is_found else verdict] += 1
            if is_found and (kind := verdict.partition("\t")[0]) not in seen:
                seen.add(kind)
                print(name, seed, verdict, flush=True)
    for name, count in counts.items():
        print(f"{name}: {count['taken']} taken, {count['refused']} refused, {count['findings']} findings")
    return bool(seen)


if __name__ == "__main__":
    sys.exit(main())
