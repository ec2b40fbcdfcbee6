"""Random programs give in a kernel what they give in CPython. `tools/fuzz.py` runs other seeds."""

import programs
import pytest


@pytest.mark.parametrize("seed", range(50))
def test_a_random_program_agrees_with_cpython(seed, tmp_path):
    programs.check(seed, tmp_path)
