"""Picks the next token on the device, so that the logits never leave it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import ruda
from ruda import ReadOnly, Tensor, f32, tile
from ruda.lib import prim, random

STEP = 512
COLDEST = 1e-30
"""A lower temperature could round to 0 in f32."""


@ruda.kernel
def draw(
    logits: ReadOnly, tokens: ReadOnly, temperature: float, top_p: float, seed: int, position: ReadOnly, out: Tensor
) -> None:
    """`logits` falls. One program draws from the fewest of them that together have the share `top_p`."""

    def odds(first: int) -> np.ndarray:
        present = first + tile.arange(STEP) < len(logits)
        return np.where(present, np.exp((tile.load(logits, first, STEP) - logits[0]) / temperature), 0)

    def reach(goal: Any) -> tuple[Any, Any]:
        """The place at which the running sum of the odds first comes to `goal`, and that sum."""
        passed = f32(0)
        for first in range(0, len(logits), STEP):
            running = passed + odds(first).cumsum()
            if (passed := running.max()) >= goal:
                return first + (running >= goal).argmax(), np.where(running >= goal, running, passed).min()
        return len(logits) - 1, passed

    total = f32(0)
    for first in range(0, len(logits), STEP):
        total += odds(first).sum()
    _, kept = reach(top_p * total)
    place, _ = reach((1 - random.uniform(seed, position[0])) * kept)
    out[0] = tokens[min(place, len(tokens) - 1)]


@dataclass(frozen=True)
class Sampler:
    """Greedy, unless it has `top_k` or `top_p`."""

    top_k: int | None = None
    top_p: float | None = None
    temperature: float = 1.0
    seed: int = 0

    def __call__(self, logits: Tensor, position: Tensor, out: Tensor) -> None:
        if self.top_k is None and self.top_p is None:
            prim.argmax(logits, keepdims=True, out=out)
        else:
            best, tokens = prim.topk(logits, min(self.top_k or len(logits), len(logits)))
            draw[1, None](best, tokens, max(self.temperature, COLDEST), self.top_p or 1.0, self.seed, position, out)
