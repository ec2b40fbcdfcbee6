"""Random expressions on integers of every width, near the ends of their ranges, and on floats that come from them.

Their operands are constants, arguments, positions and elements, so they meet folding, the host, lanes and ranges.
"""

import random
from functools import partial

import numpy as np
from programs import indent, load

import ruda

INTEGERS = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64")
FLOATS = ("f32", "f64")
COUNT, RESULTS = 70, 6

ANY = ("({} + {})", "({} - {})", "np.minimum({}, {})", "np.maximum({}, {})", "(-{})", "abs({})", "np.sign({})")
WHOLE = (*ANY, *(f"({{}} {sign} {{}})" for sign in ("*", "*", "//", "%", "&", "|", "^", "<<", ">>")), "(~{})")
WHOLE += ("np.fmod({}, {})", "({0} // {1} * {1})", "({0} + {1} - {1})", "({0} << {1} >> {1})", "({0} * {1} // {1})")
# What a device's compiler may know by sight, with `n` the type's bits and `k` fewer.
WHOLE += ("(({0} << {t}({k})) + ({0} >> {t}({n} - {k})))", "(({0} << {t}({k})) - ({0} >> {t}({n} - {k})))")
WHOLE += ("(({0} << {t}({k})) | ({0} >> {t}({n} - {k})))", "({t}({0} > {1}) - {t}({0} < {1}))")
WHOLE += ("({0} - {1} if {0} > {1} else {t}(0))", "{t}(np.minimum({0}, {1}) == {1})")
# A product of floats may fuse with a sum, so the only ones are exact.
REAL = (*ANY, "np.floor({} * {t}(0.25))", "np.rint({} * {t}(0.5))", "np.trunc({} * {t}(0.125))", "np.ceil({})")
REAL += ("({} / {t}({k}))", "({} / (abs({}) + {t}(1)))", "({0} / {t}({k}) - {1} / {t}({k}))", "np.sqrt(abs({}))")


def edges(dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    near = [0, 1, 1, 2, 3, 4, 5, 7, 8, 15, 16, 31, 32, 33, 63, 64, -1, -2, -3, -8, low, low + 1, high - 1, high]
    near += [sign * (1 << bits) + step for bits in (7, 8, 15, 16, 24, 31, 32) for sign in (1, -1) for step in (-1, 0)]
    return [number for number in near if low <= number <= high]


class TypedProgram:
    """`main(i, n, x, y)` gives a tuple of i64s. `i` is the position, `n` an argument, and `x` and `y` elements."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.dtypes = [*rng.sample(INTEGERS, 3), *[rng.choice(FLOATS)] * (rng.random() < 0.4)]
        self.names, lines = {"x": self.dtypes[0], "y": self.dtypes[1]}, []
        for place in range(RESULTS):
            name, dtype = f"v{place}", rng.choice(self.dtypes)
            lines.append(f"{name} = {self.value(dtype, 2)}")
            self.names[name] = dtype
            if rng.random() < 0.25:
                head = rng.choice((f"if {self.test(1)}:", "for _ in range(n & 3):", "for _ in range(i % 3):"))
                lines += [head, f"    {name} = {self.operation(dtype, 1, name)}"]
        lines.append(f"return {', '.join(f'i64(v{place})' for place in range(RESULTS))}")
        self.source = "\n".join(["def main(i, n, x, y):", *indent(lines), ""])

    def constant(self, dtype):
        return f"{dtype}({self.rng.choice(edges(getattr(ruda, dtype.replace('f', 'i'))))})"

    def value(self, dtype, depth):
        rng = self.rng
        if depth <= 0:
            name = rng.choice([*self.names, *self.names, "i64(i)", "i64(n)", f"i64(i * {rng.choice((3, -5, 64))} + n)"])
            return name if self.names.get(name) == dtype else f"{dtype}({name})"
        match rng.randrange(8):
            case 0 | 1:
                return f"{dtype}({self.value(rng.choice(self.dtypes), depth - rng.randrange(2))})"
            case 2:
                return f"({self.value(dtype, depth - 1)} if {self.test(depth - 1)} else {self.value(dtype, 0)})"
        return self.operation(dtype, depth, self.value(dtype, depth - 1))

    def partner(self, dtype, depth):
        return self.constant(dtype) if self.rng.random() < 0.5 else self.value(dtype, depth)

    def operation(self, dtype, depth, first):
        form, second = self.rng.choice(REAL if dtype in FLOATS else WHOLE), self.partner(dtype, depth - 1)
        operands, bits = (second, first) if self.rng.random() < 0.2 else (first, second), int(dtype[1:])
        return form.format(*operands, t=dtype, n=bits, k=self.rng.choice((1, 3, bits // 2, bits - 1)))

    def test(self, depth):
        left = self.rng.choice(self.dtypes)
        right = self.rng.choice(INTEGERS) if left not in FLOATS and self.rng.random() < 0.3 else left
        return (
            f"{self.value(left, depth)} {self.rng.choice(('<', '<=', '>', '>=', '==', '!='))} {self.partner(right, 0)}"
        )


def cast(dtype, value):
    """NumPy leaves open what becomes of a float that is out of range."""
    if isinstance(value, np.floating) and issubclass(dtype, np.integer):
        return dtype(min(max(int(value), np.iinfo(dtype).min), np.iinfo(dtype).max))
    return np.asarray(value).astype(dtype)[()]


def each_position(main, n, x, y, out):
    i = ruda.ABSOLUTE_POS
    for place, result in enumerate(main(i, n, x[i], y[i])):
        out[place, i] = result


def check(seed, folder):
    program, dtypes = TypedProgram(seed), (*INTEGERS, *FLOATS)
    rng, names = program.rng, {"np": np} | {name: partial(cast, getattr(ruda, name)) for name in dtypes}
    exec(program.source, names)
    prelude = f"import numpy as np\nfrom ruda import {', '.join(dtypes)}\n"
    main, kernel = load(prelude + program.source, folder / f"typed{seed}.py").main, ruda.kernel(each_position)
    kinds = [getattr(ruda, name) for name in program.dtypes[:2]]
    for n in rng.sample(edges(np.int32), 2):
        x, y = (np.array(rng.choices(edges(kind), k=COUNT), kind) for kind in kinds)
        out = np.zeros((RESULTS, COUNT), np.int64)
        (kernel.over(COUNT) if seed % 3 else kernel[2, COUNT // 2])(main, n, x, y, out)
        with np.errstate(all="ignore"):
            want = [names["main"](i, n, x[i], y[i]) for i in range(COUNT)]
        np.testing.assert_array_equal(out.T, want, f"{program.source}{program.dtypes[:2]}, n = {n}")
