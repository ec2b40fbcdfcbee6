"""Chains whose values and constants pass through memory and loops, where only a device's compiler can follow them."""

import programs_chains
from programs import indent

import ruda

SHARED_ROUTES = 7
"""Each takes up to 2 KiB, and a step may write its operand three times."""


def through_local_memory(value):
    own = ruda.local(2, type(value))
    for k in range(2):
        own[k] = value
    return own[1]


def through_a_local_run(value):
    own = ruda.local(4, type(value))
    for k in ruda.unroll(range(4)):
        own[k] = value
    return own[1]


def through_a_loop(value):
    last = type(value)(ruda.thread_idx.x)
    for k in range(2):
        if k == 1:
            last = value
    return last


def through_shared_memory(value):
    everyones = ruda.shared(64, type(value))
    everyones[ruda.thread_idx.x] = value
    return everyones[ruda.thread_idx.x]


def through_a_run(value):
    """Adjacent stores are merged, and narrow ones then fill a word."""
    everyones, first = ruda.shared(256, type(value)), 4 * ruda.thread_idx.x
    for k in ruda.unroll(range(4)):
        everyones[first + k] = value
    return everyones[first + 1]


PRIVATE, SHARED = (through_local_memory, through_a_local_run, through_a_loop), (through_shared_memory, through_a_run)


class RoutedProgram(programs_chains.ChainProgram):
    routes = (*PRIVATE, *SHARED)

    def __init__(self, seed):
        self.shared_left = SHARED_ROUTES
        super().__init__(seed)

    def operand(self, text):
        rng = self.rng
        if rng.random() < 0.5:
            return text
        route = rng.choice(self.routes if self.shared_left else PRIVATE)
        self.shared_left -= route in SHARED
        return f"{route.__name__}({text})"

    def statement(self, name, dtype, names):
        """At times a loop, which may start from a constant."""
        rng, (line,) = self.rng, super().statement(name, dtype, names)
        if rng.random() < 0.75:
            return [line]
        first = f"{name} = {self.partner(dtype, names)}" if rng.random() < 0.5 else line
        return [first, "for _ in range(n):", *indent(super().statement(name, dtype, [*names, name]))]


def check(seed, folder):
    programs_chains.check_program(RoutedProgram(seed), seed, folder, in_blocks=True)
