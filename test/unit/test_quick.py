from pathlib import Path

import pytest
import quick


@pytest.mark.parametrize("key", quick.ONE_IN)
def test_a_share_names_tests_that_exist(key):
    name, _, function = key.partition("::")
    path = Path(quick.__file__).parent / name
    assert path.is_dir() or f"def {function or 'test_'}{'(' * bool(function)}" in path.with_suffix(".py").read_text()
