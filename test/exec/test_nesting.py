"""Chains of branches that nest deeper than shader compilers allow."""

import runpy

import numpy as np
import pytest

import ruda

LENGTH = 90
CHAINS = {
    "elif": "    elif x[i] == {n}:\n        total += {n}\n",
    "return": "    total += 1\n    if x[i] == {n}:\n        out[i] = total + 1\n        return\n",
}


@pytest.mark.parametrize("form", CHAINS)
def test_a_long_chain_takes_one_branch(form, tmp_path):
    start = "def chain(x, out):\n    i = ruda.position()\n    total = x[0] + 1\n    if x[i] < 0:\n        total = 0\n"
    links = "".join(CHAINS[form].format(n=n) for n in range(1, LENGTH))
    (path := tmp_path / "chain.py").write_text(f"import ruda\n{start}{links}    out[i] = total\n")
    x, out = np.arange(LENGTH + 2, dtype=np.int32), np.zeros(LENGTH + 2, np.int32)
    ruda.kernel(runpy.run_path(path)["chain"]).over(len(x))(x, out)
    taken, passed = (x + 1, 1) if form == "elif" else (x + 2, LENGTH)
    np.testing.assert_array_equal(out, np.where((x > 0) & (x < LENGTH), taken, passed))
