"""Seeded random programs of control flow and arithmetic, whose meaning is the same in CPython and in a kernel."""

import importlib.util
import random

import numpy as np

import ruda
from ruda import tile

PRELUDE = """\
import numpy as np
import ruda

def note(trace, v):
    trace[0] = (int(trace[0]) * 31 + v) % 1000003
    return v
"""

INTS = ("a", "b", "c")
LONGEST = (1500, 12_000)
"""In characters, for most programs and for a few. Many short ones find more in the time than one long one."""


def load(source, path):
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Program:
    """`main(a, b, trace)` gives an int. Its ints stay small, its floats stay exact, and its loops end."""

    def __init__(self, seed, longest):
        self.random = random.Random(seed)
        self.typed = self.random.choice(["np.uint8", "np.int16", "np.int32", "np.uint32"])
        self.helpers, self.counters = [], 0
        while self.write() > longest:
            self.helpers.clear()

    def write(self):
        """Gives the length of `main` with its calls inlined, which its time to compile follows."""
        functions = [self.function(f"helper{n}", 2) for n in range(self.random.randrange(3))]
        functions.append(self.function("main", 3))
        self.source, lengths = "\n".join([PRELUDE, *functions]), []
        for text in functions:
            lengths.append(len(text) + sum(text.count(f"helper{n}(") * one for n, one in enumerate(lengths)))
        return lengths[-1]

    def pick(self, *options):
        return self.random.choice(options)

    def function(self, name, depth):
        lines = [
            f"c, w, f, pair = {self.random.randrange(9)}, {self.typed}(a % 100), 0.5, (a, 1)",
            "cells = ruda.local(4, np.int64)",
            "def bump(v):",
            "    nonlocal c",
            "    c = (c + v) % 97",
            "    return c",
            *self.block(depth, in_loop=False, size=4),
            "return (a + 3 * b + 5 * c + int(w) + int(f * 4) + pair[0] + int(cells[1])) % 10007",
        ]
        self.helpers.append(name)
        return "\n".join([f"def {name}(a, b, trace):", *indent(lines), ""])

    def number(self, depth):
        if depth <= 0:
            return self.pick(*INTS, *INTS, "pair[1]", str(self.random.randrange(-9, 30)))
        x, y = self.number(depth - 1), self.number(depth - 1)
        options = [
            lambda: f"({x} {self.pick('+', '-', '&', '|', '^')} {y})",
            lambda: f"({x} * {y} % 1009)",
            lambda: f"({x} {self.pick('//', '%')} ({y} or {self.pick(3, -5)}))",
            lambda: f"({x} {self.pick('//', '%')} {self.pick(2, 7, 8, -3)})",
            lambda: f"({x} {self.pick('<<', '>>')} ({y} & 3))",
            lambda: f"({x} if {self.test(depth - 1)} else {y})",
            lambda: f"({x} {self.pick('and', 'or')} {y})",
            lambda: f"{self.pick('min', 'max')}({x}, {y})",
            lambda: f"{self.pick('abs', '-', '~', 'bump')}({x})",
            lambda: f"int({self.test(depth - 1)})",
            lambda: f"note(trace, {x})",
            lambda: f"int(cells[{x} % 4])",
            lambda: f"({x}, 7, {y})[{self.number(0)} % 3]",
            lambda: f"sum(k * {self.number(0)} for k in range(3) if k != {self.number(0)})",
            lambda: f"({self.pick(*INTS)} := {x} % 211)",
            lambda: f"{self.pick('int(w) % 1013', 'int(f)', 'round(f)')}",
            lambda: f"{self.pick(*self.helpers)}({x}, {y}, trace)" if self.helpers else x,
        ]
        return self.pick(*options)()

    def test(self, depth):
        x, y = self.number(depth), self.number(depth - 1)
        relation = self.pick("<", "<=", ">", ">=", "==", "!=")
        options = [f"{x} {relation} {y}", f"{x} % 3 == 1", f"w {relation} {x}", f"f {relation} {y}", f"{x} in (1, {y})"]
        options.append(f"{x} {relation} {y} < {self.number(0)}")
        if depth > 0:
            options += [f"{self.test(depth - 1)} {word} {self.test(depth - 1)}" for word in ("and", "or")]
            options.append(f"not {self.test(depth - 1)}")
        return f"({self.pick(*options)})"

    def block(self, depth, in_loop, size=2):
        return [line for _ in range(self.random.randint(1, size)) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        kinds = [self.simple] * 2 + [self.leave] + [self.branch, self.count, self.repeat, self.choose] * (depth > 0)
        return self.pick(*kinds)(depth - 1, in_loop)

    def simple(self, depth, in_loop):
        x, y = self.number(2), self.number(1)
        return [
            self.pick(
                f"{self.pick(*INTS)} = {x} % 503",
                f"{self.pick(*INTS)} ^= {x} & 255",
                f"a, b = b, {x} % 401 - 200",
                f"pair = (pair[1], {x} % 50)",
                f"w = w {self.pick('*', '+', '-', '^')} {self.typed}({y} % 120)",
                f"f = (f + {y} % 16 * 0.25) % 32.0",
                f"cells[{y} % 4] += {x} % 100",
                f"note(trace, {x})",
            )
        ]

    def leave(self, depth, in_loop):
        exits = [f"return {self.number(1)} % 997", *["break", "continue"] * 2 * in_loop]
        return [f"if {self.test(1)}:", *indent([self.pick(*exits)])]

    def branch(self, depth, in_loop):
        lines = []
        for word in ["if", *["elif"] * self.random.randrange(2)]:
            lines += [f"{word} {self.test(1)}:", *indent(self.block(depth, in_loop))]
        return lines + self.otherwise(depth, in_loop)

    def otherwise(self, depth, in_loop):
        return ["else:", *indent(self.block(depth, in_loop))] if self.random.random() < 0.4 else []

    def count(self, depth, in_loop):
        x, y, name = self.number(0), self.number(0), self.pick(*INTS)
        head = self.pick(
            f"{name} in range({x} % 5)",
            f"{name} in range({x} % 9, {y} % 4, -2)",
            f"{name} in range({x} % 4, 6, {y} % 3 + 1)",
            f"{name} in reversed(range({x} % 4))",
            f"{name} in ({x}, {y})",
            f"{name} in ruda.unroll(range(2))",
            f"a, b in enumerate(range({x} % 4, 5), {y})",
            f"b, c in zip(range(3), range({x} % 6))",
        )
        return [f"for {head}:", *indent(self.block(depth, True)), *self.otherwise(depth, in_loop)]

    def repeat(self, depth, in_loop):
        self.counters += 1
        n, body = f"n{self.counters}", self.block(depth, True)
        if self.random.random() < 0.3:
            return [f"{n} = 0", "while True:", *indent([f"{n} += 1", f"if {n} > 3:", "    break", *body])]
        head = f"while ({n} := {n} + 1) < 4 and {self.test(1)}:"
        return [f"{n} = 0", head, *indent(body), *self.otherwise(depth, in_loop)]

    def choose(self, depth, in_loop):
        cases = ["(0, _)", f"(1 | 2, c) if {self.test(0)}", "(_, 1)", "(b, _)"]
        lines = []
        for case in cases[: self.random.randint(1, 4)]:
            lines += [f"case {case}:", *indent(self.block(depth, in_loop, size=1))]
        return [f"match {self.number(1)} % 4, {self.number(0)} % 3:", *indent(lines)]


def indent(lines):
    return [f"    {line}" for line in lines]


def each_position(main, inputs, traces, out):
    i = ruda.ABSOLUTE_POS
    if i < len(out):
        out[i] = main(int(inputs[i, 0]), int(inputs[i, 1]), traces[i])


def each_element(main, inputs, traces, out):
    def one(a, b):
        trace = ruda.local(1, np.int64)
        return main(int(a), int(b), trace), trace[0]

    results, notes = tile.map(one, *tile.load(inputs, (*out.origin, 0), (*out.shape, 2)).T)
    out.store(results)
    traces.store(notes[:, None])


def check(seed, folder):
    source = Program(seed, LONGEST[seed % 16 == 15]).source
    main = load(source, folder / f"scalar{seed}.py").main
    inputs = np.random.default_rng(seed).integers(-40, 120, (75, 2), dtype=np.int32)
    want_traces, traces, out = np.zeros((75, 1), np.int64), np.zeros((75, 1), np.int64), np.zeros(75, np.int64)
    with np.errstate(all="ignore"):
        want = [main(int(a), int(b), trace) for (a, b), trace in zip(inputs, want_traces, strict=True)]
    if seed % 5 == 4:
        ruda.kernel(each_element)(main, inputs, ruda.partition(traces, (25, 1)), ruda.partition(out, (25,)))
    else:
        kernel = ruda.kernel(each_position)
        (kernel.over(75) if seed % 2 else kernel[2, 40])(main, inputs, traces, out)
    assert out.tolist() == want, source
    assert traces.tolist() == want_traces.tolist(), source
