"""The functions of `torch.distributed`, as methods of the group of ranks that they run among."""

import operator
from collections.abc import Callable
from typing import Any, Self

import numpy as np

import ruda

from .._calls import Call
from .._types import BOOL, COMPLEX, FLOAT, INTEGER, category
from . import _agreement
from ._transports import Mpi, Nccl, Transport, binding

_CATEGORIES = {
    "sum": (BOOL, INTEGER, FLOAT, COMPLEX),
    "avg": (FLOAT, COMPLEX),
    **dict.fromkeys(("product", "min", "max"), (BOOL, INTEGER, FLOAT)),
}
"""What each reduction takes."""


@ruda.kernel
def _divide(x: Any, count: int) -> None:
    x[ruda.position()] /= count


def _detached(array: Any) -> Any:
    """As in PyTorch, a collective has no gradient, and may write a parameter."""
    return array.detach() if getattr(array, "requires_grad", False) else array


def _described(array: Any) -> str:
    if isinstance(array, list | tuple):
        return f"[{', '.join(map(_described, array))}]"
    if not hasattr(array, "dtype"):
        return type(array).__name__
    return f"{str(array.dtype).removeprefix('torch.')}{list(array.shape)}"


def _named(op: Any) -> str:
    """Of a string, or of a member of `torch.distributed.ReduceOp`."""
    return str(getattr(op, "name", op)).lower()


class Communicator:
    """Every rank makes one, from an mpi4py communicator or by default all the ranks, and makes the same calls on it."""

    __module__ = "ruda.lib.ccl"

    def __init__(self, comm: Any = None) -> None:
        self._mpi = binding("mpi4py.MPI")
        # Its messages must not meet the program's own.
        self._comm = (self._mpi.COMM_WORLD if comm is None else comm).Dup()
        self.rank: int = self._comm.rank
        """This process's number, from 0."""
        self.size: int = self._comm.size
        """The number of ranks."""
        self._cpu, self._over_mpi = ruda.ComputeClient("cpu"), Mpi(self._mpi, self._comm)
        self._over_nccl: dict[ruda.ComputeClient, Nccl] = {}
        self._plan_afresh()

    def _plan_afresh(self) -> None:
        """A plan holds MPI's and NCCL's handles, so it belongs to one communicator, and only while that is open."""
        collectives: list[Any] = [self._all_reduce, self._reduce_scatter, self._all_gather, self._broadcast]
        self._planned = {one.__name__[1:]: ruda.planned(one) for one in collectives}

    def __repr__(self) -> str:
        return f"<ruda communicator, rank {self.rank} of {self.size}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # The other ranks may never get here.
        if kind is None:
            self.close()

    def close(self) -> None:
        """Waits for its work, and frees what MPI and NCCL hold for it."""
        self._plan_afresh()
        while self._over_nccl:
            self._over_nccl.popitem()[1].close()
        self._comm.free()

    def connect(self, client: ruda.ComputeClient) -> None:
        """Starts NCCL for a CUDA device, as the first collective there would. Every rank calls it."""
        self._begin("connect", "", [client.empty(0, ruda.u8)], [])

    def barrier(self) -> None:
        """Waits until every rank has called it, and its launches so far have ended."""
        ruda.sync()
        self._agree("barrier()")

    def all_reduce(self, tensor: Any, op: Any = "sum", *, out: Any = None) -> Any:
        """Replaces `tensor`, or fills `out`, with the reduction over the ranks."""
        return self._planned["all_reduce"](tensor, op if type(op) is str else _named(op), out)

    def _all_reduce(self, tensor: Any, op: str, out: Any) -> Any:
        out, op = tensor if out is None else out, _named(op)
        call, transport = self._begin("all_reduce", op, [tensor], [out])
        (given,) = call.tensors
        result = call.output(given.shape, given.dtype, in_place=True)
        self._reduce(call, transport.all_reduce, transport, given, result, op)
        call.result()
        return out

    def reduce_scatter(self, output: Any, input_list: Any, op: Any = "sum") -> Any:
        """Fills `output` with the reduction of this rank's entry of each list, or its share of each tensor."""
        return self._planned["reduce_scatter"](output, input_list, op if type(op) is str else _named(op))

    def _reduce_scatter(self, output: Any, input_list: Any, op: str) -> Any:
        is_list, op = isinstance(input_list, list | tuple), _named(op)
        call, transport = self._begin("reduce_scatter", op, input_list if is_list else [input_list], [output])
        if is_list:
            shape = self._entry_shape(call.name, "input_list", input_list)
            given = call.empty((self.size, *shape), call.tensors[0].dtype)
            for rank, entry in enumerate(call.tensors):
                given[rank] = entry
        else:
            given, shape = call.tensors[0], self._share(call.name, call.tensors[0].shape, output)
        self._reduce(call, transport.reduce_scatter, transport, given, call.output(shape, given.dtype), op)
        return _first(output, call.result())

    def all_gather(self, tensor_list: Any, tensor: Any) -> Any:
        """Fills a list with each rank's `tensor`, or one tensor with them stacked or concatenated."""
        return self._planned["all_gather"](tensor_list, tensor)

    def _all_gather(self, tensor_list: Any, tensor: Any) -> Any:
        is_list = isinstance(tensor_list, list | tuple)
        call, transport = self._begin("all_gather", "", [tensor], tensor_list if is_list else [tensor_list])
        given = call.dense(call.tensors[0])
        if is_list:
            self._entry_shape(call.name, "tensor_list", tensor_list)
            transport.all_gather(given, stacked := call.empty((self.size, *given.shape), given.dtype))
            for entry in stacked:
                call.output(given.shape, given.dtype, strided=True, in_place=True)[...] = entry
        else:
            shape = (self.size, *given.shape) if tensor_list is None else tuple(tensor_list.shape)
            self._share(call.name, shape, given)
            transport.all_gather(given, call.output(shape, given.dtype))
        return _first(tensor_list, call.result())

    def broadcast(self, tensor: Any, src: int) -> Any:
        """Replaces `tensor` with that of the rank `src`."""
        return self._planned["broadcast"](tensor, src)

    def _broadcast(self, tensor: Any, src: int) -> Any:
        is_root = src == self.rank
        call, transport = self._begin("broadcast", f"src={src}", [tensor], [])
        root, (given,) = self._peer("src", src), call.tensors
        if is_root:
            transport.broadcast(call.dense(given), root, is_root)
        else:
            call = self._call("broadcast", [], [tensor])
            transport.broadcast(call.output(given.shape, given.dtype), root, is_root)
            call.result()
        return tensor

    def send(self, tensor: Any, dst: int, *, tag: int = 0) -> None:
        """Waits for the rank `dst` to call `recv`."""
        self._exchange("send", (tensor, self._peer("dst", dst, alone=True)), None, tag)

    def recv(self, tensor: Any, src: int | None = None, *, tag: int = 0) -> int:
        """Fills `tensor` from the rank `src`, or from whichever sends first, and gives that rank."""
        source = self._mpi.ANY_SOURCE if src is None and self.size > 1 else self._peer("src", src or 0, alone=True)
        return operator.index(self._exchange("recv", None, (tensor, source), tag))

    def send_recv(self, tensor: Any, dst: int | None, out: Any, src: int | None) -> Any:
        """`send(tensor, dst)` and `recv(out, src)` at once, so a ring cannot deadlock. None leaves a half out."""
        sent = None if dst is None else (tensor, self._peer("dst", dst))
        if sent or src is not None:
            self._exchange("send_recv", sent, None if src is None else (out, self._peer("src", src)), 0)
        return out

    def _call(self, name: str, given: Any, outs: Any) -> Call:
        if not self._comm:
            raise ValueError(f"{name}: the communicator is closed")
        return Call(name, *map(_detached, given), out=tuple(map(_detached, outs)), host=self._cpu)

    def _agree(self, description: str) -> None:
        if self.size > 1:
            ruda.each_time(_agreement.among_all(self._mpi, self._comm, description))

    def _begin(self, name: str, detail: str, given: Any, outs: Any) -> tuple[Call, Transport]:
        """From here on the ranks have the same shapes, so they raise the same errors, and none is left waiting."""
        try:
            call = self._call(name, given, outs)
        except (TypeError, ruda.LaunchError) as error:
            self._agree(f"{name}, which failed: {str(error).splitlines()[0]}")
            raise
        if self.size > 1:
            arguments = ", ".join(filter(None, [*map(_described, (*given, *outs)), detail]))
            self._agree(f"{name}({arguments}){_way(call)}")
        return call, self._transport(call)

    def _transport(self, call: Call) -> Transport:
        if not _way(call):
            return self._over_mpi
        if call.client not in self._over_nccl:
            self._over_nccl[call.client] = Nccl(self._comm, call.client)
        return self._over_nccl[call.client]

    def _peer(self, name: str, rank: int, alone: bool = False) -> int:
        if not 0 <= operator.index(rank) < self.size:
            raise ValueError(f"`{name}` is {rank}, but the ranks are 0 to {self.size - 1}")
        if alone and rank == self.rank:
            raise ValueError(f"`{name}` is this rank, which would wait for itself: use send_recv")
        return operator.index(rank)

    def _entry_shape(self, function: str, name: str, entries: Any) -> tuple[int, ...]:
        if len(entries) != self.size or len(set(map(_described, entries))) != 1:
            raise ValueError(f"{function}: `{name}` needs {self.size} arrays alike, and is {_described(entries)}")
        return tuple(entries[0].shape)

    def _share(self, function: str, whole: tuple[int, ...], part: Any) -> tuple[int, ...]:
        """The shape of one rank's part of a stack or of a concatenation. With no `part`, the latter."""
        shapes = [whole[1:]] * (whole[:1] == (self.size,))
        shapes += [(whole[0] // self.size, *whole[1:])] if whole and whole[0] % self.size == 0 else []
        if not (found := [shape for shape in shapes if part is None or shape == tuple(part.shape)]):
            wanted = "equal parts" if part is None else f"parts of shape {tuple(part.shape)}"
            raise ValueError(f"{function}: the shape {whole} is not {self.size} {wanted}, along its first axis")
        return found[-1]

    def _reduce(
        self, call: Call, method: Callable[..., None], transport: Transport, given: Any, result: Any, op: str
    ) -> None:
        if (kind := category(given.dtype)) not in _CATEGORIES.get(op, ()):
            names = ", ".join(name for name, kinds in _CATEGORIES.items() if kind in kinds)
            raise ValueError(f"{call.name}: `op` must be one of {names} for {given.dtype}, not {op}")
        given, result = call.dense(given).reshape(-1), result.reshape(-1)
        if kind == COMPLEX:
            given, result = (tensor.view(f"f{tensor.dtype.itemsize // 2}") for tensor in (given, result))
        total = result
        if given.dtype not in transport.reduces:
            wider = np.float32 if kind == FLOAT else np.int32
            given, total = call.dense(given, wider), call.empty(result.shape, wider)
        method(given, total, {"avg": "sum", "product": "prod"}.get(op, op))
        if op == "avg":
            _divide.over(total.size)(total, self.size)
        if total is not result:
            result[...] = total

    def _exchange(self, name: str, sent: tuple[Any, int] | None, wanted: tuple[Any, int] | None, tag: int) -> Any:
        """Gives the rank that it received from."""
        call = self._call(name, sent[:1] if sent else (), wanted[:1] if wanted else ())
        if _way(call) and call.client not in self._over_nccl and self.size > 1:
            remedy = "Call comm.connect(client) on every rank first."
            raise ruda.LaunchError(f"{name} cannot start NCCL, which takes all the ranks", remedy=remedy)
        given = call.dense(call.tensors[0]) if sent else None
        result = call.output(tuple(np.shape(wanted[0])), call.out_dtype()) if wanted else None
        note = _way(call) + f" with tag {tag}" * bool(tag)
        halves = [half and (half[1], _described(half[0]) + note) for half in (sent, wanted)]
        # What it gives is no tensor, so a planned function that gets here has no plan, and pairs up every time.
        pairing = ruda.each_time(_agreement.Pairing, self._mpi, self._comm, *halves)
        sends = None if given is None or pairing.destination is None else (given, pairing.destination)
        receives = None if result is None or pairing.source is None else (result, pairing.source)
        if sends or receives:
            self._transport(call).exchange(sends, receives)
        if receives:
            call.result()
        pairing.raise_mismatch()
        return pairing.source


def _way(call: Call) -> str:
    return " on cuda" * call.capabilities.device.startswith("cuda")


def _first(given: Any, made: Any) -> Any:
    return made if given is None else given
