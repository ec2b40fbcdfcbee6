"""Chains, mostly of 32-bit integers, under branches and in loops, where NVIDIA's assembler joins operations.

Each program draws on only a few kinds of step, so that three or four of a kind often meet.
"""

import programs_chains
from programs import indent
from programs_routes import through_shared_memory
from programs_typed import INTEGERS, edges

import ruda

DTYPES = (*[("i32", "u32")] * 4, ("i64", "u64"), ("i32", "u32", "i64", "u64"), ("i16", "u16", "i32"), INTEGERS)
KINDS = (
    ("({0} + {1})", "({0} - {1})"),
    ("(-{0})", "({1} - {0})"),
    ("(~{0})",),
    ("abs({0})", "(-abs({0}))"),
    ("np.minimum({0}, {1})", "np.maximum({0}, {1})"),
    ("np.maximum({0}, {1})",),
    ("np.minimum({0}, {1})",),
    ("({0} & {1})", "({0} | {1})", "({0} ^ {1})"),
    ("({0} * {1})", "({0} * {0})"),
    ("{t}(i64({0}) * i64({1}) >> i64(32))", "({0} // {t}({k}))"),
    ("({0} << {t}({k}))", "({0} >> {t}({k}))"),
    ("({0} << ({1} & {t}({n} - 1)))", "({0} >> ({1} & {t}({n} - 1)))"),
    ("{t}(u{n}({0}) << u{n}({k}) | u{n}({1}) >> u{n}({n} - {k}))",),
    ("{t}(u{n}({0}) << u{n}({k}) | u{n}({0}) >> u{n}({n} - {k}))",),
    ("{t}(i8({0} >> {t}({b})))", "{t}(u8({0} >> {t}({b})))", "{t}(i16({0}))", "{t}(u16({0} >> {t}(16)))"),
    ("{t}(np.bitwise_count({0}))",),
    ("{t}({test})", "(-{t}({test}))"),
    ("np.where({test}, {0}, {1})", "np.where({test}, {1}, {0})"),
)
MOST_STORES = 24
"""Each takes up to 512 bytes of shared memory."""


class WordProgram(programs_chains.ChainProgram):
    routes = (through_shared_memory,)

    def first_dtype(self):
        """It also settles what the whole program is made of."""
        rng = self.rng
        self.steps = [form for kind in rng.sample(KINDS, rng.randint(2, 4)) for form in kind]
        self.branching, self.looping, self.mixing = (rng.choice((0, share)) for share in (0.4, 0.25, 0.3))
        self.dtypes, self.stores_left = rng.choice(DTYPES), MOST_STORES
        return rng.choice(self.dtypes)

    def chain(self, name):
        self.compared = []
        return super().chain(name)

    def dtypes_of_a_chain(self):
        dtype = self.dtype
        for _ in range(self.rng.randint(3, 6)):
            yield (dtype := self.mixed(dtype))

    def mixed(self, dtype):
        return self.rng.choice(self.dtypes) if self.rng.random() < self.mixing else dtype

    def statement(self, name, dtype, names):
        rng, lines = self.rng, super().statement(name, dtype, names)
        if rng.random() < self.branching:
            return lines + self.branch(name, dtype, [*names, name], 2)
        if rng.random() < self.looping:
            body = [f"{name} = {self.step(dtype, [*names, name])}" for _ in range(rng.randint(1, 3))]
            return [*lines, f"for _ in range({rng.choice(('n', 'n * 7', 6, 37, 'i32(x) & 7'))}):", *indent(body)]
        return lines

    def branch(self, name, dtype, names, depth):
        def arm():
            lines = [f"{name} = {self.step(dtype, names)}"]
            if self.stores_left and self.rng.random() < 0.3:
                # A store keeps the branch from becoming a choice of values.
                self.stores_left -= 1
                lines.append(f"{name} = through_shared_memory({dtype}({name}))")
            return indent(lines + (self.branch(name, dtype, names, depth - 1) if self.rng.random() < depth / 4 else []))

        return [f"if {self.test(dtype, names)}:", *arm(), *(["else:", *arm()] if self.rng.random() < 0.6 else [])]

    def test(self, dtype, names):
        """Often of what an earlier one compared, since a compiler draws conclusions from that."""
        rng, dtype = self.rng, self.mixed(self.mixed(dtype))
        if not self.compared or rng.random() < 0.4:
            self.compared = [rng.choice(names), self.source_of(dtype, names)]
        sides = [side if side in names else f"i64({side})" for side in rng.sample(self.compared, 2)]
        return f" {rng.choice(programs_chains.COMPARISONS)} ".join(f"{dtype}({side})" for side in sides)

    def source_of(self, dtype, names):
        rng = self.rng
        return rng.choice([*names, "n"] if rng.random() < 0.7 else edges(getattr(ruda, f"i{dtype[1:]}")))

    def step(self, dtype, names):
        rng, form = self.rng, self.rng.choice(self.steps)
        first, second = names[-1] if rng.random() < 0.8 else rng.choice(names), self.source_of(dtype, names)
        second = second if second in names else f"i64({second})"
        bits = int(dtype[1:])
        count = rng.choice((1, 3, bits // 2, bits - 1, rng.randrange(1, bits)))
        fields = {"n": bits, "k": count, "b": rng.randrange(0, bits, 8)}
        test = self.test(dtype, names) if "{test}" in form else ""
        return form.format(f"{dtype}({first})", f"{dtype}({second})", t=dtype, test=test, **fields)


def check(seed, folder):
    programs_chains.check_program(WordProgram(seed), seed, folder, in_blocks=True)
