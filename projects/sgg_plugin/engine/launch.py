"""Starting a job on one process or many, through detectron2's launcher or `torchrun`."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from detectron2.engine import launch as launch_on_gpus
from detectron2.utils import comm
from torch import distributed
from torch.multiprocessing import ProcessExitedException

from ..errors import SggError


def launch(job: Callable[[Namespace], object], arguments: Namespace) -> None:
    """Run `job` in each process that detectron2's default arguments, or `torchrun`, ask for.

    A failure that the user can put right ends the program with one message.
    """
    try:
        _start(partial(_exit_on_user_error, job), arguments)
    except ProcessExitedException as error:  # the process printed its own message, unless killed
        sys.exit(f"error: {error}")


def _exit_on_user_error(job: Callable[[Namespace], object], arguments: Namespace) -> None:
    """Runs in each process, since a launcher would pass the error on as a traceback."""
    try:
        job(arguments)
    except (SggError, OSError, FloatingPointError) as error:
        sys.exit(f"error: {error}")


def _start(job: Callable[[Namespace], object], arguments: Namespace) -> None:
    per_machine, machines = arguments.num_gpus, arguments.num_machines
    if "LOCAL_RANK" in os.environ:
        environment = (int(os.environ[key]) for key in ("LOCAL_WORLD_SIZE", "RANK", "WORLD_SIZE"))
        _run_in_group(job, arguments, "env://", *environment)
    elif per_machine * machines == 1 or torch.cuda.is_available():
        launch_on_gpus(
            job, per_machine, machines, arguments.machine_rank, arguments.dist_url, (arguments,)
        )
    else:  # detectron2 0.6 launches on GPUs only
        with TemporaryDirectory() as folder:
            address = arguments.dist_url if machines > 1 else Path(folder, "group").as_uri()
            torch.multiprocessing.spawn(_run_on_cpu, (job, arguments, address), per_machine)


def _run_on_cpu(
    local_rank: int, job: Callable[[Namespace], object], arguments: Namespace, address: str
) -> None:
    per_machine = arguments.num_gpus
    torch.set_num_threads(max(1, torch.get_num_threads() // per_machine))
    rank = arguments.machine_rank * per_machine + local_rank
    _run_in_group(job, arguments, address, per_machine, rank, arguments.num_machines * per_machine)


def _run_in_group(
    job: Callable[[Namespace], object],
    arguments: Namespace,
    address: str,
    per_machine: int,
    rank: int,
    world_size: int,
) -> None:
    if torch.cuda.is_available():
        torch.cuda.set_device(rank % per_machine)
    backend = "nccl" if torch.cuda.is_available() else "gloo"
    distributed.init_process_group(backend, address, world_size=world_size, rank=rank)
    # detectron2 0.6 has no public way to say which processes share a machine.
    comm._LOCAL_PROCESS_GROUP, _ = distributed.new_subgroups(per_machine)
    job(arguments)
    comm.synchronize()
    leave_process_group()


def leave_process_group() -> None:
    """Destroy the default group, and stop its threads.

    detectron2's references would keep them running, and one that wakes while Python exits aborts
    the process.
    """
    distributed.destroy_process_group()
    comm._get_global_gloo_group.cache_clear()
    comm._LOCAL_PROCESS_GROUP = None
