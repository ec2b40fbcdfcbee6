"""Random tile programs give on a device what they give in NumPy. `tools/fuzz.py` runs other seeds."""

import programs_products
import pytest
import tile_programs_mixed
import tile_programs_runner


@pytest.mark.parametrize("seed", range(20))
def test_a_random_tile_program_agrees_with_numpy(seed, tmp_path):
    tile_programs_runner.check(seed, tmp_path)


@pytest.mark.parametrize("seed", range(2))
def test_products_among_other_statements_agree_with_numpy(seed, tmp_path):
    tile_programs_mixed.check(seed, tmp_path)


@pytest.mark.parametrize("seed", range(4))
def test_a_random_loop_of_products_agrees_with_numpy(seed, tmp_path):
    programs_products.check(seed, tmp_path)
