"""Random loops of products, of the sizes and alignments that take tensor cores, rings, the copy engine and clusters.

Every value is a small whole number, so NumPy gives the exact result in f32. A real GPU is given more pieces than it has
room for, many times over, since a race in a schedule may show only then.
"""

import math
import random
import types

import numpy as np
from programs import indent, load
from samples.tiles import Placed, assert_equal, paste, whole, window

import ruda
from ruda import tile

FACTORS = ("f16", "f16", "f16", "bf16", "bf16", "f8e4m3", "f8e5m2", "i8", "f32", "f64")
TYPES = ("f16", "bf16", "f8e4m3", "f8e5m2", "i8", "f32", "f64", "i32", "f4e2m1")
PRELUDE = f"import numpy as np\nfrom ruda import {', '.join(TYPES)}, atomic, tile\n\n"
FULL_CARD, REPEATS = 300, 40


class ProductProgram:
    """`main(c, ...)` fills the piece `c` of a tensor with the axes HMN. Each tensor's axes are named by letters."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.dtype = rng.choice(FACTORS)
        self.sums = {"i8": "i32", "f64": "f64"}.get(self.dtype, "f32")
        self.m, self.n = rng.choice((16, 48, 64, 64, 128, 128, 128, 192)), rng.choice((32, 64, 64, 96, 128, 128, 256))
        self.k = rng.choice((32, 64, 64, 128))
        if self.dtype in ("f32", "f64"):
            self.m, self.n, self.k = min(self.m, 64), min(self.n, 64), self.k // 2
        self.tensors, self.ends, self.is_batched = {}, [], rng.random() < 0.3
        self.is_tidy = rng.random() < 0.4
        """Its factors are only loaded, and its loops have no branch, so that products overlap from round to round."""
        forms = [self.plain] * 3 + [self.gated] + [self.scaled, self.chained] * 2
        form = rng.choice(forms)
        self.twists = random.Random(f"twists {seed}")
        """Apart, so that a seed which draws none keeps its program."""
        if self.dtype in ("f16", "bf16") and form != self.chained and self.twists.random() < 0.3:
            # One step of the tensor cores, so that a product's first step is also its last.
            self.k = 16
        self.n = min(self.n, 256 if form == self.plain and self.m <= 128 else 128)
        lines = ["(h, row, col), (_, i, j) = c.origin, c.index", f"acc = tile.zeros({self.m, self.n}, {self.sums})"]
        lines += form() + (self.plain() if rng.random() < 0.15 else []) + self.ending()
        self.source = "\n".join([f"def main(c, depth, {', '.join(self.tensors)}):", *indent(lines), ""])
        self.result = rng.choice((self.sums, self.sums, "f16", "bf16"))
        self.options = rng.choice([{}, {"fast_math": True}]) | ({"precision": "tf32"} if rng.random() < 0.7 else {})
        self.hints = rng.choice([{}] * 3 + [{"stages": rng.randint(1, 5)}] * 2 + [{"warps": rng.choice((4, 8, 16))}])

    def tensor(self, axes, dtype):
        self.tensors[name := f"x{len(self.tensors)}"] = axes, dtype
        return name

    def load(self, axes, dtype, fill="", turns=0.4):
        """A lower-case axis is one of 32 times fewer elements."""
        if len(axes) == 2 and self.rng.random() < turns:
            return f"{self.load(axes[::-1], dtype, fill, 0)}.T"
        places = {"M": ("row", self.m), "N": ("col", self.n), "K": ("k", self.k), "D": ("0", 64)}
        places |= {"k": ("k // 32", self.k // 32), "P": ("k // 2", self.k // 2)}
        origin, shape = ", ".join(places[axis][0] for axis in axes), tuple(places[axis][1] for axis in axes)
        if not self.is_batched or self.rng.random() < 0.3:
            return f"tile.load({self.tensor(axes, dtype)}, ({origin},), {shape}{fill})"
        name = self.tensor("H" + axes, dtype)
        if self.rng.random() < 0.5:
            return f"tile.load({name}[h], ({origin},), {shape}{fill})"
        return f"tile.load({name}, (h, {origin}), {(1, *shape)}{fill}).reshape({shape})"

    def factor(self, axes):
        dtype, wide = self.dtype, self.dtype if self.dtype in ("f16", "bf16") else self.sums
        # Tensor cores take the other widths only with K as the axis of adjacent elements.
        turns = 0.4 if dtype in ("f16", "bf16") else 0.85 if axes[1] == "N" else 0.1
        match None if self.is_tidy else self.rng.randrange(10):
            case 0:
                return f"{self.load(axes, 'i8')}.astype({dtype})"
            case 1:
                return f"({self.load(axes, 'i8')}.astype({wide}) + {self.load(axes, wide)}).astype({dtype})"
            case 2:
                return f"({self.load(axes, dtype)}.astype({wide}) - {self.load(axes[1], wide)}).astype({dtype})"
            case 3:
                return self.load(axes, dtype, ", fill=1", turns)
        return self.load(axes, dtype, "", turns)

    def loop(self, body):
        rng, step = self.rng, self.k
        stop = rng.choice(["depth"] * 4 + [f"min(depth, (i % 5 + 1) * {step})", f"depth - j % 3 * {step}"])
        start = rng.choice(["0"] * 5 + [f"(i + j) % 3 * {step}", f"j % 2 * {step}"])
        if not self.is_tidy and rng.random() < 0.25:
            body = [f"if (k // {step} + {rng.choice('ijh')}) % 3 == 1:", "    continue", *body]
        match rng.randrange(12):
            case 0:
                return [f"for k in reversed(range({start}, {stop}, {step})):", *indent(body)]
            case 1:
                inner = [f"for k in range(far, min(far + {3 * step}, {stop}), {step}):", *indent(body)]
                return [f"for far in range({start}, {stop}, {3 * step}):", *indent(inner)]
            case 2:
                return [f"k = {start} - {step}", f"while (k := k + {step}) < {stop}:", *indent(body)]
        return [f"for k in range({start}, {stop}, {step}):", *indent(body)]

    def product(self, total, a, b):
        turned = f"{total} += ({b}.T @ {a}.T).T"
        return self.rng.choice([f"{total} += {a} @ {b}"] * 3 + [f"{total} = tile.mma({a}, {b}, {total})", turned])

    def with_reader(self, body):
        """The threads themselves may read a factor, or a tile that is fetched beside it."""
        rng, name, sums = self.rng, f"side{len(self.ends)}", self.sums
        if rng.random() < 0.55:
            return self.loop(body)
        term, shape = rng.choice(
            [
                lambda: (f"a.astype({sums}).sum(axis=1, keepdims=True, dtype={sums})", (self.m, 1)),
                lambda: (f"b.astype({sums}).max(axis=0, keepdims=True)", (1, self.n)),
                lambda: (f"{self.load('MK', 'f16')}.astype({sums}).max(axis=1, keepdims=True)", (self.m, 1)),
                lambda: (f"{self.load('KN', 'f32')}[1:2].astype({sums})", (1, self.n)),
            ]
        )()
        self.ends.append(f"acc += {name}")
        body.insert(rng.randint(2, len(body)), f"{name} += {term}")
        return [f"{name} = tile.zeros({shape}, {sums})", *self.loop(body)]

    def factors(self):
        return [f"a = {self.factor('MK')}", f"b = {self.factor('KN')}"]

    def plain(self):
        body = [*self.factors(), self.product("acc", "a", "b")]
        if self.rng.random() < 0.15:
            body.append(f"acc += {self.factor('MK')} @ {self.factor('KN')}")
        return self.with_reader(body)

    def gated(self):
        self.ends.append("acc -= 2 * gate")
        is_derived = self.dtype in ("f16", "bf16") and self.twists.random() < 0.5
        body = [*self.factors(), self.product("acc", "a", "b")]
        body.append(self.product("gate", "a", "(b + 1)" if is_derived else self.factor("KN")))
        return ["gate = 0 * acc", *self.with_reader(body)]

    def scaled(self):
        if self.sums != "f32" or self.k < 32:
            return self.plain()
        body, kind = self.factors(), self.rng.choice(("f8e8m0", "f8e8m0", "f8e4m3", "f32"))
        packed = self.rng.choice(("", "", "a", "b", "ab", "ab", "ab"))
        if "a" in packed:
            body[0] = f"a = tile.unpack({self.load('MP', 'packed', turns=0)}, f4e2m1)"
        if "b" in packed:
            body[1] = f"b = tile.unpack({self.load('NP', 'packed', turns=0)}, f4e2m1).T"
        fill = ", fill=1" * (kind == "f8e8m0")
        scales = self.load("Mk", kind, fill), self.load("kN", kind, fill)
        return self.with_reader([*body, "acc = tile.mma(a, b, acc, {}, {})".format(*scales)])

    def chained(self):
        """As attention is, with remainders in the place of `exp`."""
        rng, sums = self.rng, self.sums
        rows, keys = f"(row + tile.arange({self.m}))[:, None]", f"(k + tile.arange({self.k}))"
        masks = [f"{keys} <= {rows}", f"{keys} < depth - 7", f"{rows} - {keys} < 90", f"2 * {keys} > {rows} - 40"]
        body = [f"s = q @ {self.load('KD', self.dtype, turns=0.15)}.T"]
        if chosen := rng.sample(masks, rng.choice((0, 1, 1, 2))):
            body.append(f"s = np.where(({rng.choice((') & (', ') | (')).join(chosen)}), s, -1)")
        if rng.random() < 0.6:
            body += ["top = np.maximum(top, s.max(axis=1, keepdims=True))", "s = s - top"]
            body += [f"acc = acc * (1 - 2 * (top.astype(i32) & 1)).astype({sums})"] * (rng.random() < 0.7)
        self.ends.append("acc += top")
        body += [f"a = ((s.astype(i32) & 3) - 1).astype({self.dtype})", f"b = {self.factor('KN')}", "acc += a @ b"]
        return [f"q, top = {self.factor('MD')}, tile.zeros(({self.m}, 1), {sums})", *self.loop(body)]

    def ending(self):
        rng, sums, lines = self.rng, self.sums, list(self.ends)
        choices = [
            lambda: f"acc += {self.load('N', sums)}",
            lambda: f"acc -= {self.load('MN', 'f16')}.astype({sums})",
            lambda: f"acc += c.load().reshape(acc.shape).astype({sums})",
            lambda: "acc = acc - acc.max(axis=1, keepdims=True)",
            lambda: f"atomic.add({self.tensor('T', 'totals')}, tile.arange({self.m}), acc.astype(i32).max(axis=1))",
        ]
        return [*lines, *(write() for write in rng.sample(choices, rng.choice((0, 0, 1, 1, 2)))), "c.store(acc)"]

    def lengths(self, pieces):
        """Of each axis, for about so many pieces. Most end within a piece."""
        rng = self.rng
        heads = rng.randint(1, 3) if self.is_batched else 1
        rows = max(1, round(math.sqrt(pieces / heads) * rng.uniform(0.6, 1.6)))
        counts = {"M": rows, "N": ruda.cdiv(pieces, heads * rows), "K": rng.randint(1, 14 if pieces > 8 else 8)}
        steps = {"M": self.m, "N": self.n, "K": self.k}
        found = {axis: max(32, counts[axis] * steps[axis] - rng.choice((0, 0, 16, 32))) for axis in steps}
        found[rng.choice("MNK")] -= rng.choice((0,) * 6 + (3, 8))
        return found | {"H": heads, "D": 64, "T": self.m, "k": ruda.cdiv(found["K"], 32), "P": found["K"] // 2}


def _array(shape, dtype, seed):
    if dtype == "packed":
        return tile.pack(whole(*shape[:-1], 2 * shape[-1], dtype=ruda.f4e2m1, seed=seed))
    if dtype == "f8e8m0":
        return (1 + whole(*shape, dtype=np.uint8, most=1, seed=seed)).astype(np.float32).astype(ruda.f8e8m0)
    return whole(*shape, dtype=np.int32 if dtype == "totals" else getattr(ruda, dtype), most=2, seed=seed)


def _mma(a, b, acc, a_scale=None, b_scale=None):
    return acc + (a @ b if a_scale is None else (a * a_scale.repeat(32, 1)) @ (b * b_scale.repeat(32, 0)))


def on_numpy(program, c, depth, arrays):
    """Gives `c` and the other arrays as the program leaves them."""
    names = {"np": np, "atomic": types.SimpleNamespace(add=np.add.at), **dict.fromkeys(TYPES, np.float32)}
    names["i32"], shape = np.int32, (1, program.m, program.n)
    names["tile"] = types.SimpleNamespace(
        load=window,
        zeros=lambda shape, _: np.zeros(shape, np.float32),
        arange=np.arange,
        mma=_mma,
        unpack=lambda packed, _: tile.unpack(packed, ruda.f4e2m1).astype(np.float32),
    )
    exec(program.source, names)
    wide, *rest = (x.copy() if x.dtype == np.uint8 else x.astype(np.float32) for x in (c, *arrays))
    for index in np.ndindex(*map(ruda.cdiv, c.shape, shape)):
        origin = tuple(map(int.__mul__, index, shape))
        piece = types.SimpleNamespace(index=index, origin=origin, load=lambda at=origin: window(wide, at, shape))
        piece.store = lambda value, at=origin: paste(wide, at, value[None])
        names["main"](piece, depth, *rest)
    return wide.astype(c.dtype), rest


@ruda.kernel
def _tally_and_reset(got, want, start, wrong):
    at = ruda.position()
    if got[at] != want[at]:
        ruda.atomic.add(wrong, 0, 1)
    got[at] = start[at]


def is_a_gpu(can):
    return can.device.startswith(("cuda", "hip", "vulkan", "wgpu")) and not can.model.startswith("llvmpipe")


def check(seed, folder):
    program, client = ProductProgram(seed), ruda.ComputeClient()
    repeats = REPEATS * is_a_gpu(client.capabilities)
    lengths = program.lengths(FULL_CARD if repeats else 5)
    start = _array([lengths[axis] for axis in "HMN"], program.result, 0)
    kinds = enumerate(program.tensors.values(), 1)
    arrays = [_array([lengths[axis] for axis in axes], dtype, place) for place, (axes, dtype) in kinds]
    want, others = on_numpy(program, start, lengths["K"], arrays)
    main = load(PRELUDE + program.source, folder / f"products{seed}.py").main
    kernel, c = ruda.kernel(main, **program.options).tuned(**program.hints), Placed(start)
    placed, what = list(map(Placed, arrays)), f"{program.source}{program.options} {program.hints} {lengths}"
    arguments = ruda.partition(c.tensor, (1, program.m, program.n)), lengths["K"], *(x.tensor for x in placed)
    kernel(*arguments)
    assert_equal(c.numpy(), want, what)
    for (_, dtype), got, other in zip(program.tensors.values(), placed, others, strict=True):
        if dtype == "totals":
            assert_equal(got.numpy(), other, what)
    if repeats:
        fixed, wrong = (client.array(want), client.array(start)), client.zeros((repeats + 1, 1), ruda.i32)
        for turn in range(repeats + 1):
            if turn:
                kernel(*arguments)
            _tally_and_reset.over(start.shape)(c.tensor, *fixed, wrong[turn])
        assert not wrong.numpy().any(), f"wrong elements in each launch: {wrong.numpy().ravel()}\n{what}"
