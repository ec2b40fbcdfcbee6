"""Random kernels of threads agree with Python generators that take turns."""

import programs_accesses
import programs_blocks
import pytest


@pytest.mark.parametrize("seed", range(18))
def test_random_block_kernel(seed, tmp_path):
    programs_blocks.check(seed, tmp_path)


@pytest.mark.parametrize("seed", range(6))
def test_random_adjacent_accesses(seed, tmp_path):
    programs_accesses.check(seed, tmp_path)
