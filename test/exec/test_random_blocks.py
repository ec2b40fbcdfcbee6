"""Random block kernels agree with Python generators that take turns."""

import programs_blocks
import pytest


@pytest.mark.parametrize("seed", range(18))
def test_random_block_kernel(seed, tmp_path):
    programs_blocks.check(seed, tmp_path)
