"""Collectives among the processes that `mpiexec` starts: over NCCL for tensors on CUDA, and over MPI for the rest."""

from ._communicator import Communicator

__all__ = ["Communicator"]
