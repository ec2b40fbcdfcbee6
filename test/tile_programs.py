"""Writes random tile programs, which also run on NumPy.

Every value is a whole number under a bound that the writer tracks, so sums are exact in any order, and a result must
equal NumPy's bit for bit.
"""

import math
from contextlib import contextmanager

from tile_programs_writer import (
    CARRIED_BOUND,
    HOLDS,
    MOST_ELEMENTS,
    MOST_ROUNDS,
    NUMBERS,
    OPERANDS,
    STORED_BOUND,
    Value,
    Writer,
    accumulator,
    broadcasts,
)


class TileProgram(Writer):
    """`source` defines `main(rounds, *arguments)`, in which `p` is the number of the program."""

    operands = OPERANDS

    def __init__(self, seed):
        super().__init__(seed)
        self.compose()

    def compose(self):
        rng = self.rng
        self.keep(self.load(self.shape(), rng.choice(NUMBERS)))
        if rng.random() < 0.4 and (total := self.product_loop()):
            self.unused.clear()
            self.keep(total)
        self.statements(rng.randint(1, 7))
        for value in list(self.unused.values())[-3:] or self.live[-1:]:
            self.output(value)
        first = next(argument for argument in self.arguments if argument.piece)
        head = f"def main(rounds, {', '.join(argument.name for argument in self.arguments)}):"
        self.source = "\n".join([head, f"    p = {first.name}.index[{first.axis}]", *self.lines, ""])

    # Expressions

    def unary(self):
        a = self.tame(self.number(), 11)
        choices = ["(-{})", "abs({})", "np.square({})", "({} + 2)", "(3 * {})", "np.maximum({}, 1)", "np.sign({})"]
        choices += ["np.floor({} / 2)"] if "f" in a.dtype else ["({} // 3)", "({} >> 1)", "(~{})"]
        # ml_dtypes would widen beside a Python number.
        text = f"{self.rng.choice(choices).format(a.text)}.astype({a.dtype})"
        return Value(text, a.shape, a.dtype, 255 if a.dtype == "u8" else max(a.bound, 3) ** 2)

    def combine(self, a, b, operation=None):
        """The result has the shape and dtype of `a`."""
        forms = ["({} + {})", "({} - {})", "({} * {})", "np.maximum({}, {})", "np.minimum({}, {})"]
        form = operation or self.rng.choice(forms + ["({} ^ {})"] * ("f" not in a.dtype))
        most = math.isqrt(HOLDS[a.dtype]) if "*" in form else HOLDS[a.dtype] // 4
        a, b = self.tame(a, most), self.tame(b, most)
        bound = a.bound * b.bound if "*" in form else (a.bound + b.bound) * (2 if "^" in form else 1)
        texts = (a.text, b.text) if self.rng.random() < 0.7 else (b.text, a.text)
        return Value(form.format(*texts), a.shape, a.dtype, 255 if a.dtype == "u8" else bound)

    def binary(self):
        a = self.number()
        return self.combine(a, self.partner(a.shape, a.dtype))

    def compare(self):
        a = self.number()
        b, sign = self.partner(a.shape, a.dtype), self.rng.choice(("<", "<=", "==", "!=", ">"))
        return Value(f"({a.text} {sign} {b.text})", a.shape, "bool_", 1)

    def where(self):
        a = self.number()
        test, b = self.partner(a.shape, "bool_"), self.partner(a.shape, a.dtype)
        return Value(f"np.where({test.text}, {a.text}, {b.text})", a.shape, a.dtype, max(a.bound, b.bound))

    def outer(self):
        a, length = self.number(), self.rng.choice(self.lengths)
        if len(a.shape) > 2 or math.prod(a.shape) * length > MOST_ELEMENTS:
            return None
        wide = Value(f"{a.text}[..., None]", (*a.shape, length), a.dtype, a.bound)
        return self.combine(wide, self.partner((length,), a.dtype, fully=True))

    def convert(self):
        return self.cast(self.pick(), self.rng.choice(NUMBERS))

    def transpose(self):
        a = self.pick()
        order = self.rng.sample(range(len(a.shape)), len(a.shape))
        if self.rng.random() < 0.6:
            return Value(f"{a.text}.T", a.shape[::-1], a.dtype, a.bound)
        return Value(f"{a.text}.transpose({tuple(order)})", tuple(a.shape[i] for i in order), a.dtype, a.bound)

    def reshape(self):
        a, shape = self.pick(), []
        left = math.prod(a.shape)
        for _ in range(self.rng.choice((0, 1, 1, 1, 2))):
            shape.append(self.rng.choice([n for n in range(1, left + 1) if left % n == 0]))
            left //= shape[-1]
        return Value(f"{a.text}.reshape({(*shape, self.rng.choice((left, -1)))})", (*shape, left), a.dtype, a.bound)

    def slice(self):
        a, rng, texts, shape = self.pick(), self.rng, [], []
        for n in a.shape:
            first, half = rng.randrange(n), max(n // 2, 1)
            parts = [slice(None), slice(None), slice(half), slice(n - half, None), slice(None, None, 2)]
            part = rng.choice([*parts, slice(None, None, -1), slice(first, rng.randint(first + 1, n)), first])
            if isinstance(part, int):
                texts.append(str(part))
            else:
                texts.append(":".join("" if end is None else str(end) for end in (part.start, part.stop, part.step)))
                shape.append(len(range(n)[part]))
        return Value(f"{a.text}[{', '.join(texts)}]", tuple(shape), a.dtype, a.bound) if shape else None

    def concatenate(self):
        a = self.pick()
        axis = self.rng.randrange(len(a.shape))
        shape = [*a.shape[:axis], self.rng.choice((a.shape[axis], *self.lengths)), *a.shape[axis + 1 :]]
        if math.prod(shape) + math.prod(a.shape) > MOST_ELEMENTS:
            return None
        b = self.partner(tuple(shape), a.dtype, fully=True)
        shape[axis] += a.shape[axis]
        return Value(f"np.concatenate(({a.text}, {b.text}), axis={axis})", tuple(shape), a.dtype, max(a.bound, b.bound))

    def reduce(self):
        a, rng = self.number(), self.rng
        kind, rank = (
            rng.choice(("sum", "sum", "sum", "max", "max", "min", "any", "all", "argmax", "argmin")),
            len(a.shape),
        )
        axes = sorted(rng.sample(range(rank), 1 if "arg" in kind or rng.random() < 0.8 else rng.randint(1, rank)))
        keeps = rng.random() < 0.6 or (len(axes) == rank and rng.random() < 0.5)
        shape = tuple(1 if i in axes else n for i, n in enumerate(a.shape) if keeps or i not in axes)
        count, dtype, bound, operand, more = math.prod(a.shape[i] for i in axes), a.dtype, a.bound, a, ""
        if kind == "sum":
            dtype, operand = "f32" if "f" in a.dtype else "i32", self.tame(a, HOLDS["f32"] // count)
            bound, more = operand.bound * count, f", dtype={dtype}"
        elif kind not in ("max", "min"):
            dtype, bound = ("i32", count) if "arg" in kind else ("bool_", 1)
        axis = tuple(axes) if len(axes) > 1 else axes[0] - rng.choice((0, rank))
        text = f"{operand.text}.{kind}(axis={axis}, keepdims={keeps}{more})"
        if not shape:
            spread = Value(f"tile.full({a.shape}, {text}, {dtype})", a.shape, dtype, bound)
            return self.combine(a, self.cast(spread, a.dtype))
        found = Value(f"{text}.astype(i32)" if "arg" in kind else text, shape, dtype, bound)
        return self.combine(a, self.cast(found, a.dtype)) if keeps and rng.random() < 0.5 else found

    def scan(self):
        a = self.number()
        axis, dtype = self.rng.randrange(len(a.shape)), "f32" if "f" in a.dtype else "i32"
        a = self.tame(a, HOLDS[dtype] // a.shape[axis])
        return Value(f"{a.text}.cumsum(axis={axis}, dtype={dtype})", a.shape, dtype, a.bound * a.shape[axis])

    def factors(self, m, k, n, dtype, a=None):
        a, b = a or self.partner((m, k), dtype, fully=True), self.partner((k, n), dtype, fully=True)
        a, b = self.tame(a, 8), self.tame(b, 8)
        return a.text, b.text, a.bound * b.bound * k

    def product(self):
        rng, dtype, given = self.rng, self.rng.choice(self.operands), self.pick(lambda value: len(value.shape) == 2)
        m, k, n = *(given.shape if given else rng.choices(self.lengths, k=2)), rng.choice(self.lengths)
        if max(m * k, k * n, m * n) > MOST_ELEMENTS:
            return None
        if given and rng.random() < 0.25 and n * m <= MOST_ELEMENTS:
            a, b = self.tame(self.partner((n, m), dtype, fully=True), 8), self.tame(self.cast(given, dtype), 8)
            fits = n * k <= MOST_ELEMENTS
            return fits and Value(f"matmul({a.text}, {b.text})", (n, k), accumulator(dtype), a.bound * b.bound * m)
        a, b, bound = self.factors(m, k, n, dtype, given and self.cast(given, dtype))
        if rng.random() < 0.7:
            return Value(f"matmul({a}, {b})", (m, n), accumulator(dtype), bound)
        start = self.tame(self.partner((m, n), accumulator(dtype), fully=True), 1 << 20)
        return Value(f"tile.mma({a}, {b}, {start.text})", (m, n), start.dtype, bound + start.bound)

    def map(self):
        a = self.tame(self.cast(self.pick(), "i32"), 100)
        return Value(f"tile.map(steps, {a.text}, {self.partner(a.shape, 'i32').text})", a.shape, "i32", 100)

    def gather(self):
        rows, dtype = self.tame(self.cast(self.pick(), "i32"), 20), self.rng.choice(NUMBERS)
        table, columns = self.tensor("x", (6, 4), dtype), self.partner(rows.shape, "i32")
        return Value(f"tile.gather({table}, ({rows.text}, {columns.text}), fill=2)", rows.shape, dtype, STORED_BOUND)

    def read_back(self):
        a = self.pick()
        return Value(f"{self.output(a)}.load(fill=1)", a.shape, a.dtype, max(a.bound, 1))

    def rearrange(self):
        a, rng = self.pick(), self.rng
        axis, size = rng.randrange(rank := len(a.shape)), math.prod(a.shape)
        before, length, after = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :]
        forms = [(f"np.roll({a.text}, {rng.randint(-9, 9)}, {axis})", a.shape), (f"np.flip({a.text}, {axis})", a.shape)]
        if rank > 1:
            forms.append((f"np.{rng.choice(('tril', 'triu'))}({a.text}, {rng.randint(-5, 5)})", a.shape))
            forms.append((f"{a.text}[{':, ' * axis}({self.counters[-1]} * 3) % {length}]", before + after))
        if 2 * size <= MOST_ELEMENTS and rank < 4:
            forms.append((f"{a.text}.repeat(2, {axis})", (*before, 2 * length, *after)))
            forms.append((f"np.stack(({a.text}, {a.text}[::-1]), {axis})", (*before, 2, length, *after)))
        return Value(*rng.choice(forms), a.dtype, a.bound)

    def running(self):
        a, ufunc = self.number(), self.rng.choice(("maximum", "minimum"))
        return Value(
            f"np.{ufunc}.accumulate({a.text}, axis={self.rng.randrange(len(a.shape))})", a.shape, a.dtype, a.bound
        )

    def mask(self):
        """By a comparison of sums of indexes, which a branch may skip."""
        a, rng = self.number(), self.rng

        def test():
            terms = [
                f"{rng.choice((-1, 0, 1, 1, 2))} * tile.arange({n})[{', '.join([':', *['None'] * place])}]"
                for place, n in enumerate(a.shape[::-1])
            ]
            limit = f"({rng.choice(self.counters)} - {rng.randrange(3)}) * {rng.choice(a.shape)} + {rng.randint(-1, 1)}"
            return f"({' + '.join(terms)} {rng.choice(('<', '<=', '>', '>='))} {limit})"

        chosen = rng.choice(("{}", "{}", "~{}", "{} & {}", "{} | ~{}")).format(test(), test())
        sides = rng.sample((a.text, f"{a.dtype}(2)"), 2)
        return Value(f"np.where({chosen}, {', '.join(sides)})", a.shape, a.dtype, max(a.bound, 2))

    def other_product(self):
        """Of a vector, or with leading axes."""
        a, dtype, n = (
            self.pick(lambda value: len(value.shape) in (1, 3)),
            self.rng.choice(self.operands),
            self.rng.choice(self.lengths),
        )
        if not a or math.prod(a.shape[:-2]) > 4 or max(a.shape[-2:]) * n * math.prod(a.shape[:-2]) > MOST_ELEMENTS:
            return None
        b = self.tame(self.partner((*a.shape[: -2 * self.rng.randrange(2) or 0], a.shape[-1], n), dtype, fully=True), 8)
        a = self.tame(self.cast(a, dtype), 8)
        return Value(
            f"matmul({a.text}, {b.text})", (*a.shape[:-1], n), accumulator(dtype), a.bound * b.bound * a.shape[-1]
        )

    def through_array(self):
        """Tiles and single elements go in and out of an array, with whatever barriers that takes."""
        a, rng, array = self.number(), self.rng, self.name("array")
        if math.prod(a.shape) > MOST_ELEMENTS // 4:
            return None

        def near():
            return f"({', '.join(rng.choice(('0', '0', '1', '-2', f'{self.counters[-1]} - 1')) for _ in a.shape)},)"

        def element():
            return f"{array}[{', '.join(f'({self.counters[-1]} + {rng.randrange(n)}) % {n}' for n in a.shape)}]"

        self.write(f"{array} = ruda.{rng.choice(('shared', 'local'))}({a.shape}, {a.dtype})")
        self.write(f"tile.store({array}, {(0,) * len(a.shape)}, {a.text})")
        for _ in range(rng.randrange(3)):
            moved = f"tile.store({array}, {near()}, tile.load({array}, {near()}, {a.shape})[::-1])"
            self.write(rng.choice((moved, f"{element()} = {element()}", f"for _ in range(rounds): {moved}")))
        return Value(f"tile.load({array}, {near()}, {a.shape}, fill=1)", a.shape, a.dtype, max(a.bound, 1))

    # Statements

    def scatter(self):
        """The sums are small enough for any number of rounds."""
        rows, dtype = self.cast(self.pick(), "i32"), self.rng.choice(("f32", "i32", "f64", "i64"))
        values, mask = self.tame(self.partner(rows.shape, dtype), 6), self.partner(rows.shape, "bool_")
        name, masking = self.rng.choice(("add", "add", "max", "min")), self.rng.choice(("", f", mask={mask.text}"))
        self.write(f"atomic.{name}({self.tensor('sums', (9,), dtype)}, {rows.text} % 9, {values.text}{masking})")

    def simple_forms(self):
        forms = [self.unary, self.compare, self.where, self.outer, self.convert, self.transpose, self.reshape]
        forms += [self.slice, self.concatenate, self.scan, self.map, self.gather, self.read_back, self.scatter]
        forms += [self.rearrange, self.through_array] * 2 + [self.running, self.mask, self.other_product]
        return forms + [self.binary, self.reduce, self.product] * 3

    def statements(self, count):
        forms = self.simple_forms()
        forms += [self.branch, self.loop, self.product_loop] * (2 if self.depth == 1 else self.depth == 2)
        for _ in range(count):
            if value := self.rng.choice(forms)():
                self.keep(value)

    def variable(self):
        """A value that the next block may assign."""
        start = self.tame(self.number(), CARRIED_BOUND)
        return self.keep(Value(start.text, start.shape, start.dtype, 255 if start.dtype == "u8" else CARRIED_BOUND))

    def assign(self, variable):
        news = self.pick()
        if not broadcasts(news.shape, variable.shape):
            summed = self.tame(self.cast(news, "i32"), 255)
            news = Value(f"{summed.text}.sum(dtype=i32, keepdims=True).reshape(1)", (1,), "i32", 255 * MOST_ELEMENTS)
        value = self.tame(self.combine(variable, self.cast(news, variable.dtype)), variable.bound)
        self.write(f"{variable.text} = {value.text}")

    def branch(self):
        variable = self.variable()
        for head in (f"if {self.condition()}:", "else:")[: self.rng.randint(1, 2)]:
            with self.block(head):
                self.statements(self.rng.randint(1, 2))
                self.assign(variable)
        self.unused[variable.text] = variable

    @contextmanager
    def repeated(self):
        rng, counter = self.rng, self.name("k")
        count = rng.choice(("rounds", "rounds", "p + 1", "p", "3", "min(p + 2, rounds)"))
        if uses_while := rng.random() < 0.15:
            self.write(f"{counter} = -1")
        with self.block(f"while {counter} + 1 < {count}:" if uses_while else f"for {counter} in range({count}):"):
            if uses_while:
                self.write(f"{counter} += 1")
            self.counters.append(counter)
            if rng.random() < 0.2:
                with self.block(f"if {self.condition()}:"):
                    self.write(rng.choice(("break", "continue")))
            yield
            self.counters.pop()

    def loop(self):
        variables = [self.variable() for _ in range(self.rng.randint(1, 2))]
        with self.repeated():
            for variable in variables:
                self.statements(self.rng.randint(1, 2))
                self.assign(variable)
        self.unused |= {variable.text: variable for variable in variables}

    def product_loop(self):
        (m, k, n), dtype = self.rng.choices(self.lengths, k=3), self.rng.choice(self.operands)
        if max(m * k, k * n, m * n) > MOST_ELEMENTS:
            return None
        total, bound = self.name("total"), 0
        self.write(f"{total} = tile.zeros({(m, n)}, {accumulator(dtype)})")
        with self.repeated():
            for _ in range(self.rng.choice((1, 1, 1, 2))):
                a, b, most = self.factors(m, k, n, dtype, self.load((m, k), dtype) if self.rng.random() < 0.7 else None)
                self.write(f"{total} += matmul({a}, {b})")
                bound += most * MOST_ROUNDS
        return Value(total, (m, n), accumulator(dtype), bound)
