"""Answer several requests for an option's price at once, each by its own Monte Carlo simulation.

It teaches streams and asyncio. Each task enters a stream of its own, so on a GPU their kernels overlap, and
`await tensor.read()` lets the other tasks run meanwhile. The reference is Black and Scholes's formula.
"""

import argparse
import asyncio
import math
from statistics import NormalDist
from typing import NamedTuple

import ruda
from ruda import Tensor, f32
from ruda.lib import prim, random


class Option(NamedTuple):
    """The right to buy for `strike`, a year from now, a share that costs 100 today."""

    strike: float
    volatility: float

    def payoff(self, luck: float) -> float:
        return max(100 * math.exp(self.volatility * (luck - self.volatility / 2)) - self.strike, 0)

    def exact_price(self) -> float:
        d = math.log(100 / self.strike) / self.volatility + self.volatility / 2
        return 100 * NormalDist().cdf(d) - self.strike * NormalDist().cdf(d - self.volatility)


@ruda.kernel
def simulate(option: Option, key: int, payoffs: Tensor[f32, 1]) -> None:
    i = ruda.position()
    payoffs[i] = option.payoff(random.normal(key, i))


async def quote(client: ruda.ComputeClient, option: Option, key: int, size: int) -> float:
    with client.stream():
        payoffs = client.empty(size, f32)
        simulate.over(size)(option, key, payoffs)
        return float(await prim.sum(payoffs).read()) / size


async def main(size: int) -> None:
    client, options = ruda.ComputeClient(), [Option(strike, 0.2) for strike in (80.0, 90.0, 100.0, 110.0, 120.0)]
    prices = await asyncio.gather(*(quote(client, option, key, size) for key, option in enumerate(options)))
    for option, price in zip(options, prices, strict=True):
        print(f"at a strike of {option.strike:3.0f}: {price:6.3f}, and the formula gives {option.exact_price():6.3f}")
        assert abs(price - option.exact_price()) < 4 * 20 / math.sqrt(size)  # A payoff's deviation is under 20.


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000_000, help="simulated years for each request")
    asyncio.run(main(**vars(parser.parse_args())))
