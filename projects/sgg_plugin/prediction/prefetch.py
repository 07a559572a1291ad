"""Doing work in threads while the caller is busy with earlier results."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat, takewhile
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def prefetch_map(
    function: Callable[[Item], Result], items: Iterable[Item], depth: int, threads: int = 1
) -> Generator[Result, None, None]:
    """Like `map`, in order, with at most `depth` further items started, which bounds memory."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def prefetch(items: Iterator[Item], depth: int) -> Iterator[Item]:
    """The same items, taken from the iterator by another thread."""
    end: Any = object()
    fetched = prefetch_map(lambda _: next(items, end), repeat(None), depth)
    return takewhile(lambda item: item is not end, fetched)
