"""Data loaders that can start at any iteration, and that skip unreadable photos.

They take the arguments of detectron2's loaders, and work with any mapper.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from detectron2.data import (
    DatasetFromList,
    build_detection_test_loader,
    build_detection_train_loader,
)
from detectron2.data.samplers import InferenceSampler, TrainingSampler
from detectron2.utils import comm
from detectron2.utils.env import seed_all_rng
from detectron2.utils.serialize import PicklableWrapper
from torch.utils.data import DataLoader, Dataset

from ..errors import InputError, SggError
from ..formats.box_units import require_pixel_boxes
from ..terminal import printable
from .dicts import DatasetDict, xyxy_boxes
from .mapper import SceneGraphMapper

Mapper = Callable[[DatasetDict], Any]

# Under detectron2's name, so that its set-up sends these lines to the run's log.
_logger = logging.getLogger("detectron2.sgg_plugin.data")
_CHECKED_IMAGES = 2000
_MAX_REPLACEMENTS = 100  # in a row; past this, the photos as a whole are taken to be unreadable


def build_train_loader(
    dataset: Any,
    *,
    mapper: Mapper | None,
    total_batch_size: int,
    sampler: Iterable[int] | None = None,
    aspect_ratio_grouping: bool = True,
    num_workers: int = 0,
    collate_fn: Callable[[list[Any]], Any] | None = None,
    start_iter: int = 0,
    check_boxes: bool = True,
    **options: Any,
) -> Iterable[Any]:
    """An endless stream of batches, each of which depends only on the seed and its iteration.

    The seed is drawn from numpy's global generator, as detectron2's samplers draw theirs. The
    global generators are seeded before a batch is mapped and again before it is yielded, so
    augmentation and the model's own sampling repeat too, with any number of workers. An
    unreadable photo is logged and replaced by another.

    Args:
        dataset: a list of dataset dicts. Any other dataset goes to detectron2's loader, which
            maps the skipped batches and does not repeat their randomness.
        start_iter: how many batches to skip. Their photos are not opened.
        check_boxes: refuse boxes that cannot be pixels. `SceneGraphMapper` checks its own.
        options: for torch's `DataLoader`.
    """
    batch_size, remainder = divmod(total_batch_size, comm.get_world_size())
    if remainder or batch_size < 1:
        raise SggError(
            f"total_batch_size is {total_batch_size}, but must be a positive multiple of the "
            f"{comm.get_world_size()} processes"
        )
    if not isinstance(dataset, list):
        loader = build_detection_train_loader(
            dataset,
            mapper=mapper,
            sampler=sampler,
            total_batch_size=total_batch_size,
            aspect_ratio_grouping=aspect_ratio_grouping,
            num_workers=num_workers,
            collate_fn=collate_fn,
            **options,
        )
        return islice(loader, start_iter, None)
    if check_boxes and not isinstance(mapper, SceneGraphMapper):
        _require_pixels(dataset[:: len(dataset) // _CHECKED_IMAGES + 1])
    sampler = TrainingSampler(len(dataset)) if sampler is None else sampler
    is_wide = [record.get("width", 0) > record.get("height", 0) for record in dataset]
    groups = np.logical_and(is_wide, aspect_ratio_grouping)
    plan = _TrainingPlan(sampler, groups, batch_size, start_iter)
    return _Loader(_Batches(dataset, mapper, collate_fn), plan, num_workers, **options)


def build_test_loader(
    dataset: Any,
    *,
    mapper: Mapper | None,
    sampler: Iterable[int] | None = None,
    batch_size: int = 1,
    num_workers: int = 0,
    collate_fn: Callable[[list[Any]], Any] | None = None,
) -> Iterable[Any]:
    """This process's share of a dataset, once. An unreadable photo is logged and left out."""
    if not isinstance(dataset, list):
        options: dict[str, Any] = {"batch_size": batch_size} if batch_size > 1 else {}
        options.update(sampler=sampler, num_workers=num_workers, collate_fn=collate_fn)
        return build_detection_test_loader(dataset, mapper=mapper, **options)
    indices = list(InferenceSampler(len(dataset)) if sampler is None else sampler)
    plan = [(indices[at : at + batch_size], None) for at in range(0, len(indices), batch_size)]
    return _Loader(_Batches(dataset, mapper, collate_fn), plan, num_workers)


def _require_pixels(records: list[DatasetDict]) -> None:
    boxes, sizes = [], []
    for record in records:
        with suppress(KeyError, TypeError, ValueError):  # a custom mapper's dicts may be anything
            size = record["width"], record["height"]
            boxes.append(xyxy_boxes(record["annotations"], record))
            sizes.append(size)
    try:
        require_pixel_boxes("the training set", boxes, sizes)
    except SggError as error:
        raise SggError(f"{error}, or give the loader check_boxes=False if they are") from error


class _TrainingPlan:
    """The (indices, seed) of each batch. It groups as detectron2 does, but before mapping."""

    def __init__(
        self, sampler: Iterable[int], groups: np.ndarray, batch_size: int, start_iter: int
    ) -> None:
        self._sampler, self._groups = sampler, groups
        self._batch_size, self._start_iter = batch_size, start_iter
        self._seed = [comm.shared_random_seed(), comm.get_rank()]

    def __iter__(self) -> Iterator[tuple[list[int], int]]:
        for iteration, indices in islice(enumerate(self._batches()), self._start_iter, None):
            yield indices, np.random.SeedSequence([*self._seed, iteration]).generate_state(1).item()

    def _batches(self) -> Iterator[list[int]]:
        buckets: dict[bool, list[int]] = {}
        for index in map(int, self._sampler):
            group = self._groups[index]
            buckets.setdefault(group, []).append(index)
            if len(buckets[group]) == self._batch_size:
                yield buckets.pop(group)


class _Batches(Dataset):
    """Maps a whole batch, perhaps in a worker.

    Errors are returned, since torch would wrap a raised one in a traceback.
    """

    def __init__(
        self, records: list[DatasetDict], mapper: Mapper | None, collate: Callable | None
    ) -> None:
        self._records = DatasetFromList(records, copy=False)
        self._map = PicklableWrapper(mapper or dict)
        self._collate = PicklableWrapper(collate or list)

    def __getitem__(self, step: tuple[list[int], int | None]) -> Any:
        """(the batch or None, a seed for the model, why photos were skipped), or an `SggError`."""
        indices, seed = step
        if seed is not None:
            seed_all_rng(seed)
        batch, skipped = [], list[str]()
        try:
            for index in indices:
                inputs = self._read(index, skipped) if seed is None else self._fill(index, skipped)
                batch += [] if inputs is None else [inputs]
        except SggError as error:
            return error
        model_seed = None if seed is None else np.random.randint(2**31)
        return self._collate(batch) if batch else None, model_seed, skipped

    def _fill(self, index: int, skipped: list[str]) -> Any:
        for _ in range(_MAX_REPLACEMENTS):
            if (inputs := self._read(index, skipped)) is not None:
                return inputs
            index = np.random.randint(len(self._records))
        last = f". The last: {skipped[-1]}" if skipped else ""
        raise SggError(f"{_MAX_REPLACEMENTS} training images in a row could not be used{last}")

    def _read(self, index: int, skipped: list[str]) -> Any:
        record = self._records[index]
        try:
            return self._map(record)
        except (InputError, OSError) as error:  # detectron2's own mapper raises the second
            skipped.append(f"{record.get('file_name')}: {getattr(error, 'problem', error)}")
            return None


class _Loader:
    """Runs a plan of (indices, seed) steps, and reports in the main process what workers found."""

    def __init__(
        self, batches: _Batches, plan: Iterable[Any], workers: int, **options: Any
    ) -> None:
        self._loader = DataLoader(
            batches, None, sampler=plan, num_workers=workers, collate_fn=_unchanged, **options
        )
        self._reported: set[str] = set()

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        for result in self._loader:
            if isinstance(result, SggError):
                raise result
            batch, model_seed, skipped = result
            for problem in set(skipped) - self._reported:
                _logger.warning("Skipped %s", printable(problem))
            self._reported.update(skipped)
            if model_seed is not None:
                seed_all_rng(model_seed)
            if batch is not None:
                yield batch


def _unchanged(result: Any) -> Any:
    return result
