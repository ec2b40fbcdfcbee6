"""Ranks compare their calls before any data moves, since MPI and NCCL would hang on a mismatch, or read past an end."""

import hashlib
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import ruda

_OFFER, _REQUEST = 1, 2
"""The tags of what a sender and a receiver say of their calls."""

_REMEDY = "Give each rank the same calls in the same order, on arrays of one shape, dtype and kind of device."


@lru_cache(maxsize=1024)
def _fingerprint(description: str) -> bytes:
    """With its opposite, so that one maximum over the ranks gives the least too."""
    number = int.from_bytes(hashlib.blake2b(description.encode(), digest_size=7).digest())
    return struct.pack("2q", number, -number)


def among_all(mpi: Any, comm: Any, description: str) -> Callable[[], None]:
    """Gives what compares them. If they differ, every rank raises."""
    mine, extremes, reduce, greatest = _fingerprint(description), bytearray(16), comm.Allreduce, mpi.MAX
    sent, received = (mine, 2, mpi.INT64_T), (extremes, 2, mpi.INT64_T)

    def compare() -> None:
        reduce(sent, received, greatest)
        if extremes != mine:
            calls = comm.allgather(description)
            lines = "".join(f"\n  rank {calls.index(call)}: {call}" for call in dict.fromkeys(calls))
            raise ruda.LaunchError(f"the ranks' calls differ{lines}", remedy=_REMEDY)

    return compare


class Pairing:
    """This rank's send, its receive, or both. One that its peer agrees to must go ahead even if the other cannot."""

    def __init__(self, mpi: Any, comm: Any, sent: tuple[int, str] | None, wanted: tuple[int, str] | None) -> None:
        """Each is a peer and a description. The peer of `wanted` may be MPI's ANY_SOURCE."""
        self.destination: int | None = None
        self.source: int | None = None
        self._problems: list[str] = []
        pending = [comm.isend(sent[1], sent[0], _OFFER)] if sent else []
        if wanted:
            offered = comm.recv(None, wanted[0], _OFFER, status := mpi.Status())
            pending.append(comm.isend(wanted[1], status.source, _REQUEST))
            self.source = status.source if self._match(status.source, offered, comm.rank, wanted[1]) else None
        if sent:
            requested = comm.recv(None, sent[0], _REQUEST)
            self.destination = sent[0] if self._match(comm.rank, sent[1], sent[0], requested) else None
        mpi.Request.waitall(pending)

    def _match(self, sender: int, offered: str, receiver: int, requested: str) -> bool:
        if offered != requested:
            self._problems.append(f"rank {sender} sends {offered}, but rank {receiver} expects {requested}")
        return offered == requested

    def raise_mismatch(self) -> None:
        if self._problems:
            raise ruda.LaunchError("; ".join(dict.fromkeys(self._problems)), remedy=_REMEDY)
