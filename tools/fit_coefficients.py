"""Fit the polynomials of the math functions, and write them to pipeline/core/scalars/coefficients.py.

    python tools/fit_coefficients.py

Each is the shortest weighted minimax fit (Remez's exchange on a grid) that meets its tolerance. Its coefficients are
then rounded one by one, lowest power first, and the later ones make up for each rounding.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mpmath import mp, mpf

mp.prec = 200

OUTPUT = Path(__file__).parents[1] / "pipeline" / "core" / "scalars" / "coefficients.py"
PRECISIONS = {"F32": 24, "F64": 53}
GRID_POINTS = 300


@dataclass(frozen=True)
class Fit:
    name: str
    meaning: str
    interval: tuple[float, float]
    function: Callable
    weight: Callable
    """Turns an error in the polynomial into the relative error of the result."""
    tolerance: float
    """In units of the type's epsilon."""


def of_root(function):
    return lambda z: function(mp.sqrt(z))


def stirling_rest(z):
    return z * (mp.loggamma(z) - (z - 0.5) * mp.log(z) + z - mp.log(2 * mp.pi) / 2)


def erfc_ratio(q):
    a = 3 * (1 + q) / (1 - q)
    return (1 + 2 * a) * mp.exp(a * a) * mp.erfc(a)


def fits(precision):
    epsilon = mpf(2) ** (1 - precision)
    erf_end, erfc_end = (4, 10.5) if precision == 24 else (6, 27.5)
    erf_turn, erf_origin = (0.90625, 0) if precision == 24 else (1, 1)
    octant = (0, (1.01 * mp.pi / 4) ** 2)
    yield Fit(
        "EXP",
        "exp(r) = 1 + r + r**2 P(r)",
        (-0.347, 0.347),
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.exp(r),
        0.05,
    )
    yield Fit(
        "EXPM1",
        "expm1(r) = r + r**2 P(r)",
        (-0.347, 0.347),
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / abs(mp.expm1(r)),
        0.15,
    )
    yield Fit(
        "EXP2",
        "2**f = 1 + f P(f), roughly",
        (0, 1),
        lambda f: (2**f - 1) / f,
        lambda f: f / 2**f,
        1,
    )
    yield Fit(
        "LOG",
        "log(1 + f) = f + f**2 P(f)",
        (-0.293, 0.4143),
        lambda f: (mp.log1p(f) - f) / f**2,
        lambda f: f**2 / abs(mp.log1p(f)),
        0.3,
    )
    yield Fit(
        "ATANH",
        "2 atanh(s) = 2 s + 2/3 s**3 + s**5 P(s**2)",
        (0, 0.02944),
        of_root(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        lambda z: z**2 / 2,
        2**-12,
    )
    yield Fit(
        "SIN",
        "sin(r) = r + r**3 P(r**2)",
        octant,
        of_root(lambda r: (mp.sin(r) - r) / r**3),
        of_root(lambda r: r**3 / mp.sin(r)),
        0.1,
    )
    yield Fit(
        "COS",
        "cos(r) = 1 + r**2 P(r**2)",
        octant,
        of_root(lambda r: (mp.cos(r) - 1) / r**2),
        of_root(lambda r: r**2 / mp.cos(r)),
        0.1,
    )
    yield Fit(
        "ASIN", "asin(s) = s + s**3 P(s**2)", (0, 0.25), of_root(lambda s: (mp.asin(s) - s) / s**3), lambda z: z, 0.1
    )
    yield Fit(
        "ATAN",
        "atan(t) = t + t**3 P(t**2)",
        (0, 1),
        of_root(lambda t: (mp.atan(t) - t) / t**3),
        of_root(lambda t: t**3 / mp.atan(t)),
        0.2,
    )
    yield Fit(
        "ERF",
        "erf(x) = x + x P(x**2)",
        (0, erf_turn**2),
        of_root(lambda x: mp.erf(x) / x - 1),
        of_root(lambda x: x / mp.erf(x)),
        0.3,
    )
    yield Fit(
        "ERF_TAIL",
        "erf(t) = 1 - 2**P(t) in f32, and erf(1 + t) in f64",
        (erf_turn - erf_origin, erf_end - erf_origin),
        lambda t: mp.log(mp.erfc(erf_origin + t), 2),
        lambda t: mp.log(2) * max(mp.erfc(erf_origin + t), 2 * epsilon) / mp.erf(erf_origin + t),
        0.3,
    )
    yield Fit(
        "ERFC",
        "(1 + 2 a) exp(a**2) erfc(a) = 1 + u P(2 u - 1), where u = a / (a + 3)",
        (-1, (erfc_end - 3) / (erfc_end + 3)),
        lambda q: (erfc_ratio(q) - 1) / ((1 + q) / 2),
        lambda q: (1 + q) / 2 / erfc_ratio(q),
        0.2,
    )
    yield Fit(
        "STIRLING",
        "lgamma(z) = (z - 1/2) log(z) - z + log(2 pi) / 2 + P(1 / z**2) / z",
        (0, 1 / 64),
        of_root(lambda inverse: stirling_rest(1 / inverse)),
        mp.sqrt,
        0.005,
    )
    for zero in (1, 2):
        yield Fit(
            f"LGAMMA_{zero}",
            f"lgamma({zero} + t) = t P(t)",
            (-0.125, 0.125),
            lambda t, zero=zero: mp.loggamma(zero + t) / t,
            lambda t, zero=zero: abs(t / mp.loggamma(zero + t)),
            0.3,
        )


def peaks(errors, count):
    """The places of `count` extremes that alternate in sign."""
    runs = itertools.groupby(range(len(errors)), lambda i: errors[i] > 0)
    places = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(places) > count:
        places.pop(0 if abs(errors[places[0]]) < abs(errors[places[-1]]) else -1)
    return places


def errors_of(coefficients, basis, goal):
    return [mp.fdot(coefficients, row) - wanted for row, wanted in zip(basis, goal, strict=True)]


def remez(basis, goal, limit):
    """The minimax coefficients, or None if their error is over the limit."""
    count = len(basis[0])
    places = [round((k + 0.25) * (len(goal) - 1) / (count + 0.5)) for k in range(count + 1)]
    for _ in range(30):
        system = [[*basis[place], (-1) ** k] for k, place in enumerate(places)]
        *coefficients, level = mp.lu_solve(system, [goal[place] for place in places])
        if abs(level) > limit:
            return None
        errors = errors_of(coefficients, basis, goal)
        if max(map(abs, errors)) < 1.01 * abs(level):
            return coefficients
        places = peaks(errors, count + 1)
    raise ArithmeticError("the exchange did not settle")


def rounded(coefficients, basis, precision):
    """Babai's nearest plane, in the least-squares norm on the grid."""
    columns, wanted = list(zip(*basis, strict=True))[::-1], coefficients[::-1]
    factor = mp.cholesky(mp.matrix([[mp.fdot(a, b) for b in columns] for a in columns]), tol=mpf(0))
    chosen = list(wanted)
    for k in reversed(range(len(wanted))):
        drift = mp.fsum(factor[j, k] * (chosen[j] - wanted[j]) for j in range(k + 1, len(wanted)))
        chosen[k] = mp.fadd(wanted[k], -drift / factor[k, k], prec=precision)
    return chosen[::-1]


def solve(fit, precision):
    low, high = map(mpf, fit.interval)
    grid = [low + (high - low) * (1 - mp.cospi((k + mpf(0.5)) / GRID_POINTS)) / 2 for k in range(GRID_POINTS)]
    weights = [fit.weight(x) * 2 ** (precision - 1) for x in grid]
    goal = [weight * fit.function(x) for x, weight in zip(grid, weights, strict=True)]
    basis = [[weight] for weight in weights]
    while (coefficients := remez(basis, goal, fit.tolerance)) is None:
        basis = [[*row, row[-1] * x] for row, x in zip(basis, grid, strict=True)]
    coefficients = rounded(coefficients, basis, precision)
    error = max(map(abs, errors_of(coefficients, basis, goal)))
    print(f"{fit.name:10} {precision} bits: {len(coefficients):2} terms, error {float(error):.2g} epsilon")
    return [float(mp.nstr(c, 9) if precision == 24 else c) for c in coefficients]


def wrapped(items, indent):
    lines = [indent]
    for item in items:
        if len(lines[-1]) + len(item) + 2 > 120:
            lines.append(indent)
        lines[-1] += f"{item}, "
    return "\n".join(line.rstrip() for line in lines)


def main():
    text = '"""Polynomials, lowest power first, and long constants. Written by tools/fit_coefficients.py."""\n\n'
    text += "from ..dtypes import F32, F64\n\n# fmt: off\n"
    for same in zip(*map(fits, PRECISIONS.values()), strict=True):
        text += f"\n# {same[0].meaning}\n{same[0].name} = {{\n"
        for (dtype, precision), fit in zip(PRECISIONS.items(), same, strict=True):
            text += f"    {dtype}: (\n{wrapped(map(repr, solve(fit, precision)), ' ' * 8)}\n    ),\n"
        text += "}\n"
    text += "\n# Each of these is the sum of its parts.\n"
    constants = {"LN2": mp.log(2), "HALF_PI": mp.pi / 2, "LOG10_2": mp.log10(2), "LOG10_E": mp.log10(mp.e)}
    for name, value in (constants | {"TWO_THIRDS": mpf(2) / 3, "STIRLING_BASE": (mp.log(2 * mp.pi) - 1) / 2}).items():
        parts = []
        for _ in range(3):
            parts.append(float(value - mp.fsum(parts)))
        text += f"{name} = {tuple(parts)}\n"
    with mp.workprec(1400):
        digits = f"{int(2 / mp.pi * 2**1280):x}"
    lines = "".join(f'    "{digits[start : start + 80]}"\n' for start in range(0, len(digits), 80))
    text += f"\n# 2 / pi * 2**1280\nTWO_OVER_PI = int(\n{lines.rstrip()},\n    16,\n)\n"
    OUTPUT.write_text(text)


if __name__ == "__main__":
    main()
