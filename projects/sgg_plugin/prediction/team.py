"""The processes that `torchrun` starts, or just this one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from ..errors import SggError, needs_detectron2

Result = TypeVar("Result")

_PATIENCE = timedelta(days=30)  # one process may be left with a long video


@dataclass
class Team:
    rank: int = 0
    size: int = 1

    def gather(self, own: Result) -> list[Result]:
        """Each process's value, once all have come this far."""
        if self.size == 1:
            return [own]
        from torch import distributed

        values: list[Any] = [None] * self.size
        distributed.all_gather_object(values, own)
        return values

    def once(self, work: Callable[[], Result]) -> Result:
        """The first process does the work. All get its result, or its error."""
        outcome: Any = None
        try:
            outcome = work() if self.rank == 0 else None
        except (SggError, OSError) as error:
            outcome = error
        outcome = self.gather(outcome)[0]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


@contextmanager
def join_team() -> Iterator[Team]:
    if "LOCAL_RANK" not in os.environ:
        yield Team()
        return
    with needs_detectron2("Prediction"):
        import torch
        from torch import distributed

    if torch.cuda.is_available():  # so that "cuda" is another GPU in each process
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    is_ours = not distributed.is_initialized()
    if is_ours:
        distributed.init_process_group("gloo", timeout=_PATIENCE)
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size())
    finally:
        if is_ours:
            distributed.destroy_process_group()
