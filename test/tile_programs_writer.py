"""The text of a random tile program as it is written: its arguments, and the values that its next line may use."""

import math
import random
from contextlib import contextmanager
from dataclasses import dataclass

from samples.tiles import ARRANGEMENTS

HOLDS = {"f32": 1 << 22, "f64": 1 << 22, "f16": 2048, "bf16": 256, "i8": 127, "i16": 32767, "i32": 1 << 22}
HOLDS |= {"i64": 1 << 22, "u8": 255, "f8e4m3": 16, "f8e5m2": 8, "bool_": 1}
"""Each dtype holds the whole numbers up to this size. u8 wraps, as in NumPy."""

NUMBERS = ("f32", "f32", "f32", "f16", "bf16", "f64", "i8", "i16", "i32", "i32", "i64", "u8")
OPERANDS = ("f16", "f16", "f16", "bf16", "bf16", "f32", "f64", "i8", "u8", "i32", "f8e4m3", "f8e5m2")
EVEN, ODD = (8, 16, 16, 32, 32, 64, 64, 64, 128), (1, 2, 3, 5, 7, 12, 17, 24, 33, 40, 48, 72, 100)
MOST_ELEMENTS, MOST_ROUNDS, STORED_BOUND, CARRIED_BOUND = 8192, 5, 3, 100


@dataclass(frozen=True)
class Value:
    text: str
    shape: tuple[int, ...]
    dtype: str
    bound: int


@dataclass(frozen=True)
class Argument:
    name: str
    shape: tuple[int, ...]
    dtype: str
    arrangement: str
    piece: tuple[int, ...] | None = None
    axis: int = 0
    """The one along which its pieces lie."""


def accumulator(dtype):
    return {"i8": "i32", "u8": "i32", "i32": "i32", "f64": "f64"}.get(dtype, "f32")


def broadcasts(shape, to):
    return len(shape) <= len(to) and all(n in (1, m) for n, m in zip(shape[::-1], to[::-1], strict=False))


class Writer:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.tidy = rng.random() < 0.5
        """It keeps to the sizes and alignments that the fast paths take."""
        self.lengths = [rng.choice(EVEN if self.tidy or rng.random() < 0.25 else ODD) for _ in range(4)]
        self.pieces, self.rounds = rng.randint(1, 5), rng.randint(0, MOST_ROUNDS)
        self.arguments, self.lines, self.depth, self.names = [], [], 1, 0
        self.live, self.unused, self.counters = [], {}, ["p"]

    # Text

    def write(self, line):
        self.lines.append("    " * self.depth + line)

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def keep(self, value):
        kept = Value(self.name("v"), value.shape, value.dtype, value.bound)
        self.write(f"{kept.text} = {value.text}  # {value.dtype} {value.shape}")
        self.live.append(kept)
        self.unused[kept.text] = kept
        return kept

    @contextmanager
    def block(self, head):
        self.write(head)
        self.depth, live, unused = self.depth + 1, list(self.live), set(self.unused)
        yield
        self.depth, self.live = self.depth - 1, live
        self.unused = {name: value for name, value in self.unused.items() if name in unused}

    # Operands

    def shape(self):
        while True:
            shape = tuple(self.rng.choice(self.lengths) for _ in range(self.rng.choice((1, 2, 2, 2, 2))))
            shape = (self.rng.choice((1, 2, 3, 4)), *shape) if self.rng.random() < 0.15 else shape
            if math.prod(shape) <= MOST_ELEMENTS:
                return shape
            self.lengths.append(16)

    def pick(self, suits=lambda value: True):
        if not (found := [value for value in self.live if suits(value)]):
            return None
        value = found[-1] if self.rng.random() < 0.6 else self.rng.choice(found)
        self.unused.pop(value.text, None)
        return value

    def number(self):
        value = self.pick()
        return self.cast(value, self.rng.choice(NUMBERS)) if value.dtype not in NUMBERS else value

    def partner(self, shape, dtype, fully=False):
        """A value that broadcasts to the shape, or has it if `fully`."""
        rng = self.rng
        found = rng.random() < 0.7 and self.pick(lambda v: v.shape == shape if fully else broadcasts(v.shape, shape))
        if found:
            return self.cast(found, dtype)
        if not fully:
            shape = tuple(n if rng.random() < 0.7 else 1 for n in shape[rng.randrange(len(shape)) :])
        if rng.random() < 0.2 and not fully:
            counting = f"(tile.arange({math.prod(shape)}) + p).reshape({shape})"
            return self.cast(Value(counting, shape, "weak", math.prod(shape) + 5), dtype)
        return self.load(shape, dtype)

    def tame(self, value, most):
        """Within a bound, and still depending on every bit of the value."""
        if value.bound <= most:
            return value
        text = f"({value.text}.astype(i32) % 7{' - 3' * (value.dtype != 'u8')}).astype({value.dtype})"
        return Value(text, value.shape, value.dtype, 6 if value.dtype == "u8" else 3)

    def cast(self, value, dtype):
        if value.dtype == dtype:
            return value
        if dtype == "bool_":
            return Value(f"({value.text} > 0)", value.shape, dtype, 1)
        if dtype == "u8" or value.bound > HOLDS[dtype]:
            # A float would saturate on its way to u8, where an integer wraps.
            value = Value(f"{value.text}.astype(i32)", value.shape, "i32", value.bound)
            value = value if dtype == "u8" else self.tame(value, HOLDS[dtype])
        return Value(f"{value.text}.astype({dtype})", value.shape, dtype, 255 if dtype == "u8" else value.bound)

    def tensor(self, prefix, shape, dtype, **partition):
        arrangement = self.rng.choice(ARRANGEMENTS[:2] if self.tidy else ARRANGEMENTS)
        self.arguments.append(Argument(self.name(prefix), tuple(shape), dtype, arrangement, **partition))
        return self.arguments[-1].name

    def load(self, shape, dtype):
        rng, origin, lengths = self.rng, [], []
        if len(shape) == 2 and rng.random() < 0.15:
            turned = self.load(shape[::-1], dtype)
            return Value(f"{turned.text}.T", shape, dtype, turned.bound)
        for length in shape:
            moves, shift = rng.random() < 0.6, 0 if self.tidy or rng.random() < 0.5 else rng.randint(-3, 3)
            origin.append(f"{rng.choice(self.counters[-2:])} * {length} + {shift}" if moves else str(shift))
            lengths.append(max(2, length * (rng.randint(2, 5) if moves else 1) - rng.choice((0, 0, 1, length // 3))))
        view = rng.choice(("",) * 6 + ("[1]", "[p % 2]", "[1:]"))
        tensor = self.tensor("x", [2] * (view not in ("", "[1:]")) + lengths, dtype)
        fill = rng.choice(("", "", "", ", fill=1"))
        return Value(f"tile.load({tensor}{view}, ({', '.join(origin)},), {shape}{fill})", shape, dtype, STORED_BOUND)

    def output(self, value):
        rng, axis = self.rng, self.rng.randrange(len(value.shape))
        lengths = [n - rng.choice((0, 0, n // 3)) for n in value.shape]
        lengths[axis] += (self.pieces - 1) * value.shape[axis]
        name = self.tensor("out", lengths, value.dtype, piece=value.shape, axis=axis)
        self.write(f"{name}.store({value.text})")
        return name

    def condition(self):
        rng, value = self.rng, self.number()
        if rng.random() < 0.5:
            return f"({' + '.join(self.counters)}) % {rng.randint(2, 3)} == {rng.randint(0, 1)}"
        return f"({value.text} > 0).sum() % 2 == 0"
