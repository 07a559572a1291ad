"""Sharing a job among `torchrun`'s processes. Without `torchrun`, nothing here imports torch."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from ..errors import SggError, needs_detectron2

T = TypeVar("T")


@contextmanager
def process_group() -> Iterator[tuple[int, int]]:
    """Join the other processes, if any, and yield this one's rank and the world size."""
    if "LOCAL_RANK" not in os.environ:
        yield 0, 1
        return
    with needs_detectron2("Prediction"):
        import torch
        from detectron2.utils import comm

        from ..engine.launch import leave_process_group

    if torch.cuda.is_available():  # so that "cuda" is another GPU in each process
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    with ExitStack() as cleanup:
        if not torch.distributed.is_initialized():
            # A long timeout, since the others wait while one process finishes a video.
            torch.distributed.init_process_group("gloo", timeout=timedelta(days=30))
            cleanup.callback(leave_process_group)
        yield comm.get_rank(), comm.get_world_size()


def all_gather(value: T) -> list[T]:
    """Every process's value, in order of rank."""
    if "LOCAL_RANK" not in os.environ:
        return [value]
    from detectron2.utils import comm

    return comm.all_gather(value)


def broadcast_call(function: Callable[[], T], rank: int) -> T:
    """Call the function in the main process only. All get its result, or its error."""
    try:
        result: Any = function() if rank == 0 else None
    except (SggError, OSError) as error:
        result = error
    if isinstance(result := all_gather(result)[0], Exception):
        raise result
    return result
