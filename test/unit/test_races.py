"""What the prover believes of several threads: barriers' phases, values that they agree on, and claimed slots."""

import pytest
from races import Launch, grid, line
from races_twins import check_launches, check_twins

BLOCK, WARPS = grid(2, 4), grid(2, 64)

SHARED = """
        s = ruda.shared(128, ruda.i64)
        s[t] = s[t + 64] = 0
        ruda.barrier()"""

PHASES = {
    "a loop of no rounds": (
        """
        s[t] = 1
        for _ in range($):
            ruda.barrier()
        b[i] = s[t ^ 1]
        """,
        "n",
        "n - 3",
    ),
    "a while of no rounds": (
        """
        s[t], j = 1, $
        while j > 0:
            ruda.barrier()
            j //= 2
        b[i] = s[t ^ 1]
        """,
        "n",
        "x[0]",
    ),
    "a break before the barrier": (
        """
        for j in range(n):
            s[t] = j
            if j == $:
                break
            ruda.barrier()
        b[i] = s[t ^ 1]
        """,
        "n",
        "m",
    ),
    "a continue before the barrier": (
        """
        for j in range(n):
            s[t] = j
            ruda.barrier()
            b[i] += s[t ^ 1]
            if j == $:
                continue
            ruda.barrier()
        """,
        "n",
        "1",
    ),
    "a barrier in every other round": (
        """
        for j in range(n):
            s[(t + $) % 4] = j
            if j % 2:
                ruda.barrier()
        """,
        "j // 2",
        "(j + 1) // 2",
    ),
    "rounds two apart, with none between": (
        """
        for j in range(n):
            if j == 0:
                s[t] = 1
            if j == 2:
                b[i] = s[t ^ 1]
            wait(j == $)
        """,
        "1",
        "2",
    ),
    "an inner loop of no rounds": (
        """
        for j in range(n):
            s[(t + j) % 4] = 1
            for _ in range(j + $):
                ruda.barrier()
        """,
        "1",
        "0",
    ),
    "a barrier in the test": (
        """
        j = 0
        while True:
            s[t] = j
            ruda.barrier()
            b[i] += s[t ^ 1]
            if j >= n:
                break
            ruda.barrier()
            j += 1
        s[t + $] = 2
        """,
        "64",
        "0",
    ),
    "parity after the loop": (
        """
        for j in range(n):
            s[j % 2 * 64 + t] = j
            ruda.barrier()
            b[i] += s[j % 2 * 64 + (t ^ 1)]
        s[$ % 2 * 64 + t] = 0
        """,
        "n",
        "(n + 1)",
    ),
    "a barrier in one block alone": ("s[t] = 1\nwait(blk < $)\nb[i] = s[t ^ 1]", "2", "1"),
    "barriers do not order blocks": ("a[i] = 1\nruda.barrier()\nb[i] = a[i ^ $]", "3", "4"),
    "atomics do not order": ("s[t] = 1\n$\nb[i] = s[t ^ 1]", "ruda.barrier()", "ruda.atomic.add(cells, 0, 1)"),
}

AGREEMENT = {
    "a load in different rounds": ("for j in range(n): s[t + x[$] % 2] = 1", "0", "j"),
    "a load at each thread's index": ("s[t + x[$] % 2] = 1", "blk", "i"),
    "a load in different blocks": ("a[i + x[$] % 2] = 1", "0", "blk"),
    "opposite sides of a branch in one round": (
        """
        for j in range(n):
            $
            if j % 2:
                s[t] = j
            else:
                b[i] = s[t ^ 1]
        """,
        "ruda.barrier()",
        "pass",
    ),
    "opposite sides of a branch on a load": (
        """
        if x[$] % 2:
            s[t] = 1
        else:
            s[3 - t] = 2
        """,
        "blk",
        "i",
    ),
    "opposite sides of a branch in different blocks": (
        """
        if $ % 2:
            a[8 * t + blk] = 1
        else:
            a[8 * t + 1 - blk] = 2
        """,
        "n",
        "blk",
    ),
    "a load on each side of a barrier": (
        """
        h = int(s[0]) % 2
        ruda.barrier()
        if t == 0:
            s[0] = 1
        ruda.barrier()
        b[8 * blk + t + (h if t % 2 else $)] = 1
        """,
        "h",
        "int(s[0]) % 2",
    ),
    "shared memory differs by block": (
        """
        if t == 0:
            s[0] = 1 - blk
        ruda.barrier()
        a[$ + int(s[0]) % 2] = 1
        """,
        "8 * blk + t",
        "i",
    ),
    "a value from an uneven loop": (
        """
        p = 0
        for _ in range($):
            p = p * p + 1
        s[t - p % 4 + 4] = 1
        """,
        "n",
        "t",
    ),
    "a masked load": ("wait(x[$] > 0)", "0", "t * len(x)"),
    "a local array": ("mine = ruda.local(1, ruda.i64)\nmine[0] = t\nwait($ > 0)", "s[0]", "mine[0]"),
    "an atomic's result": ("wait($ > 0)", "cells[0]", "ruda.atomic.add(cells, 0, 1)"),
    "a table": ("wait(STEPS[t + $] > 3)", None, "2"),
    "a return in a loop": (
        """
        for j in range(n):
            ruda.barrier()
            if j == $:
                return
        """,
        "blk",
        "t",
    ),
    "an unsafe store": (
        """
        with ruda.unsafe():
            s[$] = t
        wait(s[0] > 0)
        """,
        None,
        "0",
    ),
}

WARP_AGREEMENT = {
    "an offset": ("if (i + $) // 32 == 1: ruda.warp.any(t > 0)", "32 * n", "16 * n"),
    "a comparison": ("if t $ 32: ruda.warp.any(t > 0)", "<", "<="),
    "a quotient": ("if i // $ == 0: ruda.warp.any(t > 0)", "96", "48"),
    "a wrap": ("if ruda.i8(i) + $ < 0: ruda.warp.any(t > 0)", "96", "100"),
    "a product": ("if i * $ // 64 == 0: ruda.warp.any(t > 0)", "2", "3"),
    "a shuffle": ("if ruda.warp.shuffle(t, $) == 3: ruda.warp.any(t > 0)", "n", "t"),
    "a shuffle from past the edge": ("if ruda.warp.$(t, 40) == 8: ruda.warp.any(t > 0)", "shuffle", "shuffle_down"),
    "a sum is not the block's": ("wait(ruda.warp.sum($) < 1000)", "n", "t"),
    "a stride": ("for _ in range(t, 128, $): ruda.warp.any(t > 0)", "64", "40"),
    "the contract's multiple": ("assert total % $ == 0\nif i < total - 16: ruda.warp.any(t > 0)", None, "32"),
}

SLOTS = {
    "nothing added": ("a[ruda.atomic.add(cells, 0, $)] = 1", "1", "i % 2"),
    "two cells": ("a[ruda.atomic.add(cells, $, 1)] = 1", "n", "i % 2"),
    "a run longer than the claim": ("at = ruda.atomic.add(cells, 0, 2)\nfor j in range($): a[at + j] = 1", "2", "3"),
    "the cell wraps": ("a[ruda.atomic.add(cells, 0, $) // 4] = 1", "4", "1 << 30", line(5)),
    "given back": (
        "for _ in range(2):\n    a[ruda.atomic.add(cells, 0, 1)] = 1\n    ruda.atomic.add(cells, $, -(i % 2))",
        "1",
        "0",
    ),
    "given back unsafely": (
        """
        for _ in range(2):
            a[ruda.atomic.add(cells, 0, 1)] = 1
            with ruda.unsafe():
                if i == 3:
                    ruda.atomic.store(cells, $, 2)
        """,
        "1",
        "0",
    ),
    "reset between barriers": (
        """
        for j in range(n):
            a[ruda.atomic.add(cells, 0, 1) + j * $] = 1
            ruda.barrier()
            if t == 0:
                cells[0] = 0
            ruda.barrier()
        """,
        None,
        "0",
        grid(2, 4),
    ),
    "a cell for each block": (
        """
        own = ruda.shared(1, ruda.i32)
        if t == 0:
            own[0] = 0
        ruda.barrier()
        a[ruda.atomic.add(own, 0, 1) + $] = 1
        """,
        None,
        "blk",
        BLOCK,
    ),
    "the same tensor twice": ("b[i] = a[i + $]", "0", "1", line(4, twin="b")),
    "an index from a tensor that is written too": ("a[i + x[$] % 2] = 1", None, "0", line(4, twin="x")),
}

CONDITIONS = {
    "enough rounds": (
        SHARED + "\n        s[t] = 1\n        for _ in range(n): ruda.barrier()\n        b[i] = s[t ^ 1]",
        grid(1, 4),
        grid(1, 4, n=0),
    ),
    "an unused axis": ("a[ruda.global_idx.x] = 1", Launch((4, 1, 1), (2, 1)), Launch((4, 1, 1), (2, 2))),
    "too many claims": (
        "for _ in range(n): a[(ruda.atomic.add(cells, 0, 1 << 28) >> 28) + 8] = 1",
        line(3, n=4),
        line(3, n=6),
    ),
    "too many claims, by a small difference": (
        "for _ in range(0, n, m - k): a[(ruda.atomic.add(cells, 0, 1 << 28) >> 28) + 8] = 1",
        line(3, n=6, m=200, k=100),
        line(3, n=6, m=200, k=199),
    ),
}


def _with_shared(body):
    return SHARED + body if body.startswith("\n") else "\n        ".join([SHARED, *body.splitlines()])


@pytest.mark.parametrize("name", PHASES | AGREEMENT)
def test_a_block(name, tmp_path):
    body, safe, racy = (PHASES | AGREEMENT)[name]
    check_twins(tmp_path, _with_shared(body), safe, racy, BLOCK)


@pytest.mark.parametrize("name", WARP_AGREEMENT)
def test_a_warp(name, tmp_path):
    check_twins(tmp_path, *WARP_AGREEMENT[name], WARPS)


@pytest.mark.parametrize("name", SLOTS)
def test_claimed_slots_and_aliases(name, tmp_path):
    check_twins(tmp_path, *SLOTS[name])


@pytest.mark.parametrize("name", CONDITIONS)
def test_conditions_are_strong_enough(name, tmp_path):
    check_launches(tmp_path, *CONDITIONS[name])
