"""MPI and NCCL behind one set of methods. These take row-major tensors, and a result may be the very tensor given."""

import importlib
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

import ruda

from .._homes import shares_host_memory
from .._types import DType

Transfer = tuple[ruda.Tensor, int] | None
"""A tensor and a peer."""


class Transport(Protocol):
    reduces: frozenset[DType]

    def all_reduce(self, given: ruda.Tensor, result: ruda.Tensor, op: str) -> None: ...
    def reduce_scatter(self, given: ruda.Tensor, result: ruda.Tensor, op: str) -> None: ...
    def all_gather(self, given: ruda.Tensor, result: ruda.Tensor) -> None: ...
    def broadcast(self, tensor: ruda.Tensor, root: int, is_root: bool) -> None: ...
    def exchange(self, sent: Transfer, received: Transfer) -> None: ...


def binding(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except (ImportError, RuntimeError) as error:
        raise ruda.DeviceError(f"{module} cannot be loaded: {error}", remedy="Install ruda[ccl].") from None


def _require_open(comm: Any) -> None:
    """A plan of the user's may outlive it."""
    if not comm:
        raise ValueError("the communicator is closed")


def _bytes(tensor: ruda.Tensor) -> int:
    return tensor.size * tensor.dtype.itemsize


class Mpi:
    reduces = frozenset(map(np.dtype, ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]))

    def __init__(self, mpi: Any, comm: Any) -> None:
        self._mpi, self._comm = mpi, comm

    def _run(self, step: Callable[..., object], given: ruda.Tensor | None, result: ruda.Tensor | None) -> None:
        """`step` gets the memory of each. A GPU's tensors pass through the host."""
        read, written = ([] if tensor is None else [tensor] for tensor in (given, result))
        if shares_host_memory(client := (read or written)[0].client):
            at, sent, received = self._mpi.buffer.fromaddress, sum(map(_bytes, read)), sum(map(_bytes, written))
            is_sender = bool(read)

            def both(_: int, source: int, to: int) -> None:
                _require_open(self._comm)
                step(at(source, sent), at(to, received))

            def either(_: int, address: int) -> None:
                _require_open(self._comm)
                step(*((at(address, sent), None) if is_sender else (None, at(address, received))))

            client.enqueue(both if read and written else either, reads=read, writes=written, addresses=True)
        else:
            copy = None if result is None else np.empty(result.shape, result.dtype)
            step(*(one if one is None else one.reshape(-1).view(np.uint8) for one in (_numpy(given), copy)))
            for tensor in written:
                tensor[...] = copy

    def _reduce(self, method: Callable[..., object], given: ruda.Tensor, result: ruda.Tensor, op: str) -> None:
        element, operation = self._mpi.Datatype.fromcode(given.dtype.char), getattr(self._mpi, op.upper())
        in_place = self._mpi.IN_PLACE if given.address == result.address and shares_host_memory(given.client) else None

        def step(source: Any, to: Any) -> None:
            method((source, element) if in_place is None else in_place, (to, element), operation)

        self._run(step, given, result)

    def all_reduce(self, given: ruda.Tensor, result: ruda.Tensor, op: str) -> None:
        self._reduce(self._comm.Allreduce, given, result, op)

    def reduce_scatter(self, given: ruda.Tensor, result: ruda.Tensor, op: str) -> None:
        self._reduce(self._comm.Reduce_scatter_block, given, result, op)

    def all_gather(self, given: ruda.Tensor, result: ruda.Tensor) -> None:
        self._run(self._comm.Allgather, given, result)

    def broadcast(self, tensor: ruda.Tensor, root: int, is_root: bool) -> None:
        if is_root:
            self._run(lambda source, _: self._comm.Bcast(source, root), tensor, None)
        else:
            self._run(lambda _, to: self._comm.Bcast(to, root), None, tensor)

    def exchange(self, sent: Transfer, received: Transfer) -> None:
        nobody = None, self._mpi.PROC_NULL
        (given, destination), (result, source) = sent or nobody, received or nobody
        self._run(lambda mine, theirs: self._comm.Sendrecv(mine, destination, 0, theirs, source, 0), given, result)


def _numpy(tensor: ruda.Tensor | None) -> np.ndarray[Any, Any] | None:
    return None if tensor is None else tensor.numpy()


def _failed(error: Exception) -> ruda.DeviceError:
    remedy = "Give each rank a GPU of its own. NCCL_DEBUG=WARN says more."
    return ruda.DeviceError(f"NCCL failed: {error}", remedy=remedy)


class Nccl:
    def __init__(self, comm: Any, client: ruda.ComputeClient) -> None:
        """Every rank makes it together. MPI tells them where to meet."""
        self._nccl = nccl = binding("nccl.bindings.nccl")
        self._comm, self._client = comm, client
        self.reduces = frozenset(
            [*map(np.dtype, ["i1", "u1", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]), np.dtype(ruda.bf16)]
        )
        try:
            meeting, problem = bytes(nccl.get_unique_id()), None
        except (nccl.NCCLError, RuntimeError) as error:
            meeting, problem = b"", f"rank {comm.rank}: {error}"
        meetings, problems = zip(*comm.allgather((meeting, problem)), strict=True)
        if problem := next(filter(None, problems), None):
            raise ruda.DeviceError(f"NCCL cannot start on {problem}", remedy="Install nvidia-nccl-cu13.")
        made: list[Any] = []
        self._run(lambda _: made.append(nccl.comm_init_rank(comm.size, bytearray(meetings[0]), comm.rank)))
        if not made:
            raise ruda.LaunchError("a graph cannot start NCCL", remedy="Use the communicator once before the capture.")
        self._handle, self._byte = made[0], nccl.DataType.Uint8
        self._elements = {dtype: getattr(nccl.DataType, dtype.name.capitalize()) for dtype in self.reduces}

    def _run(self, step: Callable[[int], object], reads: Any = (), writes: Any = ()) -> None:
        try:
            self._client.enqueue(step, reads=reads, writes=writes)
        except self._nccl.NCCLError as error:
            raise _failed(error) from None

    def _collect(self, function: Any, given: ruda.Tensor, result: ruda.Tensor | None, *details: int) -> None:
        """With no `result`, the function is given the one tensor twice, and only reads it."""
        rest, failure = (*map(int, details), self._handle), self._nccl.NCCLError

        def step(stream: int, source: int, to: int | None = None) -> None:
            _require_open(self._comm)
            try:
                function(source, source if to is None else to, *rest, stream)
            except failure as error:
                raise _failed(error) from None

        self._client.enqueue(step, reads=[given], writes=[] if result is None else [result], addresses=True)

    def _reduction(self, result: ruda.Tensor, op: str) -> tuple[int, int, int]:
        return result.size, self._elements[result.dtype], getattr(self._nccl.RedOp, op.capitalize())

    def all_reduce(self, given: ruda.Tensor, result: ruda.Tensor, op: str) -> None:
        self._collect(self._nccl.all_reduce, given, result, *self._reduction(result, op))

    def reduce_scatter(self, given: ruda.Tensor, result: ruda.Tensor, op: str) -> None:
        self._collect(self._nccl.reduce_scatter, given, result, *self._reduction(result, op))

    def all_gather(self, given: ruda.Tensor, result: ruda.Tensor) -> None:
        self._collect(self._nccl.all_gather, given, result, _bytes(given), self._byte)

    def broadcast(self, tensor: ruda.Tensor, root: int, is_root: bool) -> None:
        self._collect(self._nccl.broadcast, tensor, None if is_root else tensor, _bytes(tensor), self._byte, root)

    def exchange(self, sent: Transfer, received: Transfer) -> None:
        def step(stream: int) -> None:
            # Outside a group, a ring of ranks that each send first would wait for ever.
            self._nccl.group_start()
            try:
                for function, transfer in (self._nccl.send, sent), (self._nccl.recv, received):
                    if transfer:
                        tensor, peer = transfer
                        function(tensor.address, _bytes(tensor), self._byte, peer, self._handle, stream)
            finally:
                self._nccl.group_end()

        self._run(step, sent[:1] if sent else (), received[:1] if received else ())

    def close(self) -> None:
        self._client.sync()
        self._nccl.comm_destroy(self._handle)
