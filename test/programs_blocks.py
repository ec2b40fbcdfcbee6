"""Seeded random block kernels, with divergence between barriers, agree with Python generators that take turns."""

import math
import random
import runpy
from types import SimpleNamespace

import numpy as np

import ruda

BLOCKS, CELLS = 3, 512
DIMS = [(1, 1), (5, 1), (16, 1), (40, 1), (64, 1), (8, 8), (10, 3), (2, 9), (32, 2)]


class Writer:
    """`a`, `b` and `c` differ between threads; `u` and `v` do not. Every value stays small, so that none wraps."""

    def __init__(self, seed, threads):
        self.random, self.threads, self.counters = random.Random(seed), threads, 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def value(self, names, depth=2):
        if not depth or self.random.random() < 0.2:
            return str(self.pick(*names, *names, 1, 3, 16, 32))
        left, right = self.value(names, depth - 1), self.value(names, depth - 1)
        constant = self.pick(2, 7, 16, 32, 64)
        return self.pick(
            *(f"({left} + {right})", f"({left} - {right})", f"({left} * {self.pick(-1, 2, 3, 16)})"),
            *(f"({left} // {constant})", f"({left} % {constant})", f"({left} & {constant - 1})", f"({left} >> 4)"),
            *(f"min({left}, {right})", f"max({left}, {right})", f"abs({left})", f"({left} // (1 + {right} % 5))"),
            *(f"int(x[{left} % {CELLS}])", f"int(x[min(abs({left}), {CELLS - 1})])"),
            f"({left} if {self.condition(names, 0)} else {right})",
        )

    def condition(self, names, depth=1):
        return f"{self.value(names, depth)} {self.pick('<', '<=', '>', '>=', '!=')} {self.value(names, depth)}"

    def statements(self, common, own, depth, together, in_loop=False):
        """`together`: all threads get here, so they may meet. `in_loop`: a loop that they may leave one by one."""
        names = common + own
        for _ in range(self.random.randint(1, 3) + depth // 2):
            kind = self.pick("set", "set", "local", "store", *["if", "for", "while"] * (depth > 0), "meet", "leave")
            stays_together = together and self.random.random() < 0.6
            steering, self.counters = common if stays_together else names, self.counters + 1
            counter, inner = f"k{self.counters}", (depth - 1, stays_together)
            counted = ([*common, counter], own) if stays_together else (common, [*own, counter])
            if kind == "set":
                yield f"{self.pick(*'uv' if stays_together else 'abc')} = {self.value(steering)} % 1000"
            elif kind == "local":
                yield f"mine[{self.value(names, 1)} % 4] = {self.value(names, 1)} % 1000"
                yield f"{self.pick(*'abc')} = int(mine[{self.value(names, 1)} % 4])"
            elif kind == "store":
                yield f"out[{self.pick(0, 1)}, me] += {self.value(names)} % 1000"
            elif kind == "meet" and together:
                yield from (f"tile[t] = {self.value(names)} % 1000", "BARRIER")
                yield from (f"{self.pick(*'abc')} = int(tile[{self.value(names, 1)} % {self.threads}])", "BARRIER")
            elif kind == "leave" and in_loop:
                yield f"if {self.condition(common if together else names)}: {self.pick('break', 'continue')}"
            elif kind == "if":
                for head in (f"if {self.condition(steering)}:", "else:")[: self.pick(1, 2)]:
                    yield from suite(head, self.statements(common, own, *inner, in_loop and stays_together == together))
            elif kind == "for":
                head = f"for {counter} in range({self.value(steering, 1)} % 3, {self.value(steering, 1)} % 6):"
                yield from suite(head, self.statements(*counted, *inner, True))
            elif kind == "while":
                yield f"{counter} = 0"
                head = f"while {counter} < 4 and {self.condition(steering)}:"
                yield from suite(head, [f"{counter} += 1", *self.statements(*counted, *inner, True)])

    def function(self):
        start = ["tx, ty, block = ruda.thread_idx.x, ruda.thread_idx.y, ruda.block_idx.x"]
        start += ["t, me = tx + ruda.block_dim.x * ty, ruda.ABSOLUTE_POS", "a, b, c, u, v = t, int(x[me]), 0, n, block"]
        start += [f"tile, mine = ruda.shared({self.threads}, ruda.i32), ruda.local(4, ruda.i32)"]
        body = self.statements(["u", "v", "n", "block"], [*"abct", "tx", "ty", "me"], 3, True)
        end = "out[2, me] = a + 3 * b + 5 * c + 7 * u + 11 * v"
        return "\n".join(suite("def program(n, x, out):", [*start, *body, end]))


def suite(head, lines):
    return [head, *(f"    {line}" for line in [*lines, "pass"])]


def take_turns(source, dim, *arguments):
    def thread(block, t, tile):
        names = SimpleNamespace(
            thread_idx=SimpleNamespace(x=t % dim[0], y=t // dim[0]),
            block_idx=SimpleNamespace(x=block),
            block_dim=SimpleNamespace(x=dim[0]),
            ABSOLUTE_POS=block * len(tile) + t,
            shared=lambda *_: tile,
            local=np.zeros,
            i32=np.int32,
        )
        exec(code, scope := {"ruda": names})
        return scope["program"](*arguments)

    code = compile(source.replace("BARRIER", "yield 1") + "\n    yield 0", "program", "exec")
    for block in range(BLOCKS):
        tile = np.zeros(math.prod(dim), np.int32)
        list(zip(*(thread(block, t, tile) for t in range(len(tile))), strict=True))


def check(seed, folder):
    dim, file = DIMS[seed % len(DIMS)], folder / f"blocks{seed}.py"
    source = Writer(seed, math.prod(dim)).function()
    file.write_text(source.replace("BARRIER", "ruda.barrier()"))
    kernel = ruda.kernel(runpy.run_path(str(file), {"ruda": ruda})["program"])
    x = np.random.default_rng(seed).integers(0, 100, CELLS, np.int32)
    found, expected = np.zeros((2, 3, BLOCKS * math.prod(dim)), np.int32)
    take_turns(source, dim, 5, x, expected)
    kernel[BLOCKS, dim](5, x, found)
    np.testing.assert_array_equal(found, expected, source)
