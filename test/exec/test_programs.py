"""Random programs give in a kernel what they give in CPython. `tools/fuzz.py` runs other seeds."""

import programs
import programs_chains
import programs_routes
import programs_typed
import programs_words
import pytest


@pytest.mark.parametrize("seed", range(40))
def test_a_random_program_agrees_with_cpython(seed, tmp_path):
    programs.check(seed, tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_random_typed_expressions_agree_with_numpy(seed, tmp_path):
    programs_typed.check(seed, tmp_path)


@pytest.mark.parametrize("seed", range(4))
def test_random_chains_of_integer_operations_agree_with_numpy(seed, tmp_path):
    programs_chains.check(seed, tmp_path)


@pytest.mark.parametrize("seed", range(2))
def test_random_chains_through_memory_and_loops_agree_with_numpy(seed, tmp_path):
    programs_routes.check(seed, tmp_path)


@pytest.mark.parametrize("seed", range(2))
def test_random_chains_of_words_under_branches_agree_with_numpy(seed, tmp_path):
    programs_words.check(seed, tmp_path)
