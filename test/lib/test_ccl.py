import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from lib import ranks

import ruda
from ruda.lib import ccl

HEAT = Path(__file__).parents[2] / "examples/heat.py"


@pytest.fixture
def comm():
    if not os.environ.get("CI"):
        pytest.importorskip("mpi4py", reason="ruda[ccl] is not installed")
    with ccl.Communicator() as made:
        yield made


def among(count, *program):
    mpiexec = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    command = [*([mpiexec, "-n", str(count)] if count > 1 else []), sys.executable, "-m", "mpi4py", *program]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("check", ranks.ALONE)
def test_one_rank(comm, client, check):
    assert (comm.rank, comm.size) == (0, 1)
    check(comm, client.array)


@pytest.mark.only("cpu", "vulkan")
@pytest.mark.parametrize("count", [2, 4])
def test_several_ranks(comm, device, count):
    if (device, count) == ("vulkan", 4):
        pytest.skip("two ranks show that a GPU's tensors pass through the host")
    assert sorted(among(count, ranks.__file__).splitlines()) == [f"rank {rank} passed" for rank in range(count)]


@pytest.mark.only("cpu", "cuda")
def test_the_heat_solver_gives_one_answer_on_any_number_of_ranks(comm, device):
    plate, steps, change = np.zeros((18, 18), np.float32), 0, np.inf
    plate[0] = 100
    while change > 0.5:
        mean = (plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]) / 4
        change, steps, plate[1:-1, 1:-1] = abs(mean - plate[1:-1, 1:-1]).max(), steps + 1, mean
    # NCCL wants a GPU for each rank.
    counts = (1, 2, 4) if device == "cpu" else (1,)
    (told,) = {among(count, HEAT, "--size=16", "--tolerance=0.5") for count in counts}
    assert told.startswith(f"{steps} steps; the mean is {mean.mean():.4f} degrees")


@ruda.kernel
def count_slowly(x, rounds):
    value = x[ruda.position()]
    for _ in range(rounds):
        value = np.floor(value + 1)
    x[ruda.position()] = value


@pytest.mark.only("cpu", "cuda")
def test_collectives_keep_their_place_among_streams_and_in_graphs(comm, client):
    x, y, z = (client.zeros(256, ruda.f32) for _ in range(3))
    comm.connect(client)
    with client.stream():
        count_slowly.over(256)(x, 200_000)
    with client.stream():
        comm.all_reduce(x, out=y)
    with client.stream():
        comm.all_gather(z, y)
    assert set(z.numpy()) == {200_000}
    with client.capture() as graph:
        count_slowly.over(256)(x, 1)
        comm.all_reduce(x, out=y)
    graph.replay()
    graph.replay()
    assert set(y.numpy()) == {200_002}


def test_pytorchs_parameters_and_operations(comm, torch, place):
    x = torch.nn.Parameter(torch.arange(6.0, device=place).bfloat16())
    assert comm.all_reduce(x, torch.distributed.ReduceOp.AVG) is x and comm.broadcast(x, 0) is x
    assert torch.equal(comm.all_gather(None, x), x[None])


@pytest.mark.only("cpu")
def test_wrong_arguments_are_named(comm):
    x = np.zeros(4, np.int32)
    for wrong, told in [
        (lambda: comm.all_reduce(x, "avg"), "`op` must be one of sum, product, min, max for int32, not avg"),
        (lambda: comm.all_gather([x, x], x), "`tensor_list` needs 1 arrays alike"),
        (lambda: comm.reduce_scatter(x[:3], x), r"the shape \(4,\) is not 1 parts of shape \(3,\)"),
        (lambda: comm.broadcast(x, 1), "`src` is 1, but the ranks are 0 to 0"),
        (lambda: comm.send(x, 0), "would wait for itself"),
        (lambda: comm.recv(x), "would wait for itself"),
        (lambda: ([comm.all_reduce(x) for _ in range(4)], comm.close(), comm.all_reduce(x)), "closed"),
    ]:
        with pytest.raises(ValueError, match=told):
            wrong()


@pytest.mark.only("cpu", "cuda")
def test_a_users_plan_does_not_outlive_the_communicator(comm, client):
    with ccl.Communicator() as other:
        total, x = ruda.planned(lambda x: other.all_reduce(x)), client.zeros(4)
        for _ in range(4):
            total(x)
    with pytest.raises(ValueError, match="closed"):
        total(x)
