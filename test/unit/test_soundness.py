"""Random kernels set the prover against `sim`. `tools/fuzz.py` runs any other seeds, and shows their kernels."""

import pytest
import races


@pytest.mark.parametrize(
    "seeds", [range(240), range(races.FIRST_TILE_SEED, races.FIRST_TILE_SEED + 160)], ids=["threads", "tiles"]
)
def test_no_racy_kernel_is_accepted(monkeypatch, seeds):
    # Other tests verify the IR after each pass, and here it would halve the seeds that there is time for.
    monkeypatch.delenv("RUDA_VERIFY", raising=False)
    results = [races.try_seed(seed) for seed in seeds]
    assert not "\n\n".join(str(result) for result in results if result.fault)

    # Each family must stay near the line, or a prover that always said yes, or no, would pass.
    for family in set(map(races.family_of, seeds)):
        own = [result for result in results if races.family_of(result.seed) is family]
        assert sum(result.is_racy for result in own) >= len(own) // 5, races.summary(results)
        assert sum(result.said == "proved" for result in own) >= len(own) // 10, races.summary(results)
    clean = [result for result in results if result.is_clean and not result.depends_on_data]
    assert sum(result.is_missed for result in clean) <= len(clean) // 8, races.summary(results)
    assert sum(result.others for result in results) >= len(results)


def test_no_guess_is_too_heavy_for_the_host_to_test(tmp_path):
    races.check(700821, tmp_path)
