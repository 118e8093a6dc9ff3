"""Spreading work over this machine's cores, and over the processes that `torchrun` starts."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """This process's share of the machine."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, usable // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))


def rank() -> int:
    return int(os.environ.get("RANK", "0")) if process_count() > 1 else 0


def local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", "0"))


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def map_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Results in order. An error or Ctrl-C drops the items not yet started."""
    if len(items) < 2:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(cores()) as pool:
        yield from pool.map(work, items)


def map_processes(work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
    """Each process works on its own share of `items`, and all receive every result, in order."""
    count = process_count()
    if count == 1:
        return work(items)
    shares = gather(work(items[rank() :: count]))
    return [shares[position % count][position // count] for position in range(len(items))]


def gather(value: Any) -> list[Any]:
    """Every process's `value`, by rank."""
    if process_count() == 1:
        return [value]
    import torch
    from accelerate import PartialState
    from accelerate.utils import gather_object

    PartialState(cpu=not torch.cuda.is_available())
    return list(gather_object([value]))
