"""Doing work in threads while the caller is busy with earlier results."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat, takewhile
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], depth: int, threads: int = 1
) -> Generator[Result, None, None]:
    """Like `map`, in order, with at most `depth` further items begun, which bounds memory."""
    begun: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            begun.append(pool.submit(work, item))
            if len(begun) > depth:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(items: Iterator[Item], depth: int) -> Iterator[Item]:
    """The same items, taken from the iterator by another thread."""
    end: Any = object()
    taken = map_ahead(lambda _: next(items, end), repeat(None), depth)
    return takewhile(lambda item: item is not end, taken)
