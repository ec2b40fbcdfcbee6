"""Random kernels whose threads each read and write a few adjacent elements, of any width and in any order.

They are for the passes that merge accesses, put positions in lanes, and pack narrow elements in words.
"""

import random
from types import SimpleNamespace

import numpy as np
from programs import indent, load
from samples.tiles import ARRANGEMENTS, Placed, assert_equal

import ruda

DTYPES = ("u8", "i8", "i16", "u16", "f16", "bf16", "i32", "i32", "f32", "f32", "i64")
NAMES = ("a", "b", "c", "d")
TABLE = 300
"""The length of `table`, in which indexes wrap round as a u8 does."""


class AccessProgram:
    """Thread `i` owns `width` elements of `y`, `z` and, between barriers, `s`. Every element stays under 128."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.width, self.block = rng.choice((1, 2, 2, 3, 4, 4, 4, 6, 8, 8, 16)), rng.choice((None, None, 32, 64, 20))
        self.count = self.block * rng.randint(1, 3) if self.block else rng.choice((1, 7, 64, 130, 256))
        self.dtypes = {name: rng.choice(DTYPES) for name in ("x", "y", "z", "s", "table")}
        self.forms = {name: rng.choice(("flat", "flat", "flat", "rows", "planes")) for name in "xyz"} | {"s": "flat"}
        self.is_aliased = rng.random() < 0.15
        if self.is_aliased:
            self.dtypes["z"], self.forms["z"] = self.dtypes["y"], self.forms["y"]
        self.owned = ["y", "y", "z"] + ["s", "s"] * bool(self.block)
        lines = ["i = ruda.ABSOLUTE_POS", "a, b, c, d = i, n, 1, 2"]
        if self.block:
            lines += [f"t, s = ruda.thread_idx.x, ruda.shared({self.block * self.width}, ruda.{self.dtypes['s']})"]
            lines += [f"{self.at('s', j)} = (i + {j}) % 100" for j in range(self.width)]
        lines += [*self.statements(2), "out[i] = a + 3 * b + 5 * c + 7 * d"]
        self.source = "\n".join(["def program(n, x, y, z, table, out):", *indent(lines), ""])

    def shape(self, name):
        count = self.count + (name == "x")
        shapes = {"flat": (count * self.width,), "rows": (count, self.width), "planes": (self.width, count)}
        return shapes[self.forms[name]]

    def at(self, name, j, owner=None):
        i, width = owner or ("t" if name == "s" else "i"), self.width
        flat = [f"{name}[{width} * {i} + {j}]"] * 4 + [f"{name}[({i} + 1) * {width} - ({width} - {j})]"]
        flat.append(f"{name}[{width} * {i} :][{j}]")
        forms = {"flat": flat, "rows": [f"{name}[{i}, {j}]", f"{name}[{i}][{j}]"], "planes": [f"{name}[{j}, {i}]"]}
        return self.rng.choice(forms[self.forms[name]])

    def places(self):
        """Mostly a whole run, in some order."""
        rng, first = self.rng, self.rng.choice((0, 0, 0, self.rng.randrange(self.width)))
        found = list(range(first, self.width))[: rng.choice((2, 4, 4, 8, 16))]
        return rng.choice((found, found, found[::-1], rng.sample(found, len(found)), rng.choices(found, k=3)))

    def value(self):
        return f"({self.rng.choice(NAMES)} + {self.rng.randrange(50)}) % 100"

    def take(self, element):
        name = self.rng.choice(NAMES)
        return f"{name} = ({name} * 3 + int({element})) & 1023"

    def loads(self):
        name = self.rng.choice(["x", "x", *self.owned])
        owner = self.rng.choice(("i", "i", "(i + 1)", "(i // 2)", "(a % n)")) if name == "x" else None
        return [self.take(self.at(name, j, owner)) for j in self.places()]

    def stores(self):
        name = self.rng.choice(self.owned)
        return [f"{self.at(name, j)} = {self.value()}" for j in self.places()]

    def updates(self):
        name, other = self.rng.choice(self.owned), self.rng.choice(["x", *self.owned])
        turn = self.rng.choice((0, 0, 1))
        pairs = [(self.at(name, j), self.at(other, (j + turn) % self.width)) for j in self.places()]
        return [f"{to} = (int({source}) + {self.value()}) % 100" for to, source in pairs]

    def gathers(self):
        return [self.take(f"table[int({self.at('x', j)})]") for j in self.places()]

    def wrapped(self):
        start = f"{self.width} * i + {self.rng.choice((0, 0, 2, 4, 254))}"
        return [self.take(f"table[int(np.uint8(({start}) & 255) + np.uint8({j}))]") for j in self.places()]

    def stranger(self):
        """One access that no other may be moved past."""
        rng, name = self.rng, self.rng.choice(self.owned)
        anywhere, one = self.at(name, f"{rng.choice(NAMES)} % {self.width}"), self.at(name, rng.randrange(self.width))
        lines = [f"{anywhere} = {self.value()}", self.take(anywhere), f"if {self.value()} < 50: {one} = {self.value()}"]
        if self.forms[name] == "flat":
            index = f"{self.width} * {'t' if name == 's' else 'i'} + {rng.randrange(self.width)}"
            lines.append(self.take(f"ruda.atomic.{rng.choice(('exchange', 'max'))}({name}, {index}, {self.value()})"))
        return [rng.choice(lines)]

    def mingled(self):
        kinds = [self.loads, self.stores, self.updates] * 3 + [self.stranger] * 2 + [self.gathers, self.wrapped]
        runs, stays = [self.rng.choice(kinds)() for _ in range(self.rng.randint(1, 3))], self.rng.choice((0.3, 0.9))
        while runs := [run for run in runs if run]:
            if self.rng.random() > stays:
                self.rng.shuffle(runs)
            yield runs[0].pop(0)

    def statements(self, depth):
        rng = self.rng
        for _ in range(rng.randint(1, 1 + depth)):
            kind = rng.randrange(8) if depth else None
            if kind == 0:
                yield f"if {rng.choice(('i % 3', 'i < n - 2', 'a & 1', 'n > 8'))}:"
                yield from indent(self.statements(0))
            elif kind == 1:
                yield f"for k in range({rng.choice(('2', 'n % 3', 'i % 3'))}):"
                yield from indent(self.statements(0))
            elif kind in (2, 3) and self.block:
                other = rng.choice((f"((t + 1) % {self.block})", f"({self.block - 1} - t)", "(t // 4)"))
                yield from ("BARRIER", *(self.take(self.at("s", j, other)) for j in self.places()), "BARRIER")
            else:
                yield from self.mingled()


def _atomic(combine):
    def update(array, index, value):
        old = int(array[index])
        array[index] = combine(old, value)
        return old

    return update


def take_turns(program, arrays):
    def thread(i, shared):
        atomic = SimpleNamespace(exchange=_atomic(lambda _, new: new), max=_atomic(max))
        names = {"ABSOLUTE_POS": i, "thread_idx": SimpleNamespace(x=i % size), "shared": lambda *_: shared}
        exec(code, scope := {"np": np, "ruda": SimpleNamespace(**names, **dict.fromkeys(DTYPES), atomic=atomic)})
        return scope["program"](program.count, *arrays)

    code = compile(program.source.replace("BARRIER", "yield") + "    yield", "program", "exec")
    size = program.block or program.count
    for first in range(0, program.count, size):
        shared = np.zeros(size * program.width, int)
        with np.errstate(all="ignore"):
            list(zip(*(thread(first + t, shared) for t in range(size)), strict=True))


def check(seed, folder):
    program, data = AccessProgram(seed), np.random.default_rng(seed)
    shapes = {name: program.shape(name) for name in "xyz"} | {"table": TABLE, "out": program.count}
    dtypes = {name: getattr(ruda, dtype) for name, dtype in program.dtypes.items()} | {"out": ruda.i32}
    arrays = {name: data.integers(0, 100, shape).astype(dtypes[name]) for name, shape in shapes.items()}
    arrangements = ARRANGEMENTS[: program.rng.choice((1, 1, 1, 2, 5))]
    placed = {name: Placed(array, program.rng.choice(arrangements)) for name, array in arrays.items()}
    if program.is_aliased:
        arrays["z"], placed["z"] = arrays["y"], placed["y"]
    take_turns(program, arrays.values())
    source = "import numpy as np\nimport ruda\n" + program.source.replace("BARRIER", "ruda.barrier()")
    kernel = ruda.kernel(load(source, folder / f"accesses{seed}.py").program)
    launch = kernel[program.count // program.block, program.block] if program.block else kernel.over(program.count)
    launch(program.count, *(x.tensor for x in placed.values()))
    for name, want in arrays.items():
        assert_equal(placed[name].numpy(), want, f"{name} of\n{source}{launch} {program.dtypes}")
