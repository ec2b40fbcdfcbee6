"""Random kernels give Python's answer or its IndexError."""

import programs_indexes
import pytest


@pytest.mark.filterwarnings("ignore:.*compiled")
@pytest.mark.parametrize("seed", range(6))
def test_random_indexes_agree_with_python(seed, tmp_path):
    programs_indexes.check(seed, tmp_path)
