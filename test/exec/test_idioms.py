"""The prover's reach: everyday kernels run with no `unsafe`, and each is refused once it has a bug."""

import numpy as np
import pytest
from idioms import IDIOMS

import ruda
from ruda.runtime.sim import unproved

each_idiom = pytest.mark.parametrize("idiom", IDIOMS.values(), ids=IDIOMS)


@each_idiom
def test_an_idiom_is_accepted_and_right(idiom):
    problem = idiom.problem()
    idiom.launch()(*problem.arguments, bug=False)
    np.testing.assert_allclose(problem.result, problem.expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("device", ["sim"], indirect=True)
def test_swapped_buffers_need_no_solver(monkeypatch):
    monkeypatch.delattr("ruda.passes.safety.races.solver.Solver")
    problem = (idiom := IDIOMS["swap_for_run_time_steps"]).problem()
    idiom.launch()(*problem.arguments, bug=False)
    np.testing.assert_allclose(problem.result, problem.expected, rtol=0, atol=1e-3)


@each_idiom
def test_its_twin_is_refused_before_anything_runs(idiom):
    problem = idiom.problem()
    with pytest.raises(idiom.refusal):
        idiom.launch()(*problem.arguments, bug=True)
    np.testing.assert_array_equal(problem.arguments[-1], idiom.problem().arguments[-1])


@each_idiom
@pytest.mark.parametrize("device", ["sim"], indirect=True)
def test_its_twin_does_go_wrong_when_it_is_run(idiom):
    with unproved() as found, pytest.raises(ruda.Error):
        idiom.launch()(*idiom.problem().arguments, bug=True)
    assert any(isinstance(error, idiom.refusal) for _, error in found), found
