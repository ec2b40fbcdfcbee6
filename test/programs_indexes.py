"""Random kernels give Python's answer or its IndexError, whatever was proved about them and narrowed in them."""

import random

import numpy as np
from programs import load

import ruda


class Writer:
    """Writes a function whose indexes are nearly provable, and whose integers stray over the edge of 32 bits."""

    NUMBERS = (0, 1, 1, 2, 3, 4, 7, 8, 31, -1, -3, 2**15, 2**30, 2**31 - 1, 2**32, 2**62)
    FORMS = (
        *("{} + {}", "{} - {}", "{} * {}", "{} // {}", "{} % {}", "{} & {}", "{} | {}", "{} ^ {}", "{} >> {}"),
        *("{} << ({} & 3)", "lesser({}, {})", "greater({}, {})", "abs({} - {})", "{} + {}", "{} - {}"),
    )

    CASTS = (
        "np.int32({})",
        "np.uint8({}) + np.uint8(200)",
        "np.uint32({}) // np.uint32(3)",
        "np.int8({}) * np.int8(3)",
    )

    def __init__(self, rng):
        self.rng, self.lines, self.names = rng, [], ["i", "a", "b", "n", "u", "v"]

    def number(self, depth):
        rng = self.rng
        if depth == 0 or rng.random() < 0.25:
            return rng.choice(self.names)
        if rng.random() < 0.1:
            return f"int({rng.choice(self.CASTS).format(self.number(depth - 1))})"
        if rng.random() < 0.1:
            return f"({self.number(depth - 1)} if {self.test()} else {self.number(depth - 1)})"
        right = self.number(depth - 1) if rng.random() < 0.5 else f"({rng.choice(self.NUMBERS)})"
        return f"({rng.choice(self.FORMS).format(self.number(depth - 1), right)})"

    def test(self):
        return f"{self.number(1)} {self.rng.choice(('<', '<=', '>', '>=', '==', '!='))} {self.number(1)}"

    def near(self, text):
        return f"{text} + {self.rng.choice((0, 0, 0, 0, 0, 1, -1))}"

    def block(self, indent, depth):
        for _ in range(self.rng.randint(1, 3)):
            self.statement(indent, depth)

    def nested(self, head, indent, depth, name=None):
        self.lines.append(f"{indent}{head}:")
        self.names += [name, name] if name else []
        if name and self.rng.random() < 0.5:
            self.lines.append(f"{indent}    total += x[{self.near(name)}]")
        self.block(indent + "    ", depth - 1)
        self.names = [known for known in self.names if known != name]

    def statement(self, indent, depth):
        rng, e, name, add = self.rng, self.number(2), f"k{len(self.lines)}", self.lines.append
        match rng.randrange(9 if depth else 5):
            case 0 | 1:
                add(f"{indent}{rng.choice('uv')} = {e}")
            case 2:
                add(f"{indent}total = total * 3 + {self.number(3)}")
            case 3:
                add(f"{indent}total += x[{e} % ({self.near('n')})]")
            case 4:
                add(f"{indent}if {self.near(0)} <= {e} < {self.near('n')}:")
                add(f"{indent}    total += x[{self.near(e)}]")
            case 5:
                self.nested(f"if {self.test()} {rng.choice(('and', 'or'))} {self.test()}", indent, depth)
                self.nested("else", indent, depth)
            case 6 | 7:
                low, high = rng.choice(("0", "i", f"{e} & 3")), rng.choice((self.near("n"), f"{e} % 9", "lesser(n, a)"))
                step = rng.choice((1, 1, 2, 3, "b % 3 + 1"))
                bounds = f"{low}, greater({high}, -2), {step}"
                bounds = bounds if rng.random() < 0.7 else f"greater({high}, -2) - 1, ({low}) - 1, -({step})"
                self.nested(f"for {name} in range({bounds})", indent, depth, name)
                add(f"{indent}    if {self.test()}:\n{indent}        {rng.choice(('break', 'u += 1', 'v -= 1'))}")
            case 8:
                first, test, step = rng.choice(
                    [("n - 1", "> 0", "//= 2"), ("1", "< n", "*= 2"), ("i", "< n", "+= 3"), ("n - 1", ">= i", "-= 1")]
                )
                add(f"{indent}{name} = {self.near(first) if first != '1' else 'n // n'}")
                self.nested(f"while {name} {test}", indent, depth, name)
                add(f"{indent}    {name} {step}")

    def source(self):
        self.block("    ", 2)
        self.block("    ", 2)
        head = ["def body(i, a, b, n, x):", "    total, u, v = i, i, a"]
        return "\n".join([*head, *self.lines, "    return total + u - v", ""])


class Strict:
    """A tensor that takes no negative index."""

    def __init__(self, array):
        self.array = array

    def __getitem__(self, index):
        if index < 0:
            raise IndexError
        return self.array[index]


def in_python(source, count, a, b, x):
    """The results with NumPy's 64-bit integers, or None if an index is out of bounds."""
    names = {"range": lambda *bounds: map(np.int64, range(*bounds)), "lesser": np.minimum, "greater": np.maximum}
    exec(source, names := names | {"np": np, "int": np.int64})
    try:
        with np.errstate(all="ignore"):
            return [names["body"](*np.array([i, a, b, len(x)]), Strict(x)) for i in range(count)]
    except IndexError:
        return None


def check(seed, folder):
    rng = random.Random(seed)
    source = Writer(rng).source()
    body = load(f"import numpy as np\nlesser, greater = min, max\n{source}", folder / f"bounds{seed}.py").body

    @ruda.kernel
    def run(a, b, x, out):
        i = ruda.ABSOLUTE_POS
        out[i] = body(i, a, b, len(x), x)

    numbers = [0, 1, 2, 5, -1, -7, 46341, 2**30, -(2**30), *([2**31, 2**63 - 1, -(2**63)] if seed % 2 else [])]
    for _ in range(24):
        count, a, b, x = rng.randint(1, 3), rng.choice(numbers), rng.choice(numbers), np.arange(rng.randint(1, 9)) + 11
        launch = (run.over(2 * count), run.over((count, 2)), run[count, 2])[seed % 3]
        out = np.zeros(2 * count, np.int64)
        try:
            launch(a, b, x, out)
            got = out.tolist()
        except ruda.BoundsError:
            got = None
        want = in_python(source, len(out), a, b, x)
        assert got == want, f"{source}\n{launch}, a={a}, b={b}, n={len(x)} gave {got} for {want}"
