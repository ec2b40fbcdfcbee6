"""Many short chains of integer operations in one kernel, since a compiler's wrong rewrites span only a few."""

import random
from functools import partial

import numpy as np
from programs import indent, load
from programs_typed import INTEGERS, WHOLE, cast, edges

import ruda

CHAINS, COUNT = 24, 128

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
STEPS = (*(form for form in WHOLE if " if " not in form), "({0} + {0})", "({0} & {t}(1))", "({0} >> {t}({n} - 1))")
STEPS += ("({0} << {t}({k}))", "({0} >> {t}({k}))", "({0} & {t}(1) << {t}({k}))", "({0} * ({t}(1) << {t}({k})))")
STEPS += ("{t}(np.bitwise_count({0}))", "np.where({0} > {1}, {0} - {1}, {t}(0))")


class ChainProgram:
    """`CHAINS` lists functions of two elements and a count. Each gives its last value and, at times, an earlier one."""

    routes = ()
    """The functions that its source calls, each of which gives back its argument."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.dtype = self.first_dtype()
        self.chains = [self.chain(f"chain{place}") for place in range(CHAINS)]
        self.source = "\n".join([*self.chains, f"CHAINS = {', '.join(f'chain{place}' for place in range(CHAINS))}\n"])

    def first_dtype(self):
        return self.rng.choice(INTEGERS)

    def dtypes_of_a_chain(self):
        rng, dtype = self.rng, self.dtype
        for _ in range(rng.randint(2, 4)):
            yield (dtype := rng.choice(INTEGERS) if rng.random() < 0.25 else dtype)

    def chain(self, name):
        rng, names, lines = self.rng, ["y", "x"], []
        for place, dtype in enumerate(self.dtypes_of_a_chain()):
            lines += self.statement(f"v{place}", dtype, names)
            names.append(f"v{place}")
        lines.append(f"return i64({names[-1]}), i64({rng.choice((*names[2:-1], '0', '0'))})")
        return "\n".join([f"def {name}(x, y, n):", *indent(lines), ""])

    def statement(self, name, dtype, names):
        return [f"{name} = {self.step(dtype, names)}"]

    def operand(self, text):
        return text

    def partner(self, dtype, names):
        rng = self.rng
        among = names if rng.random() < 0.35 else rng.choice((edges(getattr(ruda, dtype)), (0, 1, 2, 3, 8)))
        return self.operand(f"{dtype}({rng.choice(among)})")

    def step(self, dtype, names):
        rng, bits, last = self.rng, int(dtype[1:]), self.operand(f"{dtype}({names[-1]})")
        partner = partial(self.partner, dtype, names)
        if rng.random() < 0.25:
            test = f"{last} {rng.choice(COMPARISONS)} {partner()}"
            return rng.choice((f"{dtype}({test})", *[f"np.where({test}, {partner()}, {partner()})"] * 2))
        operands = (partner(), last) if rng.random() < 0.15 else (last, partner())
        return rng.choice(STEPS).format(*operands, t=dtype, n=bits, k=rng.choice((1, 3, 7, bits // 2, bits - 1)))


def each_chain(chains, divides: ruda.Const, x, y, n, out):
    i = ruda.ABSOLUTE_POS
    for k in ruda.unroll(range(len(chains))):
        out[k, 0, i], out[k, 1, i] = chains[k](x[k, i], y[k, i], n)
    # NVIDIA's Vulkan driver has more rewrites, and more faults, for a kernel that calls one of its routines.
    if divides:
        out[len(chains), 0, i] = ruda.i64(x[0, i]) // (i + 1)


def check(seed, folder):
    check_program(ChainProgram(seed), seed, folder, in_blocks=seed % 5 > 0)


def check_program(program, seed, folder, in_blocks):
    rng, rounds = np.random.default_rng(seed), (3, 1, 6, 3, 0, 5, 2)[seed % 7]
    names = {"np": np} | {name: partial(cast, getattr(ruda, name)) for name in INTEGERS}
    names |= {route.__name__: lambda value: value for route in program.routes}
    exec(program.source, names)
    prelude = f"import numpy as np\nfrom ruda import {', '.join(INTEGERS)}\n"
    prelude += "".join(f"from {route.__module__} import {route.__name__}\n" for route in program.routes)
    chains, kernel = load(prelude + program.source, folder / f"chains{seed}.py").CHAINS, ruda.kernel(each_chain)
    dtype, shape = getattr(ruda, program.dtype), (2, CHAINS, COUNT)
    anything = rng.integers(0, 2**64, shape, np.uint64).astype(dtype)
    x, y = np.where(rng.random(shape) < 0.7, rng.choice(np.array(edges(dtype), dtype), shape), anything)
    out = np.zeros((CHAINS + 1, 2, COUNT), np.int64)
    (kernel[2, COUNT // 2] if in_blocks else kernel.over(COUNT))(chains, seed % 4 > 0, x, y, rounds, out)
    wrong = []
    for source, chain, xs, ys, got in zip(program.chains, names["CHAINS"], x, y, out, strict=False):
        with np.errstate(all="ignore"):
            want = np.array([chain(*pair, rounds) for pair in zip(xs, ys, strict=True)], np.int64).T
        for at in np.flatnonzero((got != want).any(axis=0))[:1]:
            wrong.append(f"{source}gives {got[:, at]}, not {want[:, at]}, for {xs[at]!r}, {ys[at]!r}, {rounds}")
    assert not wrong, "\n".join(wrong)
