"""Programs that a GPU's compiler has got wrong, and their near kin."""

import itertools

import numpy as np
import programs_routes
import pytest

import ruda
from ruda import f32, f64, i8, i16, i32, i64, u8, u16, u32, u64


def repeated(step, first):
    def program(i, n, x, y):
        value = first(x)
        for _ in range(n):
            value = step(value)
        return value

    return program


def before_a_loop(compare):
    def program(i, n, x, y):
        order, rest = i16(compare(x, i64(y))), u64(2**31 - 1)
        for _ in range(n):
            rest = np.fmod(rest, u64(n))
        return i64(rest) * 4 + order

    return program


def remainders_after_a_loop(i, n, x, y):
    last = i64(i)
    if x:
        for k in range(-2, i, 3):
            last = i64(k)
    return i64(u8(last)) % i64(n) * 1000 + (i - last) % i64(n)


def swapped_each_round(i, n, x, y):
    a, b = i32(x), i32(y)
    for _ in range(n):
        a, b = b, -a
    return i64(a) * 3 + b


def clamped(number):
    return np.minimum(np.maximum(i32(-65537), number), i32(65536))


def beside_a_division(saturate):
    return lambda i, n, x, y: saturate(u64(x), u64(x) * u64(y)) ^ (u64(x) // u64(10))


def with_a_division(program):
    return lambda i, n, x, y: i64(program(x, y)) ^ (x // n)


def masked(dtype, bit):
    return lambda x, y: (dtype(bit(x, y)) & dtype(x)) * dtype(33) // dtype(33)


def sign_that_a_loop_sets(i, n, x, y):
    sign = i32(0)
    for k in range(n):
        if x >> k & y & 1:
            sign = i32(-1)
    return i64(sign * i32(-(2**31)))


def with_its_top_bit(sign):
    return i64(sign << type(sign)(np.iinfo(type(sign)).bits - 1)) + i64(sign)


def shifted_by_itself(shift):
    def program(i, n, x, y):
        ones = i64(np.bitwise_count(x))
        return shift(ones << 63 | ones >> 1)

    return program


STARTS = {"largest": lambda x: u32(2**31 - 1), "one": lambda x: i32(1), "read": lambda x: i32(x), "long": lambda x: x}
STEPS = {"neg": lambda v: -v, "mul": lambda v: v * ~(v ^ v), "sub": lambda v: 7 - v, "not": lambda v: ~v}
ORDERS = {
    "sign": lambda a, b: np.sign(~a),
    "difference": lambda a, b: i64(a > b) - i64(a < b),
    "choice": lambda a, b: i64(-1) if a < b else i64(a > b),
    "choices": lambda a, b: i64(0) if a == b else i64(-1) if a < b else i64(1),
    "sum": lambda a, b: -i64(a < 0) + i64(a > 0),
    "or": lambda a, b: (a >> 63) | i64(a != 0),
    "two limits": lambda a, b: i64(b >= 1) - i64(b < 0),
    "a clamp": lambda a, b: min(max(b, i64(-1)), i64(1)),
}
SATURATIONS = {
    "a carry": lambda a, b: np.where(a + b < a, u64(2**64 - 1), a + b),
    "a comparison": lambda a, b: a - b if a > b else u64(0),
    "max": lambda a, b: np.maximum(a, b) - b,
    "min": lambda a, b: np.minimum(a, ~b) + b,
}
BITS = {
    "an outcome": lambda x, y: np.where(u64(x) == u64(y), u64(1), u64(x)) > u64(0),
    "a comparison": lambda x, y: y > 3,
    "a choice": lambda x, y: 1 if y > 3 else 0,
    "a top bit": lambda x, y: u32(y) >> u32(31),
    "a limit": lambda x, y: min(u32(y), u32(1)),
    "a remainder": lambda x, y: u32(y) % u32(2),
    "a shifted one": lambda x, y: u32(1) >> (u32(y) & u32(1)),
    "a turned bit": lambda x, y: (u32(y) & u32(1)) ^ u32(1),
}
NEEDING_A_DIVISION = {
    **{f"{t.__name__} masked by {name}": masked(t, BITS[name]) for name in BITS for t in (u16, u32, u64)},
    "double compared": lambda x, y: 5 if x + x > 2 else 7,
    "complement of a double compared": lambda x, y: 5 if ~(x * -2) <= 3 else 7,
    "multiple compared": lambda x, y: 5 if x << 3 < 8 else 7,
    "lowest bit times 3": lambda x, y: (u64(x) & u64(1)) * u64(3),
    "lowest bit of a short": lambda x, y: u16(127) * (u16(x) & u16(1)),
    "swap in a word": lambda x, y: (u32(x) & u32(255)) << u32(8) | (u32(x) >> u32(8)) & u32(255),
    "swap in a short": lambda x, y: u16(x) << u16(8) | u16(x) >> u16(8),
    "ones of a short": lambda x, y: np.bitwise_count(u16(x)),
    "ones of a byte": lambda x, y: np.bitwise_count(u8(y) + u8(3)),
    "order of bytes": lambda x, y: np.sign(~y),
}
PROGRAMS = {
    **{f"{step} of {start}": repeated(STEPS[step], STARTS[start]) for step in STEPS for start in STARTS},
    "alternating float": repeated(lambda v: -v, lambda x: f32(3)),
    "swapped each round": swapped_each_round,
    **{f"order by {name}": before_a_loop(compare) for name, compare in ORDERS.items()},
    "remainder of a byte": lambda i, n, x, y: u8(u64(u8(y)) % u64(i + 1) - u64(2)),
    "remainder of a mask": lambda i, n, x, y: (u64(x) & u64(255)) % u64(i + 1),
    "quotient of a short": lambda i, n, x, y: u64(u16(x)) // u64(i + 1),
    "remainder in a word": lambda i, n, x, y: u32(u8(y)) % u32(i + 1),
    "low byte of a remainder": lambda i, n, x, y: u8(x % -129),
    "sum with a quotient": lambda i, n, x, y: u64(y) if u64(x % 16) * u64(7) // u64(7) + u64(4) < u64(i) else u64(x),
    "two quotients": lambda i, n, x, y: (x // 7) * 3 + u8(x // (i + 2) - 2) + np.fmod(x, i64(y) | 1),
    "remainders after a loop": remainders_after_a_loop,
    "word times 2**31": lambda i, n, x, y: i64(i32(x)) * 2**31 + i64(i) * 2**31 // 3,
    "word shifted in two steps": lambda i, n, x, y: (i64(i32(x)) << 16) << 15,
    "word times 3 * 2**30": lambda i, n, x, y: i64(i32(x)) * (3 * 2**30),
    "short times 2**15": lambda i, n, x, y: i32(i16(x)) * 2**15,
    "sign that a loop sets": sign_that_a_loop_sets,
    "sign of a word": lambda i, n, x, y: with_its_top_bit(i32(x & 1) - i32(1)),
    "sign of a short": lambda i, n, x, y: with_its_top_bit(i16(x & 1) - i16(1)),
    "left by a count with a high bit": shifted_by_itself(lambda v: v << v),
    "right by a count with a high bit": shifted_by_itself(lambda v: u64(v) >> u64(v)),
    "float of an extended byte": lambda i, n, x, y: f32(u32(y)),
    "float of an extended short": lambda i, n, x, y: f32(u32(i16(x))),
    "float of a byte as a short": lambda i, n, x, y: f32(u16(y)),
    "float of a shifted word": lambda i, n, x, y: f32(u32(i32(x) >> 24)),
    "low byte of a float": lambda i, n, x, y: f32(u8(u64(np.maximum(f32(u64(x) >> u64(1)), f32(n))))),
    "low byte of a small float": lambda i, n, x, y: f32(u8(u32(f32(u16(x))))),
    "low word of a float": lambda i, n, x, y: f32(i32(i64(f32(x >> 28)))),
    "least of a clamped short": lambda i, n, x, y: i if i64(min(u16(clamped(i32(x >> 46))), u16(7))) != 7 else x,
    "limit by a choice": lambda i, n, x, y: i if i64(i16(x) if i16(x) > i16(-9) else i16(-9)) == -9 else x,
    "limit of a byte": lambda i, n, x, y: i if i64(min(y, i8(7))) == 7 else x,
    **{f"saturation by {name}": beside_a_division(saturate) for name, saturate in SATURATIONS.items()},
    **{name: with_a_division(program) for name, program in NEEDING_A_DIVISION.items()},
    "lowest bit as a sign": lambda i, n, x, y: (i64(4) % (x >> 60) << 63 >> 63) * 5,
    "two quotients in f64": lambda i, n, x, y: (f64(x >> 12) / f64(n) - f64(x >> 13) / f64(n)) * 2**12,
    "quotient of a quotient in f64": lambda i, n, x, y: f64(x >> 12) / f64(n) / f64(i + 1) * 2**10,
    "a third": lambda i, n, x, y: f32(x >> 40) / 3 * 2**24,
    "a third in f64": lambda i, n, x, y: f64(x >> 12) / 3 * 2**8,
    "negative word times 2**31": lambda i, n, x, y: (i64(i32(x)) + 256) * -(2**31),
    "byte of a negation": lambda i, n, x, y: u16(i8(-(x ^ 128))),
    "least byte negated": lambda i, n, x, y: -y,
    "size of the least byte": lambda i, n, x, y: abs(y) + i8(127) - i8(127),
}


def greatest_negation(i, n, x, y):
    best, value = i32(y), i32(x)
    for _ in range(n):
        best, value = max(best, -value), value * i32(69069) + i32(1)
    return best


def greatest_by_branches(i, n, x, y):
    best = i32(y)
    for value in (-i32(x), i32(x >> 32), -i32(x >> 16)):
        if value > best:
            best = value
    return best


def scores_with_gaps(i, n, x, y):
    score, gap = i32(0), i32(x >> 40)
    for k in range(3):
        score = max(max(i32(y) * i32(k + 1), score - gap), i32(x >> 44 + k))
    return score


def high_words_multiplied(dtype, wide):
    def program(i, n, x, y):
        value = dtype(65537)
        for _ in range(n):
            value = dtype(wide(value) * wide(dtype(x)) >> wide(32)) * dtype(y)
        return value

    return program


def compared_twice(outer, inner, limit):
    def program(i, n, x, y):
        a, b = i32(x), limit(n, y)
        if outer(a) < outer(b):
            if inner(a) < inner(b):
                return spun(a, 1)
            return spun(a, 2)
        return spun(a, 3)

    return program


def distance(a, b):
    return b - a if a - b < 0 else a - b


def among_three(minus):
    return lambda i, n, x, y: max(max(i32(x >> 32), minus(i32(x), i32(y))), i32(x >> 16))


def spun(word, rounds):
    """Too long to become a choice of values."""
    for _ in range(rounds * 4):
        word = word * word + i32(rounds) ^ word >> i32(7)
    return word


TESTS = {"one": lambda v: v == 1, "nothing": lambda v: not v, "sum": lambda v: v + i32(1) == 0}
LIMITS = {"a number": lambda n, y: i32(y), "an argument": lambda n, y: i32(n), "a constant": lambda n, y: i32(32)}
SIZES = {
    "abs": abs,
    "a choice": lambda v: -v if v < 0 else v,
    "max": lambda v: max(v, -v),
    "a choice of a complement": lambda v: ~v + 1 if v < 0 else v,
    "max of a complement": lambda v: max(v, ~(v - 1)),
    "an xor first": lambda v: (v ^ v >> 31) - (v >> 31),
    "an xor last": lambda v: v + (v >> 31) ^ v >> 31,
    "a chosen factor": lambda v: v * (i32(-1) if v < 0 else i32(1)),
    "a shifted factor": lambda v: v * (v >> 31 | 1),
    "its two parts": lambda v: max(v, i32(0)) - min(v, i32(0)),
    "differences": lambda v: distance(v ^ i32(1), v & i32(2**30) | i32(1)),
}
MINUSES = {
    "a complement and one": lambda v, w: ~v + 1,
    "a complement of one less": lambda v, w: ~(v - 1),
    "a difference from minus one": lambda v, w: -1 - v + 1,
    "offsets that cancel": lambda v, w: 5 - v - 5,
    "a negative factor": lambda v, w: v * -2,
    "an unsigned factor": lambda v, w: i32(u32(v) * u32(2**32 - 2)),
    "a product": lambda v, w: -v * w,
    "a shift": lambda v, w: -v << 2,
    "xors that cancel": lambda v, w: -v ^ w ^ w,
}
PROGRAMS |= {
    "greatest of three": lambda i, n, x, y: max(max(-i32(x), i32(x >> 32)), i32(x) * i32(y)),
    "greatest of three, turned": lambda i, n, x, y: max(max(i32(x >> 32), -i32(x)), i32(x) * i32(y)),
    "least of three": lambda i, n, x, y: min(min(i32(x) * i32(y), i32(x) * i32(-1)), i32(x >> 32)),
    **{f"greatest with {name}": among_three(minus) for name, minus in MINUSES.items()},
    "greatest negation": greatest_negation,
    "greatest by branches": greatest_by_branches,
    "scores with gaps": scores_with_gaps,
    "signed high words multiplied": high_words_multiplied(i32, i64),
    "high words multiplied": high_words_multiplied(u32, u64),
    **{f"signed test of {name} first": compared_twice(i32, u32, limit) for name, limit in LIMITS.items()},
    **{f"unsigned test of {name} first": compared_twice(u32, i32, limit) for name, limit in LIMITS.items()},
    **{f"size by {name}": lambda i, n, x, y, f=size: x if f(i32(x)) < 0 else y for name, size in SIZES.items()},
    **{f"minus size by {name}": lambda i, n, x, y, f=size: i64(-f(i32(x)) >= 0) for name, size in SIZES.items()},
}


def inputs():
    rng = np.random.default_rng(0)
    x, y = rng.integers(-(2**63), 2**63, 64), rng.integers(-128, 128, 64, i8)
    x[:6], y[:6] = (0, -1, 1, 2**31, -(2**31), -(2**63)), (0, -1, 1, -128, 127, -128)
    return x, y


@ruda.kernel
def run_each(program, n, x, y, out):
    i = ruda.ABSOLUTE_POS
    out[i] = program(i, n, x[i], y[i])


@pytest.mark.parametrize("name", PROGRAMS, ids=lambda name: name.replace(" ", "-"))
def test_it_agrees_with_numpy(name):
    (x, y), program = inputs(), PROGRAMS[name]
    for n, launch in itertools.product((3, 255), (run_each[1, 64], run_each.over(64))):
        launch(program, n, x, y, out := np.zeros(64, i64))
        with np.errstate(all="ignore"):
            assert out.tolist() == [int(i64(program(i, n, x[i], y[i]))) for i in range(64)]


@pytest.mark.parametrize("name", TESTS)
def test_a_complement_under_a_test_of_its_operand(name):
    @ruda.kernel
    def mask(test, x, y, out):
        i = ruda.thread_idx.x
        word, other = x[i], y[i]
        out[0, i] = cleared = ~word
        if test(word):
            out[1, i] = cleared & other

    (x, y), out = (values.astype(i32) for values in inputs()), np.zeros((2, 64), i32)
    y |= 6
    mask[1, 64](TESTS[name], x, y, out)
    np.testing.assert_array_equal(out, [~x, [~a & b if TESTS[name](a) else 0 for a, b in zip(x, y, strict=True)]])


def test_a_signed_test_does_not_stand_in_for_a_bounds_check():
    @ruda.kernel
    def gather(table, places, out):
        i = ruda.position()
        if places[i] < table.shape[0]:
            out[i] = table[places[i]]

    with pytest.raises(IndexError):
        gather.over(4)(np.ones(8, f32), np.array([1, 9, -100, 2], i32), np.zeros(4, f32))
        ruda.sync()


def test_shifts_of_one_number_that_is_read_twice():
    @ruda.kernel
    def shift(x, turn, out):
        t, everyones, own = ruda.thread_idx.x, ruda.shared(64, i64), ruda.local(2, i64)
        everyones[t] = own[turn & 1] = out[2, t] = x[t]
        ruda.barrier()
        out[0, t] = (everyones[63 - t] << 8) + (everyones[63 - t] >> 56)
        out[1, t] = (own[1] << 8) + (own[1] >> 56)
        out[2, t] = (out[2, t] << 8) + (x[t] >> 56)

    x, out = np.random.default_rng(0).integers(-(2**63), 2**63, 64), np.zeros((3, 64), i64)
    shift[1, 64](x, 1, out)
    shifted = (x << 8) + (x >> 56)
    np.testing.assert_array_equal(out, [shifted[::-1], shifted, shifted])


def through_a_tensor(spare, value):
    spare[ruda.thread_idx.x] = i64(value)
    return type(value)(spare[ruda.thread_idx.x])


def negated_often(first, negate):
    def program(via, i, n, x, y):
        value = first(via)
        for _ in range(n):
            value = negate(via, value)
        return value

    return program


def negated_in_turn(via, i, n, x, y):
    a, b = via(i32(2**30)) + i32(2**30 - 1), via(i32(-(2**30))) - i32(2**30 - 1)
    for _ in range(n):
        a, b = via(-b), -a
    return i64(a) * 3 + b


def shifted_in_steps(via, i, n, x, y):
    high, low = x, via(x)
    for _ in range(4):
        high, low = high << 8, low >> 8
    return high + low


def shifted_by_a_counter(via, i, n, x, y):
    total = i64(0)
    for k in range(30, 32):
        total ^= via(i64(i32(x))) << k
    return total


def swapped_bytes(word, count):
    return (word & u32(255)) << count | (word >> count) & u32(255)


def stepped(dtype, via, is_more, is_less):
    total = dtype(0)
    if is_less:
        total = via(~total)
    elif is_more:
        total = via(total + dtype(1))
    return total


def ordered(three_way, compared):
    def program(via, i, n, x, y):
        a, b, same_a, same_b = compared(via, x, y)
        return i64(three_way(type(a), via, a > b, same_a < same_b)) * 4 + x // n

    return program


ROUTES = *programs_routes.RoutedProgram.routes, through_a_tensor
LARGEST = {
    "the largest": lambda via: via(u32(2**31 - 1)),
    "a shifted largest": lambda via: via(u32(2**32 - 1)) >> u32(1),
    "a high half": lambda via: i32(via(i64(2**63 - 1)) >> 32),
}
NEGATIONS = {
    "negations": lambda via, v: via(-v),
    "complements": lambda via, v: via(~v),
    "products": lambda via, v: v * via(~type(v)(0)),
    "differences": lambda via, v: via(type(v)(0)) - v,
    "two's complements": lambda via, v: via(~v) + type(v)(1),
}
THREE_WAYS = {
    "a difference": lambda t, via, is_more, is_less: t(is_more) - t(is_less),
    "a sum": lambda t, via, is_more, is_less: via(t(is_more)) + np.where(is_less, ~t(0), t(0)),
    "a choice": lambda t, via, is_more, is_less: via(~t(0)) if is_less else t(is_more),
    "branches": stepped,
    "a negation": lambda t, via, is_more, is_less: t(is_more) | via(-t(is_less)),
    "choices": lambda t, via, is_more, is_less: t(1) if is_more else ~t(0) if is_less else t(0),
}
COMPARED = {
    "numbers": lambda via, x, y: (via(x), i64(y), x, via(i64(y))),
    "bytes": lambda via, x, y: (via(y), i8(2), via(y), i8(2)),
    "constants": lambda via, x, y: (u32(y), u32(3), u32(y), via(u32(3))),
    "sums": lambda via, x, y: (via(u16(x)) + u16(1), u16(y), u16(x) + u16(1), u16(y)),
}
DISGUISED = {
    "shifts after an xor": lambda via, i, n, x, y: ((via(x) ^ n) << 8) + ((x ^ n) >> 56),
    "halves": lambda via, i, n, x, y: (via(u64(x)) << u64(32)) - (u64(x) >> u64(32)),
    "a short shift right": lambda via, i, n, x, y: (u64(x) * via(u64(2**40))) - (via(u64(x)) >> u64(24)),
    "a factor and a divisor": lambda via, i, n, x, y: via(u64(256)) * u64(x) - u64(x) // via(u64(2**56)),
    "a double and a sign": lambda via, i, n, x, y: x + via(x) - i64(x < via(i64(0))),
    "a double and the top bit": lambda via, i, n, x, y: x * 2 - i64(x & via(i64(-(2**63))) != 0),
    "a double and a clamp": lambda via, i, n, x, y: x * 2 + min(max(x, via(i64(-1))), i64(0)),
    "shifts in steps": shifted_in_steps,
    **{f"{how} of {what}": negated_often(LARGEST[what], NEGATIONS[how]) for how in NEGATIONS for what in LARGEST},
    "negations in turn": negated_in_turn,
    "a limit": lambda via, i, n, x, y: i if i64(min(u16(clamped(i32(x >> 46))), via(u16(7)))) != 7 else x,
    "a limit in a word": lambda via, i, n, x, y: i if min(via(i32(u16(clamped(i32(x >> 46))))), i32(7)) != 7 else x,
    "2**31": lambda via, i, n, x, y: via(i64(i32(x))) * via(i64(2**31)),
    "a counter": shifted_by_a_counter,
    "an extended byte": lambda via, i, n, x, y: f32(via(u32(via(i32(y))))),
    "saturation": lambda via, i, n, x, y: (via(max(u64(x), u64(x * y))) - u64(x * y)) ^ (u64(x) // u64(10)),
    "a bit as a sign": lambda via, i, n, x, y: (via(i64(4) % (x >> 60) << via(i64(63))) >> via(i64(63))) * 5,
    "the least byte": lambda via, i, n, x, y: via(-via(y)),
    "a double compared": lambda via, i, n, x, y: (5 if via(x) + x > 2 else 7) ^ (x // n),
    "counts of a swap": lambda via, i, n, x, y: i64(swapped_bytes(u32(x), via(u32(8)))) ^ (x // n),
    "a factor of a swap": lambda via, i, n, x, y: i64(via(u16(256)) * u16(x) | u16(x) >> u16(8)) ^ (x // n),
    **{f"{how} of {what}": ordered(THREE_WAYS[how], COMPARED[what]) for how in THREE_WAYS for what in COMPARED},
}


@pytest.mark.parametrize("name", DISGUISED, ids=lambda name: name.replace(" ", "-"))
@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.__name__)
def test_values_that_a_compiler_can_follow(route, name):
    is_lent = route is through_a_tensor

    @ruda.kernel
    def run(program, n, x, y, spare, out):
        i = ruda.thread_idx.x
        via = (lambda value: route(spare, value)) if is_lent else route
        out[i] = program(via, i, n, x[i], y[i])

    (x, y), program = inputs(), DISGUISED[name]
    run[1, 64](program, 3, x, y, np.zeros(64, i64), out := np.zeros(64, i64))
    with np.errstate(all="ignore"):
        assert out.tolist() == [int(i64(program(lambda value: value, i, 3, x[i], y[i]))) for i in range(64)]
