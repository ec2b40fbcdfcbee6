"""One GPU as its driver shows it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

Function = Callable[..., tuple[Any, ...]]
"""Gives a status, which is 0 for success, and then its results. `int` turns a stream or a pointer into a number."""

OUT_OF_MEMORY = 2
"""The status, in both drivers."""


@dataclass(frozen=True, slots=True)
class Calls:
    """The driver's own functions, with their flags bound. A function that queues work takes its stream last."""

    current: Function
    """The `identity` of this thread's context."""
    synchronize: Function
    new_stream: Function
    """One that does not wait for the default stream."""
    new_event: Function
    record_event: Function
    query_event: Function
    finish_event: Function
    follow_event: Function
    """Takes a stream, an event and 0."""
    is_capturing: Function
    begin_capture: Function
    end_capture: Function
    instantiate: Function
    destroy_graph: Function
    replay: Function
    destroy_executable: Function
    memory_info: Function
    """The bytes that are free, and all."""
    allocate: Function
    free: Function
    allocate_from_pool: Function
    free_to_pool: Function
    trim_pool: Function
    allocate_pinned: Function
    allocate_mapped: Function
    """Host memory in which the host sees a running kernel's writes."""
    mapped_address: Function
    upload: Function
    download: Function
    download_now: Function
    copy: Function
    fills: Mapping[int, Function]
    """By the bytes in the pattern, narrowest first."""


class Context(ABC):
    name: str
    index: int
    identity: int
    model: str
    processors: int
    memory_bytes: int
    calls: Calls

    def __init__(self) -> None:
        self.is_forked = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "is_forked", True))

    @staticmethod
    @abstractmethod
    def checked(result: tuple[Any, ...], doing: str) -> Any:
        """The value in a call's result, if it has one. Raises `DeviceError`."""

    @abstractmethod
    def current(self) -> AbstractContextManager[None]:
        """A thread that had another context gets it back. Enter this before any lock, which a fork may leave held."""

    @abstractmethod
    def beside_captures(self) -> AbstractContextManager[None]:
        """While another library captures a graph, the driver would take allocations, frees and queries for mistakes."""

    def call_beside_captures(self, function: Function, *arguments: Any) -> tuple[Any, ...]:
        with self.beside_captures():
            return function(*arguments)

    @abstractmethod
    def new_pool(self) -> object:
        """One that keeps what is freed to it until it is trimmed. None with no pools, as under some hypervisors."""

    def is_current_source(self, bind: Callable[[object], str]) -> str:
        """Python text for a test that the thread has this context. It runs with the streams' lock."""
        return f"int({bind(self.calls.current)}()[1]) == {self.identity}"

    def call(self, doing: str, function: Function, *arguments: Any) -> Any:
        with self.current():
            return self.checked(function(*arguments), doing)
